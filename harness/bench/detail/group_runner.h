// One group on the CPU: each kernel and baseline is run and checked, and those that are right are timed.
#pragma once

#include <vector>

#include "harness/bench/detail/libraries.h"
#include "harness/bench/detail/own_baselines.h"
#include "harness/bench/group.h"

namespace tirproof::detail::bench {

void time_group(Session& session, const BenchGroup& group, const std::vector<ProvedVariant>& variants,
                const std::vector<LoadedLibrary>& libraries, OwnBaselines& own);

}  // namespace tirproof::detail::bench
