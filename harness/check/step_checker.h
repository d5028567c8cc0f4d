// What `check_every_step` does to each step.
#pragma once

#include <mutex>

#include "harness/check/proof.h"

namespace tirproof::detail::check {

/// Copies of a schedule share one, and may be on different threads.
class StepChecker {
public:
  StepChecker(const Schedule& schedule, ProofOptions options);

  /// Throws RefusedStep unless the step is proved before `stop`.
  void check(const Step& step, std::stop_token stop);

private:
  std::mutex mutex_;
  Prover prover_;
  /// It gathers the intrinsics of earlier steps, whose calls later steps meet too.
  ProofOptions options_;
};

}  // namespace tirproof::detail::check
