// Stores to tile buffers: plain ones, reductions and matrix products.
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "backends/tile/detail/arithmetic.h"
#include "backends/tile/detail/op_emitter.h"
#include "support/error.h"

namespace tirproof::detail::tile {
namespace {

// The factors of a product in a type that `mmaf` or `mmai` takes for a sum of the product's type.
std::optional<std::pair<Expr, Expr>> matrix_factors(const Expr& term) {
  if (term.op() != Op::Mul) return std::nullopt;
  const auto narrow = [](const Expr& factor) { return factor.op() == Op::Cast ? factor.arg(0) : factor; };
  const Expr a = narrow(term.arg(0));
  const Expr b = narrow(term.arg(1));
  const bool halves =
      term.type() == Type::Float32 && a.type() == b.type() && is_float(a.type()) && bits(a.type()) == 16;
  const bool bytes = term.type() == Type::Int32 && bits(a.type()) == 8 && bits(b.type()) == 8;
  if (halves || bytes) return std::pair(a, b);
  if (term.type() == Type::Float32 || term.type() == Type::Float64)
    return std::pair(term.arg(0), term.arg(1));
  return std::nullopt;
}

// The assembler uses tensor cores only if each of its four warps gets 16x8 results. A product that is a
// little smaller is still faster on them, with its rows repeated.
std::int64_t copies_for_tensor_cores(Type factor, const Shape& result) {
  constexpr std::int64_t kRows = 16;
  constexpr std::int64_t kColumns = 8;
  constexpr std::int64_t kWarps = 4;
  if (bits(factor) > 16 || result.size() != 2 || result[1] < kColumns) return 1;
  const std::int64_t copies =
      std::max(kRows / result[0], kWarps * kRows * kColumns / (result[0] * result[1]));
  return copies > 1 && copies <= kWarps ? copies : 1;
}

// The operands are the two factors and the sum so far.
Tile multiply_matrices(Builder& builder, Type left, Type right, Tiles operands) {
  const Shape shape = operands[2].shape;
  if (const std::int64_t copies = copies_for_tensor_cores(left, shape); copies > 1) {
    for (Tile* tile : {&operands.front(), &operands.back()}) {
      const std::int64_t columns = tile->shape[1];
      const Tile stacked =
          builder.broadcast(builder.reshape(*tile, {1, shape[0], columns}), {copies, shape[0], columns});
      *tile = builder.reshape(stacked, {copies * shape[0], columns});
    }
  }
  const TypeId sum = operands[2].element;
  return builder.corner(is_float(left)
                            ? builder.apply(Opcode::MmaF, sum, operands)
                            : builder.apply(Opcode::MmaI, sum, operands, {sign_of(left), sign_of(right)}),
                        shape);
}

}  // namespace

void OpEmitter::emit(const graph::TileOp& op) {
  if (has_load(op.mask)) throw Unsupported("the mask of a tile op cannot come from data");
  conditions_ = conjuncts(op.mask);
  for (const Let& let : op.code.lets) lets_[let.var] = evaluate(let.value);
  for (const Store& store : op.code.stores) {
    scope_.tiles.contains(store.buffer.get()) ? store_tile(store) : store_global(store);
    known_.back().clear();
  }
}

OpEmitter::LaneTile OpEmitter::masked(const LaneTile& value, const std::vector<Expr>& conditions,
                                      const Expr& otherwise) {
  if (conditions.empty()) return value;
  const LaneTile mask = evaluate(conjunction(conditions));
  const LaneTile rest = evaluate(otherwise);
  const Lanes lanes = joined(joined(value.lanes, mask.lanes), rest.lanes);
  return {builder_.apply(Opcode::Select, value.tile.element,
                         {arrange(mask, lanes), arrange(value, lanes), arrange(rest, lanes)}),
          lanes};
}

std::optional<Tile> OpEmitter::multiply(const graph::Combination& sum, const Lanes& kept,
                                        const Lanes& reduced, const std::vector<Expr>& conditions) {
  const auto factors = matrix_factors(sum.right);
  if (!factors || sum.combiner != graph::Combiner::Add) return std::nullopt;
  const auto& [left, right] = *factors;
  const Lanes left_lanes = lanes_of(left);
  const Lanes right_lanes = lanes_of(right);
  Lanes batch;
  Lanes rows;
  Lanes columns;
  for (const std::size_t lane : kept)
    (!meet(left_lanes, {lane}) ? columns : meet(right_lanes, {lane}) ? batch : rows).push_back(lane);
  // Both factors are zeroed under the mask, so it must not depend on a row or a column.
  if (rows.empty() || columns.empty() || meet(lanes_of(conjunction(conditions)), joined(rows, columns)))
    return std::nullopt;
  if (std::ranges::any_of(columns, [&](std::size_t lane) { return !meet(right_lanes, {lane}); }))
    return std::nullopt;

  const auto count = [&](const Lanes& lanes) {
    const Shape shape = shape_of(lanes);
    return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
  };
  const auto in_turn = [&](const Lanes& first, const Lanes& second) {
    Lanes order = batch;
    for (const Lanes* part : {&first, &second}) order.insert(order.end(), part->begin(), part->end());
    return order;
  };
  const auto matrix = [&](const LaneTile& value, const Lanes& first, const Lanes& second) {
    Shape shape{count(first), count(second)};
    if (count(batch) > 1) shape.insert(shape.begin(), count(batch));
    return builder_.reshape(arrange(value, in_turn(first, second)), std::move(shape));
  };
  const Tiles operands{
      matrix(masked(evaluate(left), conditions, make_int(0, left.type())), rows, reduced),
      matrix(masked(evaluate(right), conditions, make_int(0, right.type())), reduced, columns),
      matrix(evaluate(sum.left), rows, columns)};
  const Tile product = multiply_matrices(builder_, left.type(), right.type(), operands);
  const Lanes order = in_turn(rows, columns);
  return arrange({builder_.reshape(product, shape_of(order)), order}, kept);
}

Tile OpEmitter::accumulate(const graph::Combination& sum, const Lanes& kept, const Lanes& reduced,
                           const std::vector<Expr>& conditions) {
  if (const auto product = multiply(sum, kept, reduced, conditions)) return *product;
  const Type type = sum.left.type();
  const Expr identity = graph::identity_of(sum.combiner, type);
  LaneTile terms = masked(evaluate(sum.right), conditions, identity);
  Lanes lanes = joined(terms.lanes, reduced);
  Tile tile = arrange(terms, lanes);
  for (std::size_t d = lanes.size(); d-- > 0;) {
    if (!meet(reduced, {lanes[d]})) continue;
    tile = builder_.reduce(tile, d, identity, [&](const Tiles& pair) {
      return Tiles{apply_combiner(builder_, sum.combiner, type, pair[0], pair[1])};
    });
    lanes.erase(lanes.begin() + static_cast<std::ptrdiff_t>(d));
  }
  const Tile before = arrange(evaluate(sum.left), kept);
  return apply_combiner(builder_, sum.combiner, type, before, arrange({tile, lanes}, kept));
}

void OpEmitter::store_tile(const Store& store) {
  HeldTile& held = scope_.tiles.at(store.buffer.get());
  const Lanes kept = tile_lanes(store.buffer, store.indices);
  Lanes reduced;
  for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
    if (!meet(kept, {lane}) && !lanes_[lane]->extent.is_int(1)) reduced.push_back(lane);
  }
  std::vector<Expr> on_terms;
  std::vector<Expr> on_cells;
  for (const Expr& condition : conditions_)
    (meet(lanes_of(condition), reduced) ? on_terms : on_cells).push_back(condition);

  const Expr cell = make_load(store.buffer, store.indices);
  const Expr value = cast(store.buffer->type, store.value);
  LaneTile next{.lanes = kept};
  if (reduced.empty()) {
    next.tile = arrange(evaluate(value), kept);
  } else if (const auto sum = graph::as_accumulation(value, cell); sum && lets_.empty()) {
    next.tile = accumulate(*sum, kept, reduced, on_terms);
  } else {
    throw Unsupported(fmt::format("lanes that share an element of {} must add, multiply or compare into it",
                                  store.buffer->name));
  }

  // Outside the mask the old elements stay; but if every store had this mask, there are none.
  Substitution indices;
  for (std::size_t d = 0; d < kept.size(); ++d) indices[store.indices[d]] = held.indices[d];
  const Expr written = substitute(conjunction(on_cells), indices);
  if (!held.value) held.written = written;
  if (!equal(held.written, written)) {
    held.written = {};
    next.tile = arrange(masked(next, on_cells, cell), kept);
  }
  held.value = next.tile;
}

}  // namespace tirproof::detail::tile
