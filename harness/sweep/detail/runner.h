// Runs one shard of a test suite in worker processes, and picks up where an earlier run stopped.
#pragma once

#include "harness/sweep/sweep.h"
#include "support/workers.h"

namespace tirproof::detail::sweep {

/// The properties that the runner itself watches. A failed call on a device is a crash too.
constexpr const char* kCrash = "crash";
constexpr const char* kHang = "hang";

/// Shrinking may take this many of one case's time limits. What it has by then is saved.
constexpr int kTimeoutsToShrink = 10;

/// A numbered sequence of cases: case `index` is the same in every process.
class Suite {
public:
  virtual ~Suite() = default;

  virtual Settings settings() const = 0;
  /// The files that it read, which no output may replace.
  virtual std::vector<std::filesystem::path> inputs() const { return {}; }
  /// What a summary lists even if no case applied it.
  virtual std::vector<std::string> primitives() const = 0;
  /// What can be said of a case without the risk of running it: its workload and shape.
  virtual CaseResult describe(std::int64_t index) const = 0;

  // These two are called in worker processes only, so they may crash, hang and start threads. They let a
  // DeviceError escape, which ends the worker: after a kernel's fault CUDA is lost to the whole process.

  virtual CaseResult run(std::int64_t index) = 0;
  /// Shrinks the case and writes its folder. With `isolate` each candidate runs in a process of its own, and
  /// this one runs nothing that may crash or that uses a device.
  virtual SavedCase save(std::int64_t index, const Finding& finding, const std::filesystem::path& folder,
                         bool isolate) = 0;
};

SweepResult run_suite(Suite& suite, const SweepOptions& options);

// The callers of these must have started no thread, and opened no device.

WorkResult run_in_child(const std::function<std::string()>& work, std::chrono::milliseconds timeout);
/// Runs a case in a child, whose crash or hang is then a finding.
CaseResult run_isolated(const std::function<CaseResult()>& run, std::chrono::milliseconds timeout);
/// Throws an InputError that says what this machine lacks for the target. A child looks.
void require_device(const Target& target);

}  // namespace tirproof::detail::sweep
