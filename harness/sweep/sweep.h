// Property testing of schedules and of tensor graphs: random cases go to independent oracles, and one on
// which they disagree is shrunk and saved. Both functions fork, so the caller must not have started a thread.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "harness/scheduler/python_scheduler.h"
#include "harness/sweep/summary.h"
#include "harness/targets/targets.h"

namespace tirproof::detail::sweep {

/// How each case is run.
struct CaseOptions {
  /// It decides the inputs too.
  std::uint64_t seed = 0;
  const Target* target = &target_named("cpu");
  /// Real TVM applies the schedules.
  bool by_tvm = false;
  /// An unknown verdict is a finding too.
  bool fail_on_unknown = false;
  /// For graphs: `tileiras` must accept the bytecode, and on a device its kernel must be right.
  bool assemble = false;
  /// A case that takes longer is a hang.
  std::chrono::milliseconds timeout = std::chrono::minutes(1);
  /// If not empty, TVM lowers each proved program for this target, and the verdict is that on its last form.
  std::string tvm_build;
  /// The verdict on a proved program that the target takes is that on the target's lowered form of it.
  bool proves_lowered = false;
  /// If set, it makes the schedules.
  std::shared_ptr<PythonScheduler> scheduler;
};

struct SweepOptions {
  /// Random graphs, in place of random schedules of workloads.
  bool graphs = false;
  /// Names, folders or files; none for every workload that has an Eigen reference.
  std::vector<std::string> workloads;
  std::string function;
  /// The values that sizes may take: such as "K=16..256:16" for those that have a K, and "8x1..64x8" for all.
  std::vector<std::string> sizes;
  std::string shape;
  CaseOptions cases;

  /// Gets STEM.jsonl, STEM.json, STEM.xml and findings/, where STEM is the shard's.
  std::filesystem::path out;
  /// Over all shards.
  std::int64_t count = 1000;
  Shard shard;
  int jobs = 1;
  /// Stop after this many findings; 0 for never.
  std::int64_t max_findings = 0;
  /// Of the findings with one property and one signature, only so many are shrunk and saved.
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

/// Whether a sweep takes it as its target. Every sweep of graphs runs the Tile targets by itself.
inline bool can_sweep(const Target& target) { return target.fusing != check::Fusing::All; }

/// Throws InputError or Unsupported for what cannot be swept here, and if `out` holds another sweep's
/// results.
SweepResult run_sweep(const SweepOptions& options);

struct ReplayOptions {
  std::chrono::milliseconds timeout = std::chrono::minutes(1);
  /// Each that is set takes the place of what was saved. A saved case by itself runs none of the user's code.
  std::shared_ptr<PythonScheduler> scheduler;
  std::string workload;
  std::string shape;
  int jobs = 1;
};

struct Replay {
  std::filesystem::path path;
  CaseResult result;
  std::string saved_as;
  /// What the user should know of how it was run.
  std::string note;
};

/// Runs saved cases again, and reports them in order. A path is a case's folder, a file in it, or a sweep's
/// folder, for all its findings. Throws InputError.
void replay(const std::vector<std::string>& paths, const ReplayOptions& options,
            const std::function<void(const Replay&)>& on_replay);

/// Answers the Python package's strategies and judge, a line of JSON for each line, until `input` ends.
void serve_python(std::istream& input, std::ostream& output);

}  // namespace tirproof::detail::sweep
