#include "harness/cli/keep_proved.h"

#include <fmt/format.h>

#include "ir/core/detail/files.h"

namespace tirproof::detail::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRecords = "database_tuning_record.json";
constexpr const char* kWorkloads = "database_workload.json";
constexpr const char* kReplayScript =
#include "replay_records.py.inc"
    ;

void replay_in_tvm(const fs::path& database, const fs::path& results) {
  const std::string name = python_for_tvm();
  const auto python = find_program(name);
  const ProcessResult result = python ? run_process({*python, "-c", kReplayScript, database, results})
                                      : ProcessResult{1, fmt::format("there is no program `{}`", name)};
  if (result.status == 0) return;
  throw InputError(
      fmt::format("--keep-proved needs a Python with TVM; install apache-tvm, or set TIRPROOF_PYTHON\n{}",
                  result.output));
}

}  // namespace

KeepProved::KeepProved(const fs::path& root, const fs::path& destination, std::vector<check::Case>& cases) {
  for (check::Case& item : cases) {
    if (!item.database) continue;
    const auto [entry, is_new] = databases_.try_emplace(item.folder);
    Kept& kept = entry->second;
    if (is_new) {
      kept.destination = (destination / fs::relative(item.folder, root)).lexically_normal();
      kept.replays = scratch_.path() / std::to_string(databases_.size());
      if (fs::exists(kept.destination / kRecords) || fs::exists(kept.destination / kWorkloads))
        throw InputError(
            fmt::format("{} already holds a database, which would be lost", kept.destination.string()));
      replay_in_tvm(item.folder, kept.replays);
    }
    item.replayed_by_tvm = kept.replays / std::to_string(item.line);
  }
  if (databases_.empty())
    throw InputError(
        fmt::format("--keep-proved needs a MetaSchedule database, and {} has none", root.string()));
}

void KeepProved::keep(const check::Case& item) {
  if (item.database) databases_.at(item.folder).lines.push_back(item.line);
}

std::size_t KeepProved::write() const {
  std::size_t count = 0;
  for (const auto& [folder, kept] : databases_) {
    const Source records = source_from_file(folder / kRecords);
    std::string text;
    for (const int line : kept.lines) text += fmt::format("{}\n", records->line(line));
    // Records name their workloads by position, so all of those stay.
    write_file(kept.destination / kWorkloads, source_from_file(folder / kWorkloads)->text());
    write_file(kept.destination / kRecords, text);
    count += kept.lines.size();
  }
  return count;
}

}  // namespace tirproof::detail::cli
