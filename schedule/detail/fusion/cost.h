// Estimates of what a plan costs, at a nominal value of the symbolic sizes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "schedule/detail/fusion/plan.h"

namespace tirproof::detail::graph {

/// It follows later changes to the plan's tile sizes and roles.
class Cost {
public:
  Cost(const Plan& plan, std::int64_t nominal_size);

  double extent(std::size_t dimension) const { return dimension_extents_[dimension]; }
  double tile_count(std::size_t dimension) const;
  /// The elements of one tile.
  double lanes(const AxisList& axes) const;
  /// Of all the tile buffers together.
  double bytes() const;

  /// Executed stores.
  double work(const TileValue& value) const;
  double work() const;
  double unfused_work(const Stage& stage) const;
  double unfused_work() const;

private:
  double estimate(const Expr& extent) const;
  double work(const AxisList& axes, const AxisList& reduce_axes) const;

  const Plan& plan_;
  std::int64_t nominal_size_;
  std::vector<double> axis_extents_;
  std::vector<double> dimension_extents_;
  /// For a dimension that is reduced, the value that does it.
  std::vector<const TileValue*> owners_;
};

}  // namespace tirproof::detail::graph
