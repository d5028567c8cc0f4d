// Tile sizes, and which loops make up the grid.
#pragma once

#include <cstdint>
#include <vector>

#include "schedule/detail/fusion/plan.h"
#include "schedule/fuse_graph.h"

namespace tirproof::detail::graph {

struct Request {
  FuseOptions options;
  /// The graph's `tile_size`, and where it stands.
  std::vector<std::int64_t> attribute;
  SourcePos pos;
};

/// Throws InputError for a bad request, and Unfusable if the kernel would repeat too much work.
void choose_tiling(Plan& plan, const Request& request);

}  // namespace tirproof::detail::graph
