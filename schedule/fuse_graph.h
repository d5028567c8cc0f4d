// From one block an op to one tiled kernel. Like every schedule, the result is trusted only once it is
// proved.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/core/function.h"

namespace tirproof {

struct FuseOptions {
  /// Powers of two, one for each non-reduction dimension of the result. If empty, the graph's `tile_size`
  /// attribute decides, or else a heuristic.
  std::vector<std::int64_t> tile_sizes;
  /// A power of two, shared among the dimensions of each reduction.
  std::optional<std::int64_t> reduction_tile_size;
  /// Where one kernel will not do, make several instead of throwing Unsupported.
  bool allow_split = false;
  /// Add up each reduction's terms in their order, instead of keeping a partial result for each lane.
  bool keep_order = false;
};

struct FusedGraph {
  Function function;
  /// Of the last kernel, in the form that `FuseOptions::tile_sizes` takes.
  std::vector<std::int64_t> tile_sizes;
  /// What each of those sizes divides into tiles.
  std::vector<Expr> tiled_extents;
  /// Why each kernel but the last is apart.
  std::vector<std::string> splits;
};

/// `graph` is as `read_graphs` gives it: a sequence of loop nests, each round one block that writes all of
/// its buffers. Throws InputError for bad options, and Unsupported, at the op, where it cannot make one
/// kernel.
FusedGraph fuse_graph(const Function& graph, const FuseOptions& options = {});

/// Whether the function was read from a graph, and is not yet fused.
bool is_unfused_graph(const Function& function);

}  // namespace tirproof
