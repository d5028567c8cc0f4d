// A row for each kernel. Its ratios and ceilings are only ever taken within its run.
#include <fmt/format.h>

#include <algorithm>

#include "harness/report/detail/bench_section.h"
#include "harness/report/detail/tables.h"

namespace tirproof::detail::report {
namespace {

/// The cells under "GFLOP/s", "GOP/s" and "GB/s".
Row rate_cells(double per_second, bool of_bytes, bool integer) {
  Row cells(3);
  if (per_second > 0) cells[of_bytes ? 2 : integer ? 1 : 0] = figure_cell(per_second / 1e9);
  return cells;
}

// The cells from "time" to "of ceiling".
Row speed_cells(const Timing& timing) {
  if (!timing.seconds) return {"not measured", "", "", "", "", ""};
  const bool by_memory = timing.memory_bound();
  const double rate = (by_memory ? timing.bytes : timing.flops) / timing.seconds->value;
  const auto ceiling = timing.limit(by_memory ? "memory" : timing.ceiling);
  Row cells = {figure_cell(timing.seconds->value * 1e3), fmt::format("{:.1f}", timing.spread * 100)};
  for (Cell& cell : rate_cells(rate, by_memory, timing.integer)) cells.push_back(std::move(cell));
  cells.emplace_back(ceiling && rate > 0 ? fmt::format("{:.0f}", 100 * rate / *ceiling) : "");
  return cells;
}

Table kernel_table(const std::vector<const Timing*>& timings, std::string_view suffix) {
  const Problem& first = timings[0]->problem;
  Table table{.title = fmt::format("{} on {}{}", first.group(), first.target, suffix),
              .columns = {{"layer"},
                          {"workload"},
                          {"shape"},
                          {"variant"},
                          {"threads", true},
                          {"verdict"},
                          {"proof (ms)", true},
                          {"time (ms)", true},
                          {"spread (%)", true},
                          {"GFLOP/s", true},
                          {"GOP/s", true},
                          {"GB/s", true},
                          {"of ceiling (%)", true}},
              .kind = "kernels",
              .key_columns = 5};
  table.label = table.title + " kernels";
  Numbering<std::string> baselines;
  Numbering<std::string> details;
  Numbering<std::string> notes;
  for (const Timing* timing : timings) {
    if (timing->baseline) baselines.of(timing->variant);
    for (const auto& detail : timing->details) details.of(detail.first);
  }
  for (const std::string& baseline : baselines.keys()) table.columns.push_back({"vs " + baseline, true});
  for (const std::string& detail : details.keys()) table.columns.push_back({detail, true});
  const bool share_a_note =
      std::ranges::all_of(timings, [&](const Timing* timing) { return timing->note == timings[0]->note; });

  for (const Timing* timing : timings) {
    const Problem& problem = timing->problem;
    Row row = {problem.layer,
               problem.suite.empty() ? "" : problem.workload,
               problem.shape,
               timing->variant,
               problem.target == "cpu" ? std::to_string(timing->threads) : "",
               timing->baseline && timing->verdict.empty() ? "baseline" : timing->verdict,
               timing->proof_seconds ? figure_cell(*timing->proof_seconds * 1e3) : Cell()};
    for (Cell& cell : speed_cells(*timing)) row.push_back(std::move(cell));
    for (const std::string& name : baselines.keys()) {
      const Timing* baseline = timing->seconds ? timing->baseline_named(name) : nullptr;
      row.push_back(baseline != nullptr && baseline != timing
                        ? figure_cell(baseline->seconds->value / timing->seconds->value)
                        : Cell());
    }
    for (const std::string& name : details.keys()) row.emplace_back(fact(timing->details, name));
    table.rows.push_back(std::move(row));
    if (timing->note.empty()) continue;
    notes.of(share_a_note ? timing->note : fmt::format("{}: {}", timing->variant, timing->note));
  }
  table.notes = notes.keys();
  return table;
}

}  // namespace

std::vector<Table> kernel_tables(const std::vector<const Timing*>& timings, std::string_view suffix) {
  Numbering<std::tuple<std::string, bool, std::string>> numbers;
  std::map<std::size_t, std::vector<const Timing*>> groups;
  for (const Timing* timing : timings) {
    const Problem& problem = timing->problem;
    groups[numbers.of({problem.group(), problem.suite.empty(), problem.target})].push_back(timing);
  }
  std::vector<Table> tables;
  for (const auto& [number, group] : groups) tables.push_back(kernel_table(group, suffix));
  return tables;
}

Table ceiling_table(const Machine& machine, std::string_view suffix) {
  Table table{
      .title = fmt::format("ceilings{}", suffix),
      .columns =
          {{"ceiling"}, {"target"}, {"threads", true}, {"GFLOP/s", true}, {"GOP/s", true}, {"GB/s", true}},
      .kind = "ceilings"};
  Numbering<std::tuple<std::string, std::string, int>> numbers;
  for (const auto& run : machine.runs) {
    for (const Ceiling& ceiling : run->ceilings) {
      Row row = {ceiling.name, ceiling.target, std::to_string(ceiling.threads)};
      for (Cell& cell : rate_cells(ceiling.per_second, ceiling.name == "memory", ceiling.integer))
        row.push_back(std::move(cell));
      const std::size_t number = numbers.of({ceiling.name, ceiling.target, ceiling.threads});
      (number == table.rows.size() ? table.rows.emplace_back() : table.rows[number]) = std::move(row);
    }
  }
  return table;
}

}  // namespace tirproof::detail::report
