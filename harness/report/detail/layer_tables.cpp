// The table that papers print, layers by systems, and the summary of all such tables.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/report/detail/bench_section.h"
#include "harness/report/detail/tables.h"

namespace tirproof::detail::report {
namespace {

std::optional<Estimate> figure_of(const Score* score, Metric metric) {
  if (score == nullptr || !score->timing->seconds) return std::nullopt;
  const Timing& timing = *score->timing;
  if (metric == Metric::Time) return 1e3 * *timing.seconds;
  if (metric == Metric::Rate)
    return timing.flops > 0 ? std::optional(timing.flops / 1e9 / *timing.seconds) : std::nullopt;
  return score->baseline != nullptr ? std::optional(score->speedup()) : std::nullopt;
}

class LayerTable {
public:
  LayerTable(const Grid& grid, const Options& options)
      : grid_(grid), metric_(options.metric.value_or(Metric::Time)), table_{.kind = "layers"} {
    for (const Layer& layer : grid.layers) {
      for (const Scores& scores : layer.scores) {
        for (const auto& [name, score] : scores) units_.insert(rate_unit(score.timing->integer));
      }
    }
    table_.rows.resize(grid.layers.size() + 2);
    table_.total_rows = 2;
    add_names(grid.is_suite && std::ranges::count(options.columns, "shape") != 0);
    for (std::size_t machine = 0; machine < grid.machines.size(); ++machine) {
      add_systems(machine);
      add_text_column("verdict", [&](const Layer& layer) { return verdict_of(layer, machine); });
      table_.columns.back().machine = heading_of(machine);
    }

    drop_needless_totals();
    add_caption(options.intervals);
    add_notes();
  }

  Table take() { return std::move(table_); }

private:
  Row& means() { return table_.rows[grid_.layers.size()]; }
  Row& counts() { return table_.rows[grid_.layers.size() + 1]; }

  std::string heading_of(std::size_t machine) const {
    return grid_.machines.size() > 1 ? grid_.machines[machine]->label : "";
  }

  template <typename Text>
  void add_text_column(const char* name, Text text_of) {
    table_.columns.push_back({name});
    for (std::size_t i = 0; i < table_.rows.size(); ++i)
      table_.rows[i].emplace_back(i < grid_.layers.size() ? text_of(grid_.layers[i]) : std::string());
  }

  void add_names(bool with_shapes) {
    table_.title = fmt::format("{} on {}", grid_.name, grid_.setting());
    if (grid_.machines.size() == 1) table_.title += ", " + grid_.machines[0]->label;
    table_.label = grid_.name + (grid_.target == "cpu" ? "" : " " + grid_.target) +
                   (grid_.threads == 1 ? "" : fmt::format(" {} threads", grid_.threads));
    add_text_column(grid_.is_suite ? "layer" : "shape", [](const Layer& layer) { return layer.name; });
    means()[0] = "geometric mean";
    counts()[0] = grid_.is_suite ? "layers measured" : "shapes measured";
    if (with_shapes)
      add_text_column("shape",
                      [](const Layer& layer) { return layer.problem.workload + " " + layer.problem.shape; });
    if (metric_ != Metric::Rate || units_.size() == 1) return;
    add_text_column("unit", [](const Layer& layer) {
      const auto scores = std::ranges::find_if_not(layer.scores, &Scores::empty);
      return std::string(rate_unit(scores->begin()->second.timing->integer));
    });
  }

  // A mean of times over some layers says nothing beside a mean over others, but a mean of speed-ups does.
  void add_figures(std::size_t machine, const System& system, Metric metric, const std::string& heading) {
    const auto has_line = [&](const Layer& layer) { return grid_.score(layer, machine, system) != nullptr; };
    if (std::ranges::none_of(grid_.layers, has_line)) return;
    table_.columns.push_back({heading, true, heading_of(machine)});
    std::vector<Estimate> figures;
    for (std::size_t i = 0; i < grid_.layers.size(); ++i) {
      const Score* score = grid_.score(grid_.layers[i], machine, system);
      const std::optional<Estimate> figure = figure_of(score, metric);
      const bool failed = score != nullptr && score->timing->failed() && metric == metric_;
      table_.rows[i].push_back(figure   ? estimate_cell(*figure)
                               : failed ? Cell(score->timing->verdict)
                                        : Cell(kAbsent));
      if (figure) figures.push_back(*figure);
    }
    const bool is_whole = figures.size() == grid_.layers.size();
    const bool has_mean = metric == Metric::Speedup
                              ? !figures.empty()
                              : is_whole && (metric == Metric::Time || units_.size() == 1);
    means().push_back(has_mean ? estimate_cell(geometric_mean(figures)) : Cell(kAbsent));
    counts().emplace_back(std::to_string(figures.size()));
    is_whole_ &= is_whole;
  }

  void add_systems(std::size_t machine) {
    const std::size_t first = table_.columns.size();
    const std::string unit = metric_ == Metric::Time ? " (ms)"
                             : metric_ == Metric::Rate && units_.size() == 1
                                 ? fmt::format(" ({})", *units_.begin())
                                 : "";
    for (const System& system : grid_.systems) add_figures(machine, system, metric_, system.heading + unit);
    mark_best(first);
    if (metric_ == Metric::Speedup) return;
    const auto is_contender = [&](const System& system) { return grid_.is_contender(system); };
    const bool several = std::ranges::count_if(grid_.systems, is_contender) > 1;
    for (const System& system : grid_.systems) {
      if (is_contender(system))
        add_figures(machine, system, Metric::Speedup, several ? system.heading + " speed-up" : "speed-up");
    }
  }

  /// Among the columns from `first` on. Only means over all the layers compete.
  void mark_best(std::size_t first) {
    const std::string all = std::to_string(grid_.layers.size());
    const double sign = metric_ == Metric::Time ? -1 : 1;
    for (std::size_t i = 0; i <= grid_.layers.size(); ++i) {
      std::vector<Cell*> rivals;
      for (std::size_t column = first; column < table_.columns.size(); ++column) {
        Cell& cell = table_.rows[i][column];
        if (cell.value && (i < grid_.layers.size() || counts()[column].text == all)) rivals.push_back(&cell);
      }
      if (rivals.size() < 2) continue;
      const Cell* best = std::ranges::max(rivals, {}, [&](const Cell* cell) { return sign * *cell->value; });
      for (Cell* cell : rivals) cell->best = cell->text == best->text;
    }
  }

  template <typename Action>
  void each_score(const Layer& layer, Action action) const {
    for (std::size_t machine = 0; machine < grid_.machines.size(); ++machine) {
      for (const System& system : grid_.systems) {
        if (const Score* score = grid_.score(layer, machine, system)) action(system, *score);
      }
    }
  }

  /// Where the verdicts differ, those that are not `proved`, by name.
  std::string verdict_of(const Layer& layer, std::size_t machine) const {
    std::set<std::string> verdicts;
    Numbering<std::string> others;
    for (const System& system : grid_.systems) {
      const Score* score = grid_.score(layer, machine, system);
      if (score == nullptr || system.baseline) continue;
      const std::string& verdict = score->timing->verdict;
      verdicts.insert(verdict);
      if (verdict != "proved")
        others.of(fmt::format("{}: {}", system.heading, verdict.empty() ? "none" : verdict));
    }
    return verdicts.size() == 1 ? *verdicts.begin() : fmt::format("{}", fmt::join(others.keys(), ", "));
  }

  void drop_needless_totals() {
    table_.total_rows = grid_.layers.size() == 1 ? 0 : is_whole_ ? 1 : 2;
    table_.rows.resize(grid_.layers.size() + table_.total_rows);
  }

  void add_caption(bool intervals) {
    bool any_interval = false;
    for (Row& row : table_.rows) {
      for (Cell& cell : row) {
        if (!intervals) cell.interval.reset();
        any_interval |= cell.interval.has_value();
      }
    }
    std::string& caption = table_.caption;
    if (metric_ != Metric::Speedup)
      caption = metric_ == Metric::Time ? "Median times. " : "Rates at the median time. ";
    caption += grid_.baselines.empty() ? "No baseline was timed, so there is no speed-up."
                                       : fmt::format("Speed-ups are over {}.", grid_.baseline_text());
    if (any_interval) caption += " Margins are 95% bootstrap confidence intervals.";
  }

  void add_notes() {
    Numbering<std::string> notes;
    Numbering<std::string> serial;
    std::map<std::string, std::size_t> equivalences;
    std::size_t across_runs = 0;
    bool older_baselines = false;
    for (const Layer& layer : grid_.layers) {
      each_score(layer, [&](const System& system, const Score& score) {
        const Timing& timing = *score.timing;
        if (!timing.note.empty())
          notes.of(fmt::format("{}{}: {}", system.heading, timing.failed() ? " at " + layer.name : "",
                               timing.note));
        if (timing.seconds && timing.threads != grid_.threads) serial.of(system.heading);
        if (timing.verdict == "proved" && !timing.equivalence.empty()) ++equivalences[timing.equivalence];
        if (score.baseline == nullptr || (metric_ != Metric::Speedup && !grid_.is_contender(system))) return;
        across_runs += score.baseline->run != timing.run ? 1 : 0;
        older_baselines |= std::ranges::none_of(layer.scores, [&](const Scores& scores) {
          const auto shown = scores.find(score.baseline->variant);
          return shown != scores.end() && shown->second.timing == score.baseline;
        });
      });
    }
    std::vector<std::string> grades;
    for (const auto& [name, count] : equivalences) grades.push_back(fmt::format("{} {}", count, name));
    if (!grades.empty()) table_.caption += fmt::format(" Proofs: {}.", listed(grades));
    if (table_.total_rows == 2)
      notes.of("A mean of speed-ups leaves out what was not measured, and other means need every row.");
    if (!serial.keys().empty())
      notes.of(fmt::format("Some kernels of {} use one thread.", listed(serial.keys())));
    if (older_baselines)
      notes.of("Each time is the latest, but a speed-up is over the baseline of its own run.");
    if (across_runs > 0)
      notes.of(fmt::format("The baseline is from another run in {}.", counted(across_runs, "speed-up")));
    table_.notes = notes.keys();
  }

  const Grid& grid_;
  Metric metric_;
  Table table_;
  std::set<std::string> units_;
  bool is_whole_ = true;
};

/// With no row if `score_of` gives no speed-up for any layer.
template <typename ScoreOf>
void add_summary_row(Table& table, const Grid& grid, const std::string& machine, const std::string& system,
                     ScoreOf score_of) {
  std::vector<Estimate> speedups;
  std::size_t proved = 0;
  const Layer* slowest = nullptr;
  double least = 0;
  for (const Layer& layer : grid.layers) {
    const Score* score = score_of(layer);
    if (score != nullptr && score->timing->verdict == "proved") ++proved;
    if (score == nullptr || score->baseline == nullptr) continue;
    const double speedup = speedups.emplace_back(score->speedup()).value;
    if (slowest == nullptr || speedup < least) std::tie(slowest, least) = std::pair(&layer, speedup);
  }
  if (slowest == nullptr) return;
  table.rows.push_back({grid.name, machine, grid.setting(), system, std::to_string(grid.layers.size()),
                        std::to_string(proved), std::to_string(speedups.size()),
                        estimate_cell(geometric_mean(speedups)), figure_cell(least), slowest->name,
                        fmt::format("{}", fmt::join(grid.baselines, ", "))});
}

}  // namespace

Table layer_table(const Grid& grid, const Options& options) { return LayerTable(grid, options).take(); }

Table summary_table(const std::vector<Grid>& grids) {
  Table table{.title = "summary",
              .columns = {{"suite"},
                          {"machine"},
                          {"on"},
                          {"system"},
                          {"layers", true},
                          {"proved", true},
                          {"compared", true},
                          {"speed-up", true},
                          {"least", true},
                          {"least at"},
                          {"over the fastest of"}},
              .kind = "summary",
              .caption = "Each speed-up is the geometric mean over the layers that could be compared.",
              .key_columns = 4};
  std::set<const Machine*> machines;
  for (const Grid& grid : grids) machines.insert(grid.machines.begin(), grid.machines.end());
  if (machines.size() == 1) table.title += ", " + (*machines.begin())->label;
  for (const Grid& grid : grids) {
    for (std::size_t machine = 0; machine < grid.machines.size(); ++machine) {
      const std::string label = machines.size() > 1 ? grid.machines[machine]->label : "";
      if (!grid.is_suite) {
        add_summary_row(table, grid, label, "best schedule",
                        [&](const Layer& layer) { return grid.best_proved(layer, machine); });
      }
      for (const System& system : grid.systems) {
        if (!grid.is_suite || !grid.is_contender(system)) continue;
        add_summary_row(table, grid, label, system.heading,
                        [&](const Layer& layer) { return grid.score(layer, machine, system); });
      }
    }
  }
  if (!std::ranges::all_of(grids, &Grid::is_suite))
    table.caption +=
        " A workload counts as a suite of its shapes, with the best schedule picked from the times.";
  return table;
}

}  // namespace tirproof::detail::report
