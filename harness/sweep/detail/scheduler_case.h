// One case of a user's scheduler: its results are judged, and a wrong one is blamed on a step.
#pragma once

#include "harness/sweep/detail/case_runner.h"

namespace tirproof::detail::sweep {

/// With `shrink_trace`, a wrong result loses the calls that its fault does not need.
CaseReport run_scheduler(CaseRunner& runner, const SizedProgram& sized, std::uint64_t seed,
                         bool shrink_trace);

}  // namespace tirproof::detail::sweep
