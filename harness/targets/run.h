// One run of a kernel on any target, with what must be settled before machine code runs.
#pragma once

#include "harness/targets/targets.h"

namespace tirproof::detail {

/// Checks the preconditions, seeks a fault for these sizes, then compiles and runs in place. `reload` gives
/// the arguments as they were, should a bad index need explaining. If native code touches a bad address, the
/// process ends with status 1.
std::optional<RunFailure> run_kernel(const Target& target, const check::Kernel& kernel, Arguments& arguments,
                                     CompileOptions options, const std::function<Arguments()>& reload);

}  // namespace tirproof::detail
