// What the commands that fuse a graph share.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "harness/cli/flags.h"
#include "schedule/fuse_graph.h"

namespace tirproof::detail::cli {

/// --tile-size, --reduction-tile-size and --allow-split.
class FuseFlags {
public:
  std::vector<Argument> arguments();
  bool any_given() const;
  /// An exact proof needs each reduction's terms kept in order. Throws InputError.
  FuseOptions options(bool exact) const;

private:
  std::vector<std::int64_t> tile_sizes_;
  std::vector<std::int64_t> reduction_tile_sizes_;
  bool allow_split_ = false;
};

/// Says on standard error why there are several kernels, if there are.
void print_splits(const FusedGraph& fused);

}  // namespace tirproof::detail::cli
