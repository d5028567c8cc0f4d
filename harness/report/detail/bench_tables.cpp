// A table for each workload of a run, and one that compares two runs.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/report/detail/runs.h"
#include "support/error.h"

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
    std::vector<std::string> row = {
        timing->shape, timing->variant, timing->target == "cpu" ? std::to_string(timing->threads) : "",
        timing->baseline && timing->verdict.empty() ? "baseline" : timing->verdict,
        milliseconds(timing->proof_seconds)};
    for (std::string& cell : speed_cells(run, *timing)) row.push_back(std::move(cell));
    for (const std::string& name : baselines.keys()) {
      const Timing* baseline = timing->seconds ? run.baseline_for(*timing, name) : nullptr;
      row.push_back(baseline != nullptr && baseline != timing
                        ? figure_text(*baseline->seconds / *timing->seconds)
                        : "");
    }
    for (const std::string& name : details.keys()) {
      const auto found =
          std::ranges::find(timing->details, name, &std::pair<std::string, std::string>::first);
      row.push_back(found == timing->details.end() ? "" : found->second);
    }
    table.rows.push_back(std::move(row));
    if (timing->note.empty()) continue;
    notes.of(share_a_note ? timing->note : fmt::format("{}: {}", timing->variant, timing->note));
  }
  table.notes = notes.keys();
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

struct Side {
  std::vector<Timing> timings;
  /// The places of each kernel's lines, which are several if there are several runs.
  std::map<Timing::Kernel, std::vector<std::size_t>> places;
  bool has_others = false;
  bool is_unfinished = false;
};

Side side_under(const std::filesystem::path& path, const char* label, Report& report) {
  Side side;
  const std::vector<ResultFile> files = read_result_files({path}, report);
  side.has_others = std::ranges::any_of(
      files, [](const ResultFile& file) { return file.has_sweep || !file.audit.empty() || file.others > 0; });
  if (side.has_others)
    report.notes.push_back(fmt::format("{}: only the results of bench are compared", label));
  for (const Run& run : runs_of(files)) {
    for (const Timing& timing : run.timings) {
      side.places[timing.kernel()].push_back(side.timings.size());
      side.timings.push_back(timing);
    }
    side.is_unfinished |= !run.gap.empty();
    for (const std::string& note : {run.machine, run.gap}) {
      if (!note.empty()) report.notes.push_back(fmt::format("{}: {}", label, note));
    }
  }
  return side;
}

/// How many lines of its kernel come before this one.
std::size_t repeat_of(const Side& side, std::size_t place) {
  const std::vector<std::size_t>& places = side.places.at(side.timings[place].kernel());
  return std::ranges::lower_bound(places, place) - places.begin();
}

/// The same repeat of the kernel, or else its last.
const Timing* same_kernel(const Side& side, const Timing& wanted, std::size_t repeat) {
  const auto found = side.places.find(wanted.kernel());
  return found == side.places.end()
             ? nullptr
             : &side.timings[found->second[std::min(repeat, found->second.size() - 1)]];
}

// The cells from "old (ms)" to "change". Noise is both spreads together, and at least 3%.
std::vector<std::string> change_cells(const Timing* old, const Timing* now, bool& alarming) {
  const auto time = [](const Timing* timing) {
    return timing != nullptr ? milliseconds(timing->seconds) : "";
  };
  std::vector<std::string> cells = {time(old), time(now), "", "", ""};
  alarming |= now == nullptr || now->failed();
  if (old == nullptr || now == nullptr) {
    cells[4] = now == nullptr ? "gone" : now->failed() ? "new, " + now->verdict : "new";
  } else if (old->seconds && now->seconds) {
    const double speedup = *old->seconds / *now->seconds;
    const double noise = std::max(old->spread + now->spread, 0.03);
    cells[2] = figure_text(speedup);
    cells[3] = fmt::format("{:.1f}", noise * 100);
    cells[4] = speedup > 1 + noise ? "FASTER" : 1 / speedup > 1 + noise ? "SLOWER" : "within noise";
    alarming |= cells[4] == "SLOWER" && !now->baseline;
  } else {
    cells[4] = old->verdict != now->verdict ? fmt::format("WAS {}, NOW {}", old->verdict, now->verdict)
               : now->failed()              ? "still " + now->verdict
                                            : "not measured";
    alarming |= old->seconds.has_value();
  }
  return cells;
}

}  // namespace

void add_bench_section(const std::vector<ResultFile>& files, Report& report) {
  Numbering<std::string> notes;
  std::map<std::string, int> figures;
  for (const Run& run : runs_of(files)) {
    for (const std::string& note : {run.machine, run.gap}) {
      if (!note.empty()) notes.of(note);
    }
    report.alarming |= !run.gap.empty() || std::ranges::any_of(run.timings, &Timing::failed);
    Numbering<std::string> titles;
    std::map<std::size_t, std::vector<const Timing*>> tables;
    for (const Timing& timing : run.timings) tables[titles.of(title_of(timing))].push_back(&timing);
    for (const auto& [number, timings] : tables)
      report.tables.push_back(workload_table(run, titles.keys()[number], timings));
    if (!run.ceilings.empty()) report.tables.push_back(ceiling_table(run));
    for (Figure& figure : plots_of(run)) {
      if (const int count = ++figures[figure.name]; count > 1) figure.name += fmt::format("-{}", count);
      report.figures.push_back(std::move(figure));
    }
  }
  report.notes.insert(report.notes.end(), notes.keys().begin(), notes.keys().end());
}

bool supersedes(const std::filesystem::path& later, const std::filesystem::path& earlier) {
  Report ignored;
  const Side before = side_under(earlier, "", ignored);
  const Side after = side_under(later, "", ignored);
  return !before.has_others && std::ranges::all_of(before.timings, [&](const Timing& old) {
    const Timing* now = same_kernel(after, old, 0);
    return now != nullptr && (now->seconds || now->failed() || !old.seconds);
  });
}

Report compare_runs(const std::filesystem::path& old_run, const std::filesystem::path& new_run) {
  Report report;
  const Side before = side_under(old_run, "old", report);
  // An old run that was cut short is no fault of the new one's.
  report.alarming = false;
  const Side after = side_under(new_run, "new", report);
  report.alarming |= after.is_unfinished;
  for (const auto& [side, path] : {std::pair(&before, old_run), std::pair(&after, new_run)}) {
    if (side->timings.empty()) throw InputError(fmt::format("{} holds no results of bench", path.string()));
  }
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
  for (std::size_t i = 0; i < after.timings.size(); ++i)
    add_row(after.timings[i], same_kernel(before, after.timings[i], repeat_of(after, i)), &after.timings[i]);
  for (std::size_t i = 0; i < before.timings.size(); ++i) {
    const Timing& timing = before.timings[i];
    const auto found = after.places.find(timing.kernel());
    const std::size_t repeat = repeat_of(before, i);
    if (found == after.places.end() || repeat >= found->second.size())
      add_row(timing, &timing, same_kernel(after, timing, repeat));
  }
  table.notes.emplace_back("If a library's baseline moved too, then so did the machine.");
  report.tables.push_back(std::move(table));
  return report;
}

}  // namespace tirproof::detail::report
