// Proofs of schedules that are given a step at a time.
#pragma once

#include <mutex>

#include "harness/check/proof.h"

namespace tirproof::detail::check {

/// What `check_every_step` does. Copies of a schedule share one, and may be on different threads.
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

/// `states` are a module after each instruction of another scheduler's trace, which `texts` describe.
Proof prove_states(Prover& prover, const Module& start, const std::vector<Module>& states,
                   const std::vector<std::string>& texts, const ProofOptions& options);

}  // namespace tirproof::detail::check
