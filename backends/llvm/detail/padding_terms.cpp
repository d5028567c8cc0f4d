// On a small image, many of a convolution's terms are `0 * w` for a weight w. They cannot simply be dropped,
// since that is NaN if w is infinite. So each iteration of an annotated loop first adds up the weights that
// it will read. If the sum is finite then so is each of them, and it runs a copy that leaves those terms out:
//
//   w is finite  and  sum is not -0   =>   sum + 0 * w = sum
//
// A sum is -0 only if both of its operands are, so one that starts from any other constant never is.
#include <algorithm>
#include <cmath>

#include "backends/llvm/detail/loop_passes.h"
#include "backends/lower/accesses.h"
#include "backends/lower/passes.h"
#include "ir/arith/facts.h"
#include "ir/core/search.h"

namespace tirproof::detail::cpu {
namespace {

/// `sum = sum + if_then_else(inside, input, 0) * weight`, with either product first.
struct PaddedTerm {
  Expr inside;
  Expr weight;
  Store without_padding;
};

/// The side of the sum that is the stored element, if there is one.
std::optional<std::size_t> accumulator_side(const Store& store) {
  for (const std::size_t side : {0, 1}) {
    if (store.value.op() == Op::Add && equal(store.value.arg(side), make_load(store.buffer, store.indices)))
      return side;
  }
  return {};
}

std::optional<PaddedTerm> as_padded_term(const Stmt& stmt) {
  const auto* store = stmt.as<Store>();
  const auto side =
      store != nullptr && is_float(store->buffer->type) ? accumulator_side(*store) : std::nullopt;
  if (!side || store->value.arg(1 - *side).op() != Op::Mul) return {};
  const Expr& product = store->value.arg(1 - *side);
  for (const std::size_t padded : {0, 1}) {
    const Expr& input = product.arg(padded);
    const Expr& weight = product.arg(1 - padded);
    if (input.op() != Op::IfThenElse || input.arg(2).op() != Op::Float || input.arg(2).float_value() != 0 ||
        weight.op() != Op::Load)
      continue;
    std::vector<Expr> factors = product.args();
    std::vector<Expr> terms = store->value.args();
    factors[padded] = input.arg(1);
    terms[1 - *side] = with_args(product, factors);
    return PaddedTerm{input.arg(0), weight, {store->buffer, store->indices, with_args(store->value, terms)}};
  }
  return {};
}

/// Whether `body` allocates the buffer, and only adds to it or sets it to a constant other than -0.
bool is_never_negative_zero(const Stmt& body, const Buffer& sum) {
  const auto allocates = [&](const Stmt& stmt) {
    return stmt.as<Allocate>() && stmt.as<Allocate>()->buffer == sum;
  };
  const auto may_store_it = [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    if (store == nullptr || store->buffer != sum) return false;
    const Expr& value = store->value;
    if (value.type() != sum->type) return true;
    return value.op() == Op::Float ? value.float_value() == 0 && std::signbit(value.float_value())
                                   : !accumulator_side(*store);
  };
  return any_stmt(body, allocates) && !any_stmt(body, may_store_it) &&
         !lower::find_accesses(body, sum).escapes;
}

/// Adds to `total` every element of `weights` that `body` may read. Absent unless those lie in a box of
/// constant size, and `body` leaves them alone.
Stmt add_up_weights(const Stmt& body, const Buffer& weights, const Buffer& total, const Arith& known,
                    int vector_bits) {
  const lower::Accesses accesses = lower::find_accesses(body, weights);
  if (accesses.escapes || weights->rank() == 0 || std::ranges::any_of(accesses.list, &lower::Access::writes))
    return {};
  std::vector<For> loops;
  std::vector<Expr> indices;
  std::vector<Expr> in_bounds;
  for (std::size_t axis = 0; axis < weights->rank(); ++axis) {
    const std::optional<Range> range = lower::touched_range(accesses, axis, 0, known, {});
    const std::int64_t extent = range ? known.bounds(range->extent).high : Interval::kMax;
    if (extent < 1 || extent > INT32_MAX) return {};
    loops.push_back({.var = make_var("weight"), .extent = extent});
    indices.push_back(range->min + loops.back().var);
    in_bounds.insert(in_bounds.end(), {ge(indices.back(), 0), lt(indices.back(), weights->shape[axis])});
  }
  const Var lane = loops.back().var;
  const Buffer sums =
      make_buffer({.name = "weight_sums", .type = weights->type, .shape = {loops.back().extent}});
  const auto in_lanes = [&](Stmt inner, LoopKind kind) {
    return Stmt(For{.var = lane, .extent = loops.back().extent, .kind = kind, .body = std::move(inner)});
  };
  Stmt nest =
      in_lanes(Stmt(If{conjunction(in_bounds),
                       Stmt(Store{sums, {lane}, make_load(sums, {lane}) + make_load(weights, indices)}),
                       {}}),
               LoopKind::Vectorized);
  for (auto loop = loops.rbegin() + 1; loop != loops.rend(); ++loop) {
    loop->body = nest;
    nest = Stmt(*loop);
  }
  const Stmt start = in_lanes(Stmt(Store{sums, {lane}, make_float(0, weights->type)}), LoopKind::Vectorized);
  const Stmt end =
      in_lanes(Stmt(Store{total, {0}, make_load(total, {0}) + make_load(sums, {lane})}), LoopKind::Serial);
  return legalize_loop_kinds(Stmt(Allocate{sums, make_sequence({start, nest, end})}), vector_bits);
}

/// The copy for weights that are not finite need only be small.
Stmt rolled(const Stmt& body) {
  const Stmt guarded = rewrite_exprs(without_prefetches(body), [](const Expr& expr) {
    return expr.op() == Op::IfThenElse ? with_args(expr, {unpeeled(expr.arg(0)), expr.arg(1), expr.arg(2)})
                                       : expr;
  });
  return rewrite(guarded, [](const Stmt& stmt) {
    if (stmt.as<For>() == nullptr || stmt.as<For>()->kind != LoopKind::Unrolled) return stmt;
    For loop = *stmt.as<For>();
    loop.kind = LoopKind::Serial;
    return stmt.with(std::move(loop));
  });
}

/// `whole` is the function's body.
Stmt with_skipping_copy(const Stmt& body, const Stmt& whole, const Function& function, const Arith& known,
                        int vector_bits) {
  Buffer weights;
  const Stmt skipping = rewrite(body, [&](const Stmt& stmt) {
    const std::optional<PaddedTerm> term = as_padded_term(stmt);
    if (!term || (weights && weights != term->weight.buffer()) ||
        std::ranges::count(function.params, term->weight.buffer(), &Param::buffer) == 0 ||
        !is_never_negative_zero(whole, term->without_padding.buffer))
      return stmt;
    weights = term->weight.buffer();
    // A copy of the nest for each edge and corner would be too large.
    return stmt.with(If{unpeeled(term->inside), stmt.with(term->without_padding), {}});
  });
  if (!weights) return body;
  const Buffer total = make_buffer({.name = "weight_total", .type = weights->type, .shape = {1}});
  const Stmt adding = add_up_weights(without_prefetches(body), weights, total, known, vector_bits);
  if (!adding) return body;
  const Expr zero = make_float(0, weights->type);
  const Expr is_finite = eq(make_load(total, {0}) - make_load(total, {0}), zero);
  return body.with(Allocate{total, make_sequence({Stmt(Store{total, {0}, zero}), adding,
                                                  body.with(If{is_finite, skipping, rolled(body)})})});
}

/// Applies `change` to the body of each annotated loop.
Stmt in_annotated_loops(const Stmt& stmt, const Arith& known,
                        const std::function<Stmt(const Stmt&, const Arith&)>& change) {
  const auto* loop = stmt.as<For>();
  if (loop != nullptr && loop->kind == LoopKind::Vectorized) return stmt;
  const Attribute* asked = loop != nullptr ? find_attribute(loop->annotations, kSkipPadding) : nullptr;
  if (asked != nullptr && asked->scalar.as_int().value_or(0) != 0) return map_scopes(stmt, known, change);
  return map_scopes(stmt, known, [&](const Stmt& child, const Arith& inside) {
    return in_annotated_loops(child, inside, change);
  });
}

/// A comparison in a guard of the loop's own statements, over nothing that the loop changes.
Expr unchanging_guard(const For& loop, const Arith& known) {
  for (const Stmt& item : items_of(loop.body)) {
    for (const Expr& guard : conjuncts(item.as<If>() != nullptr ? item.as<If>()->condition : Expr())) {
      if (is_comparison(guard.op()) && compares_indices(guard, {loop.var}, known)) return guard;
    }
  }
  return {};
}

// Once the tile is unrolled, only its outermost rows keep a guard. The processor would predict those, but
// LLVM gathers the loads round them, and spills the accumulators.
Stmt unswitch(const Stmt& stmt, const Arith& known, int levels) {
  const auto is_loop = [](const Stmt& inner) {
    return inner.as<For>() && inner.as<For>()->kind != LoopKind::Vectorized;
  };
  const bool innermost = is_loop(stmt) && !any_stmt(stmt.as<For>()->body, is_loop);
  const Expr guard = innermost && levels > 0 ? unchanging_guard(*stmt.as<For>(), known) : Expr();
  if (innermost && !guard) return stmt;
  const auto where = [&](bool holds) {
    return rewrite_exprs(stmt,
                         [&](const Expr& expr) { return equal(expr, guard) ? make_bool(holds) : expr; });
  };
  return map_scopes(guard ? lower::simplify(stmt.with(If{guard, where(true), where(false)}), known) : stmt,
                    known, [&](const Stmt& child, const Arith& inside) {
                      return unswitch(child, inside, guard ? levels - 1 : levels);
                    });
}

}  // namespace

Stmt skip_padding(const Stmt& body, const Function& function, const Arith& known, int vector_bits) {
  return in_annotated_loops(body, known, [&](const Stmt& inner, const Arith& inside) {
    return with_skipping_copy(inner, body, function, inside, vector_bits);
  });
}

Stmt unswitch_padding(const Stmt& body, const Arith& known) {
  // Two guards for the top and the bottom, and two for the sides.
  constexpr int kLevels = 4;
  // A guard might be over data, which Arith may not reason about.
  if (any_stmt(body, [](const Stmt& stmt) { return stmt.as<Let>() != nullptr; })) return body;
  return in_annotated_loops(
      body, known, [](const Stmt& inner, const Arith& inside) { return unswitch(inner, inside, kLevels); });
}

}  // namespace tirproof::detail::cpu
