// SVG plots of a run. Each has its own background, so that it reads on a dark page too.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "harness/report/detail/runs.h"
#include "support/junit.h"

namespace tirproof::detail::report {
namespace {

constexpr double kWidth = 860;
constexpr const char* kOurs = "#1f6fb2";
constexpr const char* kTheirs = "#a9b1ba";
constexpr std::array kPalette = {"#1f6fb2", "#d9741a", "#2f9e6e", "#b8455f",
                                 "#7d5bb0", "#8a6d3b", "#2aa3b8", "#666666"};

class Svg {
public:
  void text(double x, double y, std::string_view words, std::string_view style = "") {
    body_ += fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, style, escape_markup(words));
  }
  void line(double x1, double y1, double x2, double y2, std::string_view colour, double width = 1) {
    body_ += fmt::format("<path d=\"M{:.1f} {:.1f}L{:.1f} {:.1f}\" stroke=\"{}\" stroke-width=\"{}\"/>\n", x1,
                         y1, x2, y2, colour, width);
  }
  void dot(double x, double y, std::string_view colour, bool filled, std::string_view tip) {
    body_ += fmt::format(
        "<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"4\" stroke=\"{}\" stroke-width=\"1.5\" "
        "fill=\"{}\"><title>{}</title></circle>\n",
        x, y, colour, filled ? colour : "none", escape_markup(tip));
  }
  std::string finish(double height) const {
    return fmt::format(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {0} {1}\" width=\"{0}\" height=\"{1}\" "
        "font-family=\"system-ui, sans-serif\" font-size=\"12\" fill=\"#222\">\n"
        "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{2}</svg>\n",
        kWidth, height, body_);
  }

private:
  std::string body_;
};

/// The measured variants of one problem.
using Group = std::vector<const Timing*>;

std::vector<Group> groups_of(const Run& run) {
  std::vector<Group> groups;
  Numbering<Timing::Problem> problems;
  for (const Timing& timing : run.timings) {
    if (!timing.seconds) continue;
    const std::size_t number = problems.of(timing.problem());
    (number == groups.size() ? groups.emplace_back() : groups[number]).push_back(&timing);
  }
  return groups;
}

double seconds_of(const Timing* timing) { return *timing->seconds; }

// Each group has its own scale: the longest bar is its fastest, and a bar's figure is its speed over
// `unit`'s.
std::string bars(const std::vector<Group>& groups, const Timing* (*unit_of)(const Group&)) {
  constexpr double kLeft = 400;
  constexpr double kLength = 390;
  constexpr double kRow = 16;
  Svg svg;
  double y = 8;
  for (const Group& group : groups) {
    const double fastest = seconds_of(std::ranges::min(group, {}, seconds_of));
    const double unit = seconds_of(unit_of(group));
    svg.text(10, y + 12, fmt::format("{} {}", group[0]->workload, group[0]->shape), "font-weight=\"600\"");
    for (const Timing* timing : group) {
      const double end = kLeft + std::max(1.0, kLength * fastest / *timing->seconds);
      const std::string threads = timing->threads > 1 ? fmt::format(", {} threads", timing->threads) : "";
      svg.text(kLeft - 8, y + 12, timing->variant + threads, "text-anchor=\"end\"");
      svg.line(kLeft, y + 8, end, y + 8, timing->baseline ? kTheirs : kOurs, kRow - 4);
      svg.text(end + 6, y + 12, figure_text(unit / *timing->seconds) + "×");
      y += kRow;
    }
    y += 10;
  }
  return svg.finish(y);
}

// On one thread: our fastest, and the fastest library. Empty unless there are both.
Group against_libraries(const Group& group) {
  Group ours;
  Group libraries;
  for (const Timing* timing : group) {
    if (timing->threads == 1 && timing->variant != "naive")
      (timing->baseline ? libraries : ours).push_back(timing);
  }
  if (ours.empty() || libraries.empty()) return {};
  return {std::ranges::min(ours, {}, seconds_of), std::ranges::min(libraries, {}, seconds_of)};
}

/// Whole powers of ten, laid along `from` to `to`.
struct LogAxis {
  LogAxis(const std::vector<double>& values, double from_pixel, double to_pixel)
      : low(static_cast<int>(std::floor(std::log10(std::ranges::min(values))))),
        high(static_cast<int>(std::floor(std::log10(std::ranges::max(values)))) + 1),
        from(from_pixel),
        to(to_pixel) {}

  double at(double value) const { return from + (to - from) * (std::log10(value) - low) / (high - low); }

  int low;
  int high;
  double from;
  double to;
};

void draw_grid(Svg& svg, const LogAxis& x, const LogAxis& y) {
  for (int power = x.low; power <= x.high; ++power) {
    const double value = std::pow(10, power);
    svg.line(x.at(value), y.from, x.at(value), y.to, "#e3e6ea");
    svg.text(x.at(value), y.from + 16, fmt::format("{:g}", value), "text-anchor=\"middle\"");
  }
  for (int power = y.low; power <= y.high; ++power) {
    const double value = std::pow(10, power);
    svg.line(x.from, y.at(value), x.to, y.at(value), "#e3e6ea");
    svg.text(x.from - 6, y.at(value) + 4, fmt::format("{:g}", value), "text-anchor=\"end\"");
  }
  svg.text((x.from + x.to) / 2, y.from + 36, "FLOP per byte of the parameters", "text-anchor=\"middle\"");
  svg.text(x.from, y.to - 10, "GFLOP/s", "text-anchor=\"end\"");
}

std::optional<std::string> roofline(const Run& run) {
  Group points;
  for (const Timing& timing : run.timings) {
    if (timing.seconds && timing.threads == 1 && timing.flops > 0 && timing.bytes > 0 &&
        run.ceiling("fma", timing) && run.ceiling("memory", timing))
      points.push_back(&timing);
  }
  if (points.empty()) return std::nullopt;
  const double peak = *run.ceiling("fma", *points[0]) / 1e9;
  const double bandwidth = *run.ceiling("memory", *points[0]) / 1e9;
  if (!(peak > 0 && bandwidth > 0)) return std::nullopt;
  std::vector<double> intensities;
  std::vector<double> rates;
  for (const Timing* point : points) {
    intensities.push_back(point->flops / point->bytes);
    rates.push_back(point->flops / *point->seconds / 1e9);
  }
  intensities.push_back(peak / bandwidth);
  rates.push_back(peak);
  const LogAxis x(intensities, 70, 700);
  const LogAxis y(rates, 390, 30);

  Svg svg;
  draw_grid(svg, x, y);
  const double start = std::max(std::pow(10, x.low), std::pow(10, y.low) / bandwidth);
  svg.line(x.at(start), y.at(start * bandwidth), x.at(peak / bandwidth), y.at(peak), "#222", 1.5);
  svg.line(x.at(peak / bandwidth), y.at(peak), x.to, y.at(peak), "#222", 1.5);
  svg.text(x.to, y.at(peak) - 10,
           fmt::format("{} GFLOP/s, {} GB/s", figure_text(peak), figure_text(bandwidth)),
           "text-anchor=\"end\"");
  Numbering<std::string> numbering;
  std::map<std::size_t, std::vector<std::size_t>> points_of;
  for (std::size_t i = 0; i < points.size(); ++i) points_of[numbering.of(points[i]->workload)].push_back(i);
  const std::vector<std::string>& workloads = numbering.keys();
  for (std::size_t w = 0; w < workloads.size(); ++w) {
    const char* colour = kPalette[w % kPalette.size()];
    svg.dot(722, 40 + 20.0 * static_cast<double>(w), colour, true, workloads[w]);
    svg.text(734, 44 + 20.0 * static_cast<double>(w), workloads[w]);
    for (const std::size_t i : points_of[w]) {
      svg.dot(x.at(intensities[i]), y.at(rates[i]), colour, !points[i]->baseline,
              fmt::format("{} {} {}: {} GFLOP/s", workloads[w], points[i]->shape, points[i]->variant,
                          figure_text(rates[i])));
    }
  }
  return svg.finish(440);
}

}  // namespace

std::vector<Figure> plots_of(const Run& run) {
  const std::vector<Group> groups = groups_of(run);
  std::vector<Group> comparisons;
  for (const Group& group : groups) {
    if (Group comparison = against_libraries(group); !comparison.empty())
      comparisons.push_back(std::move(comparison));
  }
  std::vector<Figure> figures;
  if (!comparisons.empty()) {
    figures.push_back({"libraries",
                       "The fastest proved schedule (blue) over the fastest library, on one thread",
                       bars(comparisons, [](const Group& group) { return group[1]; })});
  }
  if (const auto svg = roofline(run)) {
    figures.push_back(
        {"roofline",
         "One thread against the measured ceilings. Hollow points are baselines; a point above the slope "
         "has its data in cache",
         *svg});
  }
  if (!groups.empty()) {
    figures.push_back(
        {"speedups", "Speed-up over the slowest variant of each shape. Baselines are grey",
         bars(groups, [](const Group& group) { return std::ranges::max(group, {}, seconds_of); })});
  }
  return figures;
}

}  // namespace tirproof::detail::report
