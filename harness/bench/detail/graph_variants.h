// `bench` on a tensor graph: one kernel at a range of tile sizes.
#pragma once

#include <string>
#include <vector>

#include "harness/bench/group.h"

namespace tirproof::detail::bench {

/// The unfused program, the heuristic's kernel, and kernels with larger and smaller tiles.
std::vector<Variant> graph_variants(const Function& graph, const Options& options);

/// As `fuse` takes them.
std::string fusion_flags(const FuseOptions& options);

}  // namespace tirproof::detail::bench
