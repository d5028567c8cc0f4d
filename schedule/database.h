// MetaSchedule's tuning databases, as TVM 0.20 and later versions write them.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "schedule/schedule.h"
#include "support/error.h"

namespace tirproof {

struct TuningRecord {
  /// Its line in database_tuning_record.json.
  SourcePos pos;
  /// The line of its workload in database_workload.json, counted from 0.
  std::size_t workload = 0;
  /// The workload, as it was before tuning.
  Module module;
  /// For `apply_json`.
  std::string trace;
  std::vector<double> run_seconds;
  /// "llvm", "cuda"...; empty if it is not recorded.
  std::string target;

  /// Throws an InputError at the record's line.
  Schedule replay() const;
};

/// Each record is read on request, so that a corrupt one spoils no other.
class Database {
public:
  /// True for a work directory: one that has database_tuning_record.json.
  static bool is_at(const std::filesystem::path& directory);
  /// Throws InputError only for a file that cannot be read.
  explicit Database(const std::filesystem::path& directory);
  Database(const Source& workloads, Source records);

  /// The lines that hold records, counted from 1.
  const std::vector<int>& lines() const { return lines_; }
  /// Throws an InputError at the line of the record, or of its workload.
  TuningRecord record(int line) const;

private:
  Source records_;
  std::vector<int> lines_;
  std::vector<std::variant<Module, InputError>> workloads_;
};

}  // namespace tirproof
