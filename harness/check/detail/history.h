// A program's way through the steps of a schedule.
#pragma once

#include <functional>
#include <vector>

#include "harness/check/proof.h"

namespace tirproof::detail::check {

/// As the text of a step.
std::string text_of(const Instruction& instruction);
/// For each instruction, the step that it made, or null.
std::vector<const Step*> steps_by_instruction(const Schedule& schedule);

/// `step` is one of `steps`.
BrokenStep describe_step(const Step& step, const std::vector<Step>& steps);

/// Gives the steps with the true program after each, or null if those cannot be had.
using StepsInFull = std::function<const std::vector<Step>*()>;

/// Proves each function of `result` against what it was before `steps`, and names the step to blame for a
/// failure. With `in_full`, only the first and the last program in `steps` need be true.
Proof prove_steps(Prover& prover, Subject subject, const Module& result, const std::vector<Step>& steps,
                  const ProofOptions& options, const StepsInFull& in_full = {});

}  // namespace tirproof::detail::check
