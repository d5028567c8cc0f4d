// A program's way through the steps of a schedule.
#pragma once

#include <vector>

#include "harness/check/proof.h"

namespace tirproof::detail::check {

/// `options`, and the parameter layout and the intrinsic of one more step.
void extend_options(ProofOptions& options, const Function& original, const Step& step);

/// Proves each function of `result` against what it was before `steps`, and names the step to blame for a
/// failure.
Proof prove_steps(Prover& prover, Subject subject, const Module& result, const std::vector<Step>& steps,
                  const ProofOptions& options);

}  // namespace tirproof::detail::check
