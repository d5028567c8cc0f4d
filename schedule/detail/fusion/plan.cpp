#include "schedule/detail/fusion/plan.h"

#include <algorithm>

namespace tirproof::detail::graph {

bool Plan::depends_on(const AxisList& list, std::size_t dimension) const {
  return std::ranges::any_of(list, [&](std::size_t axis) { return axes[axis].dimension == dimension; });
}

std::optional<std::size_t> Plan::innermost_loop(const AxisList& list) const {
  std::optional<std::size_t> innermost;
  for (const std::size_t axis : list) {
    if (dimension_of(axis).role == Dimension::Role::Grid) continue;
    innermost = std::max(innermost.value_or(0), axes[axis].dimension);
  }
  return innermost;
}

Expr Plan::tile_count(std::size_t dimension) const {
  const Expr tile = make_int(dimensions[dimension].tile, index_type);
  Expr count;
  for (const Expr& extent : dimensions[dimension].extents) {
    count = count ? maximum(count, ceildiv(extent, tile)) : ceildiv(extent, tile);
  }
  return count;
}

}  // namespace tirproof::detail::graph
