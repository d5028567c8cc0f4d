// One function's way through a schedule.
#pragma once

#include <cstddef>
#include <vector>

#include "harness/check/proof.h"

namespace tirproof::detail::check {

/// `options`, and the parameter layout and the intrinsic of one more step.
void extend_options(ProofOptions& options, const Function& original, const Step& step);

BrokenStep describe_step(const Step& step, int number);

/// Proves the function's last state against its first. If that fails it names the step to blame.
FunctionProof prove_history(Prover& prover, const Schedule& schedule, const Function& function,
                            const ProofOptions& options);

}  // namespace tirproof::detail::check
