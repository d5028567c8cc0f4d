// Speed-ups as bars. All the panels of a plot share one scale, and each has an axis and a line at 1.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "harness/report/detail/bench_section.h"
#include "harness/report/detail/svg.h"
#include "harness/report/detail/tables.h"

namespace tirproof::detail::report {
namespace {

using Anchor = Svg::Anchor;

struct Bar {
  std::size_t series = 0;
  /// Its text says why, if it has no value.
  Cell speedup;
};

struct Cluster {
  std::string name;
  std::vector<Bar> bars;
  bool is_mean = false;
};

struct Panel {
  std::string title;
  std::string axis_title;
  std::vector<Cluster> clusters;
};

struct Chart {
  std::string title;
  Numbering<std::string> series;
  std::vector<Panel> panels;
};

constexpr double kChartWidth = 1010;
constexpr double kEdge = 12;
constexpr double kLine = 16;
constexpr double kClusterGap = 3;
constexpr double kFigureWidth = 48;
constexpr double kShortestAxis = 110;
constexpr double kLongestAxis = 320;

/// Lengths from zero are the easiest to compare, but they would hide all but the longest of a wide range.
Axis scale_of(const Chart& chart) {
  constexpr double kMostOnLinear = 4;
  double least = 1;
  double most = 1;
  for (const Panel& panel : chart.panels) {
    for (const Cluster& cluster : panel.clusters) {
      for (const auto& [series, cell] : cluster.bars) {
        least = std::min(least, cell.interval ? cell.interval->low : cell.value.value_or(1));
        most = std::max(most, cell.interval ? cell.interval->high : cell.value.value_or(1));
      }
    }
  }
  return most <= kMostOnLinear ? Axis::linear(std::max(most, 1.01))
                               : Axis::logarithmic(least, std::max(most, 1.01));
}

double height_of(const Cluster& cluster) {
  return kLine * static_cast<double>(std::max<std::size_t>(cluster.bars.size(), 1)) +
         kClusterGap * (cluster.is_mean ? 3 : 1);
}

void draw_bar(Svg& svg, const Axis& axis, double y, const Bar& bar, const Cluster& cluster,
              const Chart& chart) {
  const Cell& cell = bar.speedup;
  const double start = axis.at(axis.is_logarithmic() ? 1 : 0);
  if (!cell.value) return svg.text(axis.at(0) + 4, y, cell.text);
  svg.bar(start, axis.at(*cell.value), y, kLine - 4, bar.series,
          fmt::format("{}, {}: {}× {}", cluster.name, chart.series.keys()[bar.series], cell.text,
                      margin_text(cell)));
  svg.text(axis.at(axis.ticks().back()) + kFigureWidth - 2, y, cell.text, Anchor::End, cluster.is_mean);
  if (!cell.interval) return;
  const double low = axis.at(cell.interval->low);
  const double high = axis.at(cell.interval->high);
  for (const double end : {low, high}) svg.line(end, y - 3, end, y + 3, "#000");
  svg.line(low, y, high, y, "#000");
}

/// Returns its bottom.
double draw_panel(Svg& svg, const Chart& chart, const Panel& panel, const Axis& axis, double left,
                  double top) {
  const double start = axis.at(0);
  const double end = axis.at(axis.ticks().back());
  const double room = end + kFigureWidth - left;
  svg.text(left, top + kLine / 2, panel.title, Anchor::Start, true, room);
  top += kLine + 4;
  double bottom = top;
  for (const Cluster& cluster : panel.clusters) bottom += height_of(cluster);
  double last_label = -1e9;
  for (const double tick : axis.ticks()) {
    svg.line(axis.at(tick), top, axis.at(tick), bottom + 3, kGridInk);
    const std::string label = fmt::format("{:g}", tick);
    const double half = Svg::width_of(label) / 2;
    const bool crowds =
        axis.at(tick) - half < last_label + 2 || std::abs(axis.at(tick) - axis.at(1)) < half + 6;
    if (crowds && tick != 1) continue;
    svg.text(axis.at(tick), bottom + 12, label, Anchor::Middle);
    last_label = axis.at(tick) + half;
  }
  double y = top;
  for (const Cluster& cluster : panel.clusters) {
    const double gap = cluster.is_mean ? 2 * kClusterGap : 0;
    svg.text(start - 6, y + (gap + height_of(cluster)) / 2, cluster.name, Anchor::End, cluster.is_mean,
             start - 6 - left);
    for (std::size_t i = 0; i < cluster.bars.size(); ++i)
      draw_bar(svg, axis, y + gap + kClusterGap / 2 + kLine * (static_cast<double>(i) + 0.5), cluster.bars[i],
               cluster, chart);
    y += height_of(cluster);
  }
  svg.line(start, bottom, end, bottom, kInk);
  svg.line(axis.at(1), top, axis.at(1), bottom + 3, kInk, 1.2, /*dashed=*/true);
  const double half = std::min(Svg::width_of(panel.axis_title), room) / 2;
  svg.text(std::min((start + end) / 2, left + room - half), bottom + 12 + kLine, panel.axis_title,
           Anchor::Middle, false, room);
  return bottom + 3 * kLine;
}

/// Returns its bottom.
double draw_legend(Svg& svg, const Chart& chart, double width, double top) {
  double x = kEdge;
  for (std::size_t i = 0; i < chart.series.keys().size(); ++i) {
    const std::string& name = chart.series.keys()[i];
    if (x > kEdge && x + 22 + Svg::width_of(name) > width - kEdge)
      std::tie(x, top) = std::pair(kEdge, top + kLine);
    svg.bar(x, x + 16, top + kLine / 2, kLine - 5, i, name);
    svg.text(x + 22, top + kLine / 2, name, Anchor::Start, false, width - x - 22 - kEdge);
    x += 22 + Svg::width_of(name) + kLine;
  }
  return top + kLine;
}

/// Where all the panels have one baseline, the heading names it and they do not.
Figure chart_figure(std::string name, Chart chart, std::string caption) {
  constexpr double kLongestName = 190;
  const Axis scale = scale_of(chart);
  std::vector<std::string> headings = {chart.title};
  const std::string axis_title = chart.panels[0].axis_title;
  if (chart.panels.size() > 1 &&
      std::ranges::count(chart.panels, axis_title, &Panel::axis_title) == std::ssize(chart.panels)) {
    headings.push_back(axis_title);
    for (Panel& panel : chart.panels) panel.axis_title = "speed-up";
  }
  double names = 0;
  bool any_interval = false;
  for (const Panel& panel : chart.panels) {
    for (const Cluster& cluster : panel.clusters) {
      names = std::max(names, std::min(Svg::width_of(cluster.name, cluster.is_mean), kLongestName) + 6.5);
      for (const Bar& bar : cluster.bars) any_interval |= bar.speedup.interval.has_value();
    }
  }
  const double fixed = names + kFigureWidth + kEdge;
  const auto columns = std::min(chart.panels.size(),
                                static_cast<std::size_t>((kChartWidth - kEdge) / (fixed + kShortestAxis)));
  const double length = std::min(kLongestAxis, (kChartWidth - kEdge) / static_cast<double>(columns) - fixed);
  double width = kEdge + static_cast<double>(columns) * (fixed + length);
  for (const std::string& heading : headings)
    width = std::max(width, std::min(Svg::width_of(heading) + 2 * kEdge, kChartWidth));

  Svg svg;
  double top = kEdge;
  for (const std::string& heading : headings) {
    svg.text(kEdge, top + kLine / 2, heading, Anchor::Start, false, width - 2 * kEdge + 1);
    top += kLine + 2;
  }
  std::vector<double> bottoms(columns, draw_legend(svg, chart, width, top) + 10);
  for (const Panel& panel : chart.panels) {
    const auto column = std::ranges::min_element(bottoms);
    const double left = kEdge + static_cast<double>(column - bottoms.begin()) * (fixed + length);
    *column = draw_panel(svg, chart, panel, scale.along(left + names, left + names + length), left, *column);
  }
  if (scale.is_logarithmic()) caption += " The scale is logarithmic.";
  if (any_interval) caption += " Error bars are 95% bootstrap confidence intervals.";
  return {std::move(name), caption, svg.finish(width, std::ranges::max(bottoms), caption)};
}

Cell speedup_cell(const Score* score) {
  if (score != nullptr && score->baseline != nullptr) return estimate_cell(score->speedup());
  if (score != nullptr && score->timing->failed()) return score->timing->verdict;
  return score != nullptr && score->timing->seconds ? "no baseline" : "not measured";
}

/// A bar for each layer, and one for their mean.
template <typename ScoreOf>
void add_series(Chart& chart, Panel& panel, const Grid& grid, const std::string& name, ScoreOf score_of) {
  if (std::ranges::none_of(grid.layers, score_of)) return;
  const std::size_t series = chart.series.of(name);
  std::vector<Estimate> speedups;
  for (std::size_t i = 0; i < grid.layers.size(); ++i) {
    const Score* score = score_of(grid.layers[i]);
    panel.clusters[i].bars.push_back({series, speedup_cell(score)});
    if (score != nullptr && score->baseline != nullptr) speedups.push_back(score->speedup());
  }
  panel.clusters.back().bars.push_back(
      {series, speedups.size() == grid.layers.size()
                   ? estimate_cell(geometric_mean(speedups))
                   : Cell(fmt::format("only {} of {}", speedups.size(), grid.layers.size()))});
}

void add_layers(Chart& chart, const Grid& grid, bool names_machines) {
  Panel panel{grid.name, "speed-up over " + grid.baseline_text()};
  for (const Layer& layer : grid.layers) panel.clusters.push_back({layer.name});
  panel.clusters.push_back({"geometric mean", {}, true});
  for (std::size_t machine = 0; machine < grid.machines.size(); ++machine) {
    const std::string where = names_machines ? " on " + grid.machines[machine]->label : "";
    if (!grid.is_suite) {
      add_series(chart, panel, grid, "the fastest proved schedule" + where,
                 [&](const Layer& layer) { return grid.best_proved(layer, machine); });
    }
    for (const System& system : grid.systems) {
      if (!grid.is_suite || !grid.is_contender(system)) continue;
      add_series(chart, panel, grid, system.heading + where,
                 [&](const Layer& layer) { return grid.score(layer, machine, system); });
    }
  }
  if (panel.clusters[0].bars.empty()) return;
  if (grid.layers.size() == 1) panel.clusters.pop_back();
  chart.panels.push_back(std::move(panel));
}

void add_variants(Chart& chart, const Grid& grid, const Layer& layer, std::size_t machine) {
  Panel panel{fmt::format("{} {}", grid.name, layer.name)};
  for (const System& system : grid.systems) {
    const Score* score = grid.score(layer, machine, system);
    if (score == nullptr) continue;
    if (score->baseline != nullptr) panel.axis_title = "speed-up over " + score->baseline->variant;
    panel.clusters.push_back({system.heading, {{system.baseline ? 1U : 0U, speedup_cell(score)}}});
  }
  if (!panel.axis_title.empty()) chart.panels.push_back(std::move(panel));
}

/// Those with a baseline, by their target and threads.
std::vector<std::vector<const Grid*>> by_setting(const std::vector<Grid>& grids, bool suites) {
  Numbering<std::string> settings;
  std::vector<std::vector<const Grid*>> groups;
  for (const Grid& grid : grids) {
    if (grid.is_suite != suites || grid.baselines.empty()) continue;
    const std::size_t number = settings.of(grid.setting());
    (number == groups.size() ? groups.emplace_back() : groups[number]).push_back(&grid);
  }
  return groups;
}

std::vector<const Machine*> machines_in(const std::vector<const Grid*>& grids) {
  Numbering<const Machine*> machines;
  for (const Grid* grid : grids) {
    for (const Machine* machine : grid->machines) machines.of(machine);
  }
  return machines.keys();
}

std::string figure_name(std::string_view kind, const Grid& grid) {
  return grid.threads == 1 ? std::string(kind) : fmt::format("{} {} threads", kind, grid.threads);
}

}  // namespace

std::vector<Figure> layer_plots(const std::vector<Grid>& grids) {
  std::vector<Figure> figures;
  for (const bool suites : {true, false}) {
    for (const std::vector<const Grid*>& group : by_setting(grids, suites)) {
      const std::vector<const Machine*> machines = machines_in(group);
      Chart chart{(machines.size() == 1 ? machines[0]->label + ", " : "") + group[0]->setting()};
      for (const Grid* grid : group) add_layers(chart, *grid, machines.size() > 1);
      if (chart.panels.empty()) continue;
      figures.push_back(chart_figure(
          figure_name(suites ? "suites" : "libraries", *group[0]), std::move(chart),
          suites
              ? "Each layer against its baseline, which is the dashed line."
              : "The fastest proved schedule of each shape against its baseline, which is the dashed line."));
    }
  }
  return figures;
}

std::vector<Figure> variant_plots(const std::vector<Grid>& grids) {
  std::vector<Figure> figures;
  for (const std::vector<const Grid*>& group : by_setting(grids, /*suites=*/false)) {
    for (const Machine* machine : machines_in(group)) {
      Chart chart{fmt::format("{}, {}", machine->label, group[0]->setting())};
      for (const char* series : {"schedules", "baselines"}) chart.series.of(series);
      for (const Grid* grid : group) {
        const auto found = std::ranges::find(grid->machines, machine);
        if (found == grid->machines.end()) continue;
        for (const Layer& layer : grid->layers)
          add_variants(chart, *grid, layer, found - grid->machines.begin());
      }
      if (chart.panels.empty()) continue;
      figures.push_back(
          chart_figure(figure_name("speedups", *group[0]), std::move(chart),
                       "Each variant of each shape against its baseline, which is the dashed line."));
    }
  }
  return figures;
}

}  // namespace tirproof::detail::report
