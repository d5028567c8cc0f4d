// Expressions over lanes.
#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "backends/tile/detail/arithmetic.h"
#include "backends/tile/detail/op_emitter.h"
#include "support/error.h"

namespace tirproof::detail::tile {
namespace {

/// A Select's arms are loaded under its test too, unless only data is tested, and no data is in an index.
bool guards_its_arms(const Expr& expr) {
  if (expr.op() != Op::Select) return expr.op() == Op::IfThenElse;
  const auto tests_index = [](const Expr& node) {
    return is_comparison(node.op()) && is_integer(node.arg(0).type()) && !has_load(node);
  };
  const auto gathers = [](const Expr& node) {
    return node.op() == Op::Load && std::ranges::any_of(node.args(), has_load);
  };
  return (has_load(expr.arg(1)) || has_load(expr.arg(2))) &&
         (any_node(expr.arg(0), tests_index) || any_node(expr, gathers));
}

}  // namespace

OpEmitter::OpEmitter(Builder& builder, Scope& scope, const std::vector<const For*>& lanes)
    : builder_(builder), scope_(scope), lanes_(lanes), arith_(scope.arith) {
  for (const For* lane : lanes) arith_.bind(lane->var, {lane->min, lane->extent});
}

OpEmitter::Lanes OpEmitter::lanes_of(const Expr& expr) const {
  Lanes found;
  for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
    if (uses(expr, lanes_[lane]->var)) found.push_back(lane);
  }
  for (const auto& [var, value] : lets_) {
    if (uses(expr, var)) found = joined(std::move(found), value.lanes);
  }
  return found;
}

OpEmitter::Lanes OpEmitter::joined(Lanes a, const Lanes& b) {
  a.insert(a.end(), b.begin(), b.end());
  std::ranges::sort(a);
  a.erase(std::unique(a.begin(), a.end()), a.end());
  return a;
}

bool OpEmitter::meet(const Lanes& a, const Lanes& b) { return std::ranges::find_first_of(a, b) != a.end(); }

Shape OpEmitter::shape_of(const Lanes& lanes) const {
  Shape shape;
  for (const std::size_t lane : lanes) shape.push_back(lanes_[lane]->extent.int_value());
  return shape;
}

Tile OpEmitter::arrange(const LaneTile& value, const Lanes& lanes) {
  if (value.lanes == lanes) return value.tile;
  Lanes wide;
  std::ranges::copy_if(value.lanes, std::back_inserter(wide),
                       [&](std::size_t lane) { return !lanes_[lane]->extent.is_int(1); });
  std::vector<std::int64_t> order;
  Shape thin = shape_of(lanes);
  for (std::size_t d = 0; d < lanes.size(); ++d) {
    const auto place = std::ranges::find(wide, lanes[d]);
    place == wide.end() ? void(thin[d] = 1) : order.push_back(place - wide.begin());
  }
  if (order.size() != wide.size()) throw Unsupported("several lanes of a tile op store to one element");
  const Tile ordered = std::ranges::is_sorted(order)
                           ? value.tile
                           : builder_.permute(builder_.reshape(value.tile, shape_of(wide)), order);
  return builder_.broadcast(builder_.reshape(ordered, std::move(thin)), shape_of(lanes));
}

OpEmitter::Lanes OpEmitter::tile_lanes(const Buffer& buffer, const std::vector<Expr>& indices) const {
  Lanes lanes;
  for (std::size_t d = 0; d < indices.size(); ++d) {
    const auto loop = std::ranges::find_if(lanes_, [&](const For* lane) {
      return lane->var.same_as(indices[d]) && lane->extent.as_int() == buffer->shape[d].as_int();
    });
    const auto lane = static_cast<std::size_t>(loop - lanes_.begin());
    if (loop == lanes_.end() || meet(lanes, {lane}))
      throw Unsupported(fmt::format("each index of the tile {} must be a lane of its own", buffer->name));
    lanes.push_back(lane);
  }
  return lanes;
}

OpEmitter::LaneTile OpEmitter::evaluate(const Expr& expr) {
  for (const ExprMap<LaneTile>& level : known_) {
    if (const auto found = level.find(expr); found != level.end()) return found->second;
  }
  LaneTile value = compute(expr);
  known_.back().emplace(expr, value);
  return value;
}

OpEmitter::LaneTile OpEmitter::evaluate_where(const Expr& condition, const Expr& expr) {
  const std::size_t outer = conditions_.size();
  std::ranges::copy(conjuncts(condition), std::back_inserter(conditions_));
  known_.emplace_back();
  LaneTile value = evaluate(expr);
  known_.pop_back();
  conditions_.resize(outer);
  return value;
}

OpEmitter::LaneTile OpEmitter::compute(const Expr& expr) {
  if (expr.op() == Op::Int || expr.op() == Op::Float) return {builder_.constant(expr)};
  if (expr.op() == Op::Var) {
    if (const auto let = lets_.find(expr); let != lets_.end()) return let->second;
    if (const auto outer = scope_.scalars.find(expr); outer != scope_.scalars.end()) return {outer->second};
    const Lanes lane = lanes_of(expr);
    if (lane.empty()) throw Unsupported(fmt::format("no argument gives the value of `{}`", expr.name()));
    return {builder_.iota(expr.type(), shape_of(lane)[0]), lane};
  }
  if (expr.op() == Op::Load) {
    const auto held = scope_.tiles.find(expr.buffer().get());
    if (held == scope_.tiles.end()) return load_global(expr.buffer(), expr.args());
    if (!held->second.value)
      throw Unsupported(fmt::format("{} is read before it is written", expr.buffer()->name));
    return {*held->second.value, tile_lanes(expr.buffer(), expr.args())};
  }
  // Most divisions are of indices, where truncation is the same and cheaper.
  if ((expr.op() == Op::FloorDiv || expr.op() == Op::FloorMod) && is_signed(expr.type()) && !has_load(expr) &&
      arith_.bounds(expr.arg(0)).low >= 0 && arith_.bounds(expr.arg(1)).low >= 1) {
    return evaluate(make_binary(expr.op() == Op::FloorDiv ? Op::Div : Op::Mod, expr.arg(0), expr.arg(1)));
  }
  if (const Expr simpler = expansion_of(expr)) return evaluate(simpler);

  std::vector<LaneTile> values;
  Lanes lanes;
  for (const Expr& arg : expr.args()) {
    const bool guarded = guards_its_arms(expr) && !values.empty();
    values.push_back(guarded
                         ? evaluate_where(values.size() == 1 ? expr.arg(0) : logical_not(expr.arg(0)), arg)
                         : evaluate(arg));
    lanes = joined(std::move(lanes), values.back().lanes);
  }
  Tiles operands;
  for (const LaneTile& value : values) operands.push_back(arrange(value, lanes));
  return {apply_operation(builder_, expr, operands), lanes};
}

}  // namespace tirproof::detail::tile
