// A table for each workload of a run, and one that compares two runs.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/report/detail/runs.h"
#include "ir/core/detail/add_new.h"
#include "ir/core/error.h"

namespace tirproof::detail::report {
namespace {

std::string milliseconds(const std::optional<double>& seconds, const char* otherwise = "") {
  return seconds ? figure_text(*seconds * 1e3) : otherwise;
}

// The cells from "time" to "of ceiling".
std::vector<std::string> speed_cells(const Run& run, const Timing& timing) {
  if (!timing.seconds) return {"not measured", "", "", "", ""};
  const bool by_memory = run.memory_bound(timing);
  const double rate = (by_memory ? timing.bytes : timing.flops) / *timing.seconds;
  const std::string billions = rate > 0 ? figure_text(rate / 1e9) : "";
  const auto ceiling = run.ceiling(by_memory ? "memory" : "fma", timing);
  return {milliseconds(timing.seconds), fmt::format("{:.1f}", timing.spread * 100), by_memory ? "" : billions,
          by_memory ? billions : "", ceiling && rate > 0 ? fmt::format("{:.0f}", 100 * rate / *ceiling) : ""};
}

Table workload_table(const Run& run, const std::string& title, const std::vector<const Timing*>& timings) {
  Table table{title,
              {{"shape"},
               {"variant"},
               {"threads", true},
               {"verdict"},
               {"proof (ms)", true},
               {"time (ms)", true},
               {"spread (%)", true},
               {"GFLOP/s", true},
               {"GB/s", true},
               {"of ceiling (%)", true}}};
  std::vector<std::string> baselines;
  std::vector<std::string> details;
  for (const Timing* timing : timings) {
    if (timing->baseline) add_new(baselines, {timing->variant});
    for (const auto& detail : timing->details) add_new(details, {detail.first});
  }
  for (const std::string& baseline : baselines) table.columns.push_back({"vs " + baseline, true});
  for (const std::string& detail : details) table.columns.push_back({detail, true});

  for (const Timing* timing : timings) {
    std::vector<std::string> row = {
        timing->shape, timing->variant, timing->target == "cpu" ? std::to_string(timing->threads) : "",
        timing->baseline ? "baseline" : timing->verdict, milliseconds(timing->proof_seconds)};
    for (std::string& cell : speed_cells(run, *timing)) row.push_back(std::move(cell));
    for (const std::string& name : baselines) {
      const Timing* baseline = timing->seconds ? run.baseline_for(*timing, name) : nullptr;
      row.push_back(baseline != nullptr && baseline != timing
                        ? figure_text(*baseline->seconds / *timing->seconds)
                        : "");
    }
    for (const std::string& name : details) {
      const auto found =
          std::ranges::find(timing->details, name, &std::pair<std::string, std::string>::first);
      row.push_back(found == timing->details.end() ? "" : found->second);
    }
    table.rows.push_back(std::move(row));
    if (timing->note.empty()) continue;
    const bool common =
        std::ranges::all_of(timings, [&](const Timing* other) { return other->note == timing->note; });
    add_new(table.notes, {common ? timing->note : fmt::format("{}: {}", timing->variant, timing->note)});
  }
  return table;
}

Table ceiling_table(const Run& run) {
  Table table{"ceilings", {{"ceiling"}, {"target"}, {"threads", true}, {"GFLOP/s", true}, {"GB/s", true}}};
  for (const Ceiling& ceiling : run.ceilings) {
    const std::string billions = figure_text(ceiling.per_second / 1e9);
    const bool fma = ceiling.name == "fma";
    table.rows.push_back({ceiling.name, ceiling.target, std::to_string(ceiling.threads), fma ? billions : "",
                          fma ? "" : billions});
  }
  return table;
}

std::string title_of(const Timing& timing) { return fmt::format("{} on {}", timing.workload, timing.target); }

std::vector<Timing> timings_under(const std::filesystem::path& path, const char* label, Report& report) {
  std::vector<Timing> timings;
  for (const Run& run : runs_of(read_result_files({path}, report.notes))) {
    timings.insert(timings.end(), run.timings.begin(), run.timings.end());
    if (!run.machine.empty()) report.notes.push_back(fmt::format("{}: {}", label, run.machine));
  }
  if (timings.empty()) throw InputError(fmt::format("{} holds no results of bench", path.string()));
  return timings;
}

const Timing* same_kernel(const std::vector<Timing>& timings, const Timing& wanted) {
  const auto found = std::ranges::find_if(timings, [&](const Timing& other) {
    return other.same_problem(wanted) && other.variant == wanted.variant && other.threads == wanted.threads;
  });
  return found == timings.end() ? nullptr : &*found;
}

// The cells from "old (ms)" to "change". Noise is both spreads together, and at least 3%.
std::vector<std::string> change_cells(const Timing* old, const Timing* now, bool& alarming) {
  const auto time = [](const Timing* timing) {
    return timing != nullptr ? milliseconds(timing->seconds) : "";
  };
  std::vector<std::string> cells = {time(old), time(now), "", "", ""};
  if (old == nullptr || now == nullptr) {
    cells[4] = old == nullptr ? "new" : "gone";
  } else if (old->seconds && now->seconds) {
    const double speedup = *old->seconds / *now->seconds;
    const double noise = std::max(old->spread + now->spread, 0.03);
    cells[2] = figure_text(speedup);
    cells[3] = fmt::format("{:.1f}", noise * 100);
    cells[4] = speedup > 1 + noise ? "FASTER" : 1 / speedup > 1 + noise ? "SLOWER" : "within noise";
    alarming |= cells[4] == "SLOWER" && !now->baseline;
  } else {
    cells[4] = old->verdict != now->verdict ? fmt::format("WAS {}, NOW {}", old->verdict, now->verdict)
                                            : "not measured";
    alarming |= old->seconds.has_value();
  }
  return cells;
}

}  // namespace

void add_bench_section(const std::vector<ResultFile>& files, Report& report) {
  for (const Run& run : runs_of(files)) {
    if (!run.machine.empty()) add_new(report.notes, {run.machine});
    std::vector<std::string> titles;
    for (const Timing& timing : run.timings) add_new(titles, {title_of(timing)});
    for (const std::string& title : titles) {
      std::vector<const Timing*> timings;
      for (const Timing& timing : run.timings) {
        if (title_of(timing) == title) timings.push_back(&timing);
      }
      report.tables.push_back(workload_table(run, title, timings));
    }
    if (!run.ceilings.empty()) report.tables.push_back(ceiling_table(run));
    for (Figure& figure : plots_of(run)) {
      const auto taken = std::ranges::count_if(
          report.figures, [&](const Figure& other) { return other.name.starts_with(figure.name); });
      if (taken > 0) figure.name += fmt::format("-{}", taken + 1);
      report.figures.push_back(std::move(figure));
    }
  }
}

Report compare_runs(const std::filesystem::path& old_run, const std::filesystem::path& new_run) {
  Report report;
  const std::vector<Timing> before = timings_under(old_run, "old", report);
  const std::vector<Timing> after = timings_under(new_run, "new", report);
  Table table{"comparison",
              {{"workload"},
               {"shape"},
               {"variant"},
               {"target"},
               {"threads", true},
               {"old (ms)", true},
               {"new (ms)", true},
               {"speed-up", true},
               {"noise (%)", true},
               {"change"}}};
  const auto add_row = [&](const Timing& timing, const Timing* old, const Timing* now) {
    table.rows.push_back(
        {timing.workload, timing.shape, timing.variant, timing.target, std::to_string(timing.threads)});
    for (std::string& cell : change_cells(old, now, report.alarming))
      table.rows.back().push_back(std::move(cell));
  };
  for (const Timing& timing : after) add_row(timing, same_kernel(before, timing), &timing);
  for (const Timing& timing : before) {
    if (same_kernel(after, timing) == nullptr) add_row(timing, &timing, nullptr);
  }
  table.notes.emplace_back("If a library's baseline moved too, then so did the machine.");
  report.tables.push_back(std::move(table));
  return report;
}

}  // namespace tirproof::detail::report
