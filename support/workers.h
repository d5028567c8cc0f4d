// Work in forked processes, so that a crash or a hang costs one item and not the run.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

namespace tirproof::detail {

struct WorkResult {
  enum class Status : std::uint8_t { Done, Crashed, TimedOut };

  std::size_t index = 0;
  Status status = Status::Done;
  /// What `work` returned, or else what became of it: "killed by signal 11 (Segmentation fault)".
  std::string output;
  /// That which ended a worker that crashed, if any did.
  int signal = 0;
};

struct WorkerOptions {
  int jobs = 1;
  /// For one item; its worker is then killed.
  std::chrono::milliseconds timeout = std::chrono::minutes(2);
};

/// Calls `work(0)`, ... `work(count - 1)` in workers, and `on_result` here, in order of index, until it
/// returns false. An exception from `work` counts as a crash, and ends its worker too. The caller must not
/// have started any thread, and so should make its Prover inside `work`.
void run_in_workers(std::size_t count, const WorkerOptions& options,
                    const std::function<std::string(std::size_t)>& work,
                    const std::function<bool(const WorkResult&)>& on_result);

}  // namespace tirproof::detail
