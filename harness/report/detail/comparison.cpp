// The kernels of an old and a new run, side by side.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/report/detail/bench_section.h"
#include "harness/report/detail/records.h"
#include "support/add_new.h"
#include "support/error.h"

namespace tirproof::detail::report {
namespace {

struct Side {
  struct Line {
    const Timing* timing = nullptr;
    const Machine* machine = nullptr;
    /// How many lines of its kernel come before it on its machine.
    std::size_t repeat = 0;
  };

  std::vector<Machine> machines;
  std::vector<Line> lines;
  std::map<Timing::Kernel, std::vector<Line>> by_kernel;

  bool is_unfinished = false;

  /// The same kernel: on a machine like that of `wanted` if there is one, and the same repeat or else the
  /// last.
  std::optional<Line> match(const Line& wanted) const {
    const auto found = by_kernel.find(wanted.timing->kernel());
    if (found == by_kernel.end()) return std::nullopt;
    return std::ranges::max(found->second, {}, [&](const Line& line) {
      return std::pair(differences(*line.machine, *wanted.machine).empty(),
                       std::min(line.repeat, wanted.repeat));
    });
  }
};

Side side_under(const std::filesystem::path& path, const char* name, const std::string& label,
                Report& report) {
  Side side;
  const std::vector<ResultFile> files = read_result_files({path}, {label}, report);
  const bool has_others = std::ranges::any_of(
      files, [](const ResultFile& file) { return file.has_sweep || !file.audit.empty() || file.others > 0; });
  if (has_others) report.notes.push_back(fmt::format("{}: only the results of bench are compared", name));
  side.machines = machines_of(runs_of(files));
  for (const Machine& machine : side.machines) {
    std::map<Timing::Kernel, std::size_t> repeats;
    for (const Timing* timing : machine.timings) {
      side.lines.push_back({timing, &machine, repeats[timing->kernel()]++});
      side.by_kernel[timing->kernel()].push_back(side.lines.back());
    }
    for (const auto& run : machine.runs) {
      side.is_unfinished |= !run->gap.empty();
      if (!run->gap.empty()) report.notes.push_back(fmt::format("{}: {}", name, run->gap));
    }
  }
  return side;
}

// The cells from "old (ms)" to "change". Noise is both spreads together, and at least 3%.
Row change_cells(const Timing* old, const Timing* now, bool& alarming) {
  const auto time = [](const Timing* timing) {
    return timing != nullptr && timing->seconds ? figure_cell(timing->seconds->value * 1e3) : Cell();
  };
  Row cells = {time(old), time(now), "", "", ""};
  alarming |= now == nullptr || now->failed();
  if (old == nullptr || now == nullptr) {
    cells[4] = now == nullptr ? "gone" : now->failed() ? "new, " + now->verdict : "new";
  } else if (old->seconds && now->seconds) {
    const double speedup = old->seconds->value / now->seconds->value;
    const double noise = std::max(old->spread + now->spread, 0.03);
    cells[2] = figure_cell(speedup);
    cells[3] = fmt::format("{:.1f}", noise * 100);
    cells[4] = speedup > 1 + noise ? "FASTER" : 1 / speedup > 1 + noise ? "SLOWER" : "within noise";
    alarming |= cells[4].text == "SLOWER" && !now->baseline;
  } else {
    cells[4] = old->verdict != now->verdict ? fmt::format("WAS {}, NOW {}", old->verdict, now->verdict)
               : now->failed()              ? "still " + now->verdict
                                            : "not measured";
    alarming |= old->seconds.has_value();
  }
  return cells;
}

Table comparison_of(const Side& before, const Side& after, Report& report) {
  Table table{.title = "comparison",
              .columns = {{"layer"},
                          {"workload"},
                          {"shape"},
                          {"variant"},
                          {"target"},
                          {"threads", true},
                          {"old (ms)", true},
                          {"new (ms)", true},
                          {"speed-up", true},
                          {"noise (%)", true},
                          {"change"},
                          {"differs"},
                          {"machine"}},
              .kind = "comparison",
              .caption = "If a library's baseline moved too, then so did the machine.",
              .key_columns = 6};
  const bool several = before.machines.size() > 1 || after.machines.size() > 1;
  std::set<const Timing*> shown;
  const auto add_row = [&](const std::optional<Side::Line>& old, const std::optional<Side::Line>& now) {
    const Timing& timing = *(now ? now : old)->timing;
    const Problem& problem = timing.problem;
    Row& row = table.rows.emplace_back(Row{problem.layer, problem.workload, problem.shape, timing.variant,
                                           problem.target, std::to_string(timing.threads)});
    for (Cell& cell : change_cells(old ? old->timing : nullptr, now ? now->timing : nullptr, report.alarming))
      row.push_back(std::move(cell));
    std::vector<std::string> keys;
    for (const auto& [key, change] : old&& now ? differences(*old->machine, *now->machine) : Facts()) {
      add_new(table.notes, {fmt::format("The runs differ in their {}, which {}.", key, change)});
      keys.push_back(key);
    }
    if (old && now && !old->timing->digest.empty() && !timing.digest.empty() &&
        old->timing->digest != timing.digest) {
      add_new(table.notes,
              {fmt::format("The runs differ in the program of {} at {}.", problem.workload, problem.shape)});
      keys.emplace_back("program");
    }
    row.emplace_back(fmt::format("{}", fmt::join(keys, ", ")));
    row.emplace_back(several ? (now ? now : old)->machine->label : "");
    if (old) shown.insert(old->timing);
  };
  for (const Side::Line& line : after.lines) add_row(before.match(line), line);
  for (const Side::Line& line : before.lines) {
    if (shown.contains(line.timing)) continue;
    // Its kernel may be there still, but only on a machine that has an old line of its own.
    const auto now = after.match(line);
    add_row(line, now && before.match(*now)->machine == line.machine ? now : std::nullopt);
  }
  return table;
}

}  // namespace

Report compare_runs(const std::filesystem::path& old_run, const std::filesystem::path& new_run,
                    const Options& options) {
  if (!options.labels.empty() && options.labels.size() != 2)
    throw InputError("--compare takes two labels, or none");
  const std::vector<std::string> labels =
      options.labels.empty() ? std::vector<std::string>(2) : options.labels;
  Report report;
  const Side before = side_under(old_run, "old", labels[0], report);
  // An old run that was cut short is no fault of the new one's.
  report.alarming = false;
  const Side after = side_under(new_run, "new", labels[1], report);
  report.alarming |= after.is_unfinished;
  std::vector<std::pair<std::string, const Machine*>> headings;
  std::vector<std::string> titles;
  for (const auto& [side, path, name] :
       {std::tuple(&before, old_run, "old"), std::tuple(&after, new_run, "new")}) {
    if (side->lines.empty()) throw InputError(fmt::format("{} holds no results of bench", path.string()));
    for (const Machine& machine : side->machines) {
      headings.emplace_back(side->machines.size() > 1 ? fmt::format("{}, {}", name, machine.label) : name,
                            &machine);
      titles.push_back(fmt::format("{}: {}", name, machine.label));
    }
  }
  Table& table = report.tables.emplace_back(comparison_of(before, after, report));
  if (!table.notes.empty() || !options.labels.empty())
    table.title += fmt::format(" ({})", fmt::join(titles, "; "));
  table.label = "comparison";
  std::map<std::string, std::size_t> changes;
  const auto column = std::ranges::find(table.columns, "change", &Column::name) - table.columns.begin();
  for (const Row& row : table.rows) ++changes[row[column].text];
  std::vector<std::string> parts;
  for (const auto& [change, count] : changes) parts.push_back(fmt::format("{} {}", count, change));
  report.summary.push_back(fmt::format("{}: {}.", counted(table.rows.size(), "kernel"), listed(parts)));
  describe_machines(
      headings,
      options.format == Format::Html || options.format == Format::Json || options.format == Format::Markdown,
      report);
  return report;
}

}  // namespace tirproof::detail::report
