// What must be settled before a function is compiled for arguments that are not known yet.
#pragma once

#include "harness/check/proof.h"
#include "verify/check.h"

namespace tirproof::detail::check {

/// Whether an element of some buffer can have a say in an index, an extent or a guard.
bool has_data_dependent_control(const Function& function);

/// `check_safety`, of the function with its external calls described, for at most a few seconds. If `proved`,
/// it is the result of a proof that examined it, so that only its bounds are in question.
SafetyResult safety_of(const Function& function, const ProofOptions& options, bool proved);

/// Whether a fault that was found rules out compiling. A kernel stops by itself at an index that is out of
/// bounds for some arguments only, but it cannot see a race or an unwritten read.
bool forbids_compiling(const Fault& fault, const Function& function);

}  // namespace tirproof::detail::check
