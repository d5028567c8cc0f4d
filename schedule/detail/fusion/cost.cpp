#include "schedule/detail/fusion/cost.h"

#include <algorithm>
#include <cmath>

namespace tirproof::detail::graph {

Cost::Cost(const Plan& plan, std::int64_t nominal_size)
    : plan_(plan),
      nominal_size_(nominal_size),
      dimension_extents_(plan.dimensions.size(), 1),
      owners_(plan.dimensions.size()) {
  for (const KernelAxis& axis : plan.axes) {
    axis_extents_.push_back(estimate(axis.extent));
    dimension_extents_[axis.dimension] = std::max(dimension_extents_[axis.dimension], axis_extents_.back());
  }
  for (const TileValue& value : plan.values) {
    for (const std::size_t axis : value.reduce_axes) owners_[plan.axes[axis].dimension] = &value;
  }
}

double Cost::estimate(const Expr& extent) const {
  switch (extent.op()) {
  case Op::Int: return static_cast<double>(extent.int_value());
  case Op::Add: return estimate(extent.arg(0)) + estimate(extent.arg(1));
  case Op::Mul: return estimate(extent.arg(0)) * estimate(extent.arg(1));
  case Op::FloorDiv: return std::ceil(estimate(extent.arg(0)) / std::max(estimate(extent.arg(1)), 1.0));
  default: return static_cast<double>(nominal_size_);
  }
}

double Cost::tile_count(std::size_t dimension) const {
  return std::ceil(extent(dimension) / static_cast<double>(plan_.dimensions[dimension].tile));
}

double Cost::lanes(const AxisList& axes) const {
  double count = 1;
  for (const std::size_t axis : axes) count *= static_cast<double>(plan_.dimension_of(axis).tile);
  return count;
}

double Cost::bytes() const {
  double total = 0;
  for (const TileValue& value : plan_.values) {
    double elements = lanes(value.axes);
    if (value.partial_axis) elements *= 1 + lanes({*value.partial_axis});
    for (const Var& symbol : value.symbols) total += elements * tirproof::bytes(symbol.type());
  }
  return total;
}

// Every element is computed once for each iteration of the loops around it that it does not depend on.
double Cost::work(const AxisList& axes, const AxisList& reduce_axes) const {
  double total = 1;
  for (const AxisList* list : {&axes, &reduce_axes}) {
    for (const std::size_t axis : *list) total *= axis_extents_[axis];
  }
  const auto repeat = [&](std::size_t dimension) {
    if (!plan_.depends_on(axes, dimension)) total *= tile_count(dimension);
  };
  auto loop = plan_.innermost_loop(axes);
  while (loop && *loop >= plan_.result_rank) {
    const TileValue& owner = *owners_[*loop];
    for (const std::size_t axis : owner.reduce_axes) repeat(plan_.axes[axis].dimension);
    loop = plan_.innermost_loop(owner.axes);
  }
  for (std::size_t d = 0; d < plan_.result_rank; ++d) {
    if (plan_.dimensions[d].role == Dimension::Role::Grid || (loop && d <= *loop)) repeat(d);
  }
  return total;
}

double Cost::work(const TileValue& value) const { return work(value.axes, value.reduce_axes); }

double Cost::work() const {
  double total = 0;
  for (const TileValue& value : plan_.values) total += work(value);
  for (const ResultTile& result : plan_.results) {
    double elements = 1;
    for (const std::size_t axis : result.axes) elements *= axis_extents_[axis];
    total += elements;
  }
  return total;
}

double Cost::unfused_work(const Stage& stage) const {
  double total = 1;
  for (const auto* extents : {&stage.outputs[0]->shape, &stage.reduce_extents}) {
    for (const Expr& extent : *extents) total *= estimate(extent);
  }
  return total;
}

double Cost::unfused_work() const {
  double total = 0;
  for (const Stage* stage : plan_.stages) total += unfused_work(*stage);
  return total;
}

}  // namespace tirproof::detail::graph
