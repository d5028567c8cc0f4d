#include "harness/cli/fusion.h"

#include <fmt/format.h>

namespace tirproof::detail::cli {

std::vector<Argument> FuseFlags::arguments() {
  return {{"--tile-size", &tile_sizes_, "For a graph: a power of two, once for each non-reduction dimension"},
          {"--reduction-tile-size", &reduction_tile_sizes_,
           "For a graph: a power of two, shared among the dimensions of each reduction"},
          {"--allow-split", &allow_split_, "For a graph: make several kernels where one is not possible"}};
}

bool FuseFlags::any_given() const {
  return !tile_sizes_.empty() || !reduction_tile_sizes_.empty() || allow_split_;
}

FuseOptions FuseFlags::options(bool exact) const {
  if (reduction_tile_sizes_.size() > 1)
    throw InputError("--reduction-tile-size is given once; the reduced dimensions share it");
  FuseOptions options{.tile_sizes = tile_sizes_, .allow_split = allow_split_, .keep_order = exact};
  if (!reduction_tile_sizes_.empty()) options.reduction_tile_size = reduction_tile_sizes_[0];
  return options;
}

void print_splits(const FusedGraph& fused) {
  for (const std::string& why : fused.splits) fmt::print(stderr, "note: one more kernel, since {}\n", why);
}

}  // namespace tirproof::detail::cli
