// Workloads at random shapes, with random schedules or with those of a user's scheduler.
#pragma once

#include <memory>

#include "harness/sweep/detail/runner.h"

namespace tirproof::detail::sweep {

/// Throws InputError or Unsupported for a program that cannot be swept, or if TVM or a device is missing.
std::unique_ptr<Suite> schedule_suite(const SweepOptions& options);

/// `file` is a case.json.
Replay replay_schedule(const std::filesystem::path& file, const ReplayOptions& options);

}  // namespace tirproof::detail::sweep
