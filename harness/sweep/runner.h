// Runs one shard of a campaign in worker processes, and picks up where an earlier run stopped.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>

#include "harness/sweep/summary.h"
#include "support/workers.h"

namespace tirproof::detail::sweep {

/// Shrinking may take this many of one case's time limits. What it has by then is saved.
constexpr int kTimeoutsToShrink = 10;

struct RunOptions {
  /// Gets STEM.jsonl, STEM.json, STEM.xml and findings/, where STEM is the shard's.
  std::filesystem::path out;
  /// Over all shards.
  std::int64_t count = 1000;
  Shard shard;
  int jobs = 1;
  /// For one case.
  std::chrono::milliseconds timeout = std::chrono::minutes(1);
  /// Stop after this many findings; 0 for never.
  std::int64_t max_findings = 0;
  /// Of the findings with one property and one clue, only so many are shrunk and saved.
  std::int64_t max_alike = 10;
  /// Gets each finding once it is shrunk and saved, those of an earlier run included.
  std::function<void(const FoundCase&)> on_finding = [](const FoundCase&) {};
};

struct SweepResult {
  Summary summary;
  /// The cases that an earlier run had done.
  std::int64_t resumed = 0;
  /// Of this run, by the clock.
  double seconds = 0;
};

/// Calls `work` in a process of its own. The caller must not have started a thread.
WorkResult run_apart(const std::function<std::string()>& work, std::chrono::milliseconds timeout);
/// The result that a worker sent as a line, or else its crash or hang as a finding.
CaseResult result_of(const WorkResult& work);

/// The process must not have started a thread. Throws InputError if `out` holds another sweep's results.
SweepResult run_sweep(Campaign& campaign, const RunOptions& options);

}  // namespace tirproof::detail::sweep
