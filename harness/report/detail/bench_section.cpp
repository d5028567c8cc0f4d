#include "harness/report/detail/bench_section.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/report/detail/tables.h"
#include "support/add_new.h"

namespace tirproof::detail::report {
namespace {

std::string kernels_sentence(const std::vector<Machine>& machines) {
  std::map<std::string, std::size_t> verdicts;
  std::size_t timed = 0;
  std::vector<std::string> labels;
  for (const Machine& machine : machines) {
    labels.push_back(machine.label);
    std::set<std::pair<Problem, std::string>> seen;
    for (const Timing* timing : machine.timings) {
      if (!seen.emplace(timing->problem, timing->variant).second) continue;
      timed += timing->seconds ? 1 : 0;
      ++verdicts[!timing->verdict.empty() ? timing->verdict
                 : timing->baseline       ? "baselines"
                                          : "with no verdict"];
    }
  }
  std::size_t total = 0;
  std::vector<std::string> parts;
  for (const auto& [verdict, count] : verdicts) {
    total += count;
    parts.push_back(verdict == "baselines" ? counted(count, "baseline")
                                           : fmt::format("{} {}", count, verdict));
  }
  if (total == 0) return fmt::format("No kernel has run on {}.", listed(labels));
  return fmt::format("{} on {}: {}.{}", counted(total, "kernel"), listed(labels), listed(parts),
                     timed == total ? "" : fmt::format(" {} of them have a time.", timed));
}

void add_figures(const std::vector<Grid>& grids, Report& report) {
  Slugs names;
  for (const auto plots_of : {layer_plots, roofline_plots, variant_plots}) {
    for (Figure& figure : plots_of(grids)) {
      figure.name = names.of(figure.name);
      report.figures.push_back(std::move(figure));
    }
  }
}

}  // namespace

bool wants_table(const Options& options, std::string_view kind, bool usually) {
  return options.tables.empty() ? usually : std::ranges::find(options.tables, kind) != options.tables.end();
}

void add_bench_section(const std::vector<Machine>& machines, const Options& options, Report& report) {
  const std::vector<Grid> grids = grids_of(machines, options);
  if (machines.empty()) return;
  const bool shows_all = options.format == Format::Html || options.format == Format::Json;
  const bool asks_for_layers = !options.columns.empty() || !options.baselines.empty() || options.metric;
  report.summary.push_back(kernels_sentence(machines));

  if (wants_table(options, "summary", shows_all)) {
    if (Table table = summary_table(grids); !table.rows.empty()) report.tables.push_back(std::move(table));
  }
  for (const Grid& grid : grids) {
    if (wants_table(options, "layers", grid.is_suite || asks_for_layers))
      report.tables.push_back(layer_table(grid, options));
  }
  std::vector<std::pair<std::string, const Machine*>> headings;
  for (const Machine& machine : machines)
    headings.emplace_back(machines.size() > 1 ? machine.label : "", &machine);
  describe_machines(
      headings, wants_table(options, "machines", shows_all || options.format == Format::Markdown), report);

  for (const Machine& machine : machines) {
    for (const auto& run : machine.runs) {
      if (!run->gap.empty()) add_new(report.notes, {run->gap});
      report.alarming |= !run->gap.empty();
    }
    report.alarming |= std::ranges::any_of(machine.timings, &Timing::failed);
    std::vector<const Timing*> timings = machine.timings;
    std::erase_if(timings, [&](const Timing* timing) {
      const bool has_layer_table = asks_for_layers || !timing->problem.suite.empty();
      const bool other_threads =
          !options.threads.empty() && std::ranges::count(options.threads, timing->threads) == 0;
      return other_threads || !wants_table(options, "kernels", shows_all || !has_layer_table);
    });
    const std::string suffix =
        machines.size() > 1 || !machine.runs[0]->label.empty() ? ", " + machine.label : "";
    for (Table& table : kernel_tables(timings, suffix)) report.tables.push_back(std::move(table));
    if (Table table = ceiling_table(machine, suffix);
        !table.rows.empty() && wants_table(options, "ceilings", !timings.empty() || machine.timings.empty()))
      report.tables.push_back(std::move(table));
  }
  if (options.plots || options.format == Format::Html || options.format == Format::Svg)
    add_figures(grids, report);
}

}  // namespace tirproof::detail::report
