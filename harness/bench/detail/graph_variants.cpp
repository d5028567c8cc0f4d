#include "harness/bench/detail/graph_variants.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "ir/core/visit.h"

namespace tirproof::detail::bench {
namespace {

using TileSizes = std::vector<std::int64_t>;

std::int64_t covering(const Expr& extent, const Sizes& sizes) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(evaluate_size(extent, sizes))));
}

// The heuristic's tile, scaled along one dimension at a time and along all of them.
std::vector<TileSizes> tiles_around(const FusedGraph& chosen, const Options& options) {
  const std::size_t rank = chosen.tile_sizes.size();
  std::vector<TileSizes> tiles{chosen.tile_sizes};
  const auto add_scaled = [&](std::size_t first, std::size_t last, double factor) {
    TileSizes tile = chosen.tile_sizes;
    for (std::size_t d = first; d < last; ++d) {
      tile[d] = std::clamp<std::int64_t>(static_cast<std::int64_t>(static_cast<double>(tile[d]) * factor), 1,
                                         covering(chosen.tiled_extents[d], options.sizes));
    }
    if (std::ranges::count(tiles, tile) == 0) tiles.push_back(std::move(tile));
  };
  for (const double factor : {0.5, 2.0}) add_scaled(0, rank, factor);
  for (std::size_t d = 0; d < rank && !options.quick; ++d) {
    for (const double factor : {0.0625, 0.25, 4.0, 16.0}) add_scaled(d, d + 1, factor);
  }
  tiles.erase(tiles.begin());
  return tiles;
}

std::int64_t longest_reduction(const Function& graph, const Sizes& sizes) {
  std::int64_t longest = 0;
  visit(graph.body, [&](const Stmt& stmt) {
    const Block* block = stmt.as<Block>();
    if (!block) return;
    for (const Axis& axis : block->axes) {
      if (axis.kind == AxisKind::Reduce) longest = std::max(longest, covering(axis.domain.extent, sizes));
    }
  });
  return longest;
}

}  // namespace

std::vector<Variant> graph_variants(const Function& graph, const Options& options) {
  const FuseOptions plain{.allow_split = true, .keep_order = options.proof.exact};
  std::vector<Variant> variants{{"unfused"}, {.name = "fused", .fusion = plain}};
  const auto add = [&](std::string name, const FuseOptions& fusion) {
    try {
      fuse_graph(graph, fusion);
    } catch (const InputError&) {
      return;  // a tile past the limit
    }
    variants.push_back({.name = std::move(name), .fusion = fusion});
  };
  for (const TileSizes& tile : tiles_around(fuse_graph(graph, plain), options)) {
    FuseOptions fusion = plain;
    fusion.tile_sizes = tile;
    add(fmt::format("tile-{}", fmt::join(tile, "x")), fusion);
  }
  const std::int64_t longest = std::min<std::int64_t>(longest_reduction(graph, options.sizes), 512);
  for (std::int64_t size = 8; size <= longest; size *= options.quick ? 8 : 2) {
    FuseOptions fusion = plain;
    fusion.reduction_tile_size = size;
    add(fmt::format("reduction-tile-{}", size), fusion);
  }
  return variants;
}

std::string fusion_flags(const FuseOptions& options) {
  std::vector<std::string> flags;
  for (const std::int64_t size : options.tile_sizes) flags.push_back(fmt::format("--tile-size {}", size));
  if (const auto size = options.reduction_tile_size)
    flags.push_back(fmt::format("--reduction-tile-size {}", *size));
  return flags.empty() ? "the default tile sizes" : fmt::format("{}", fmt::join(flags, " "));
}

}  // namespace tirproof::detail::bench
