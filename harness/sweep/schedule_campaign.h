// Random schedules of workloads.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "harness/sweep/detail/saved_case.h"

namespace tirproof::detail::sweep {

struct CampaignOptions {
  /// Names, folders or files; none for every workload that has an Eigen reference.
  std::vector<std::string> workloads;
  std::string function;
  /// Sizes that are not random.
  Sizes sizes;
  Rules rules;
  /// For one case. A proof gets a quarter of it, and is then unknown.
  std::chrono::milliseconds timeout = std::chrono::minutes(1);
};

/// Throws InputError or Unsupported for a program that cannot be swept, or if TVM is wanted and missing.
std::unique_ptr<Campaign> schedule_campaign(const CampaignOptions& options);

/// Hears a saved case in a process of its own, so that a crash or a hang is a finding. The caller must not
/// have started a thread.
CaseResult replay(const CaseRecord& record, std::chrono::milliseconds timeout);

}  // namespace tirproof::detail::sweep
