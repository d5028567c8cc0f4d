#include "ir/core/combiner.h"

#include <limits>
#include <utility>

#include "ir/core/calls.h"
#include "ir/core/visit.h"

namespace tirproof::detail::graph {
namespace {

// The IR's own min and max leave NaN to the target, so the choice is spelled out.
Expr extreme(Op op, const Expr& a, const Expr& b) {
  if (a.type() == Type::Bool) return make_binary(op == Op::Max ? Op::Or : Op::And, a, b);
  if (!is_float(a.type())) return make_binary(op, a, b);
  const Expr wins = make_binary(op == Op::Max ? Op::Gt : Op::Lt, a, b);
  return make_choice(Op::Select, make_binary(Op::Or, wins, make_pure_call("isnan", {a})), a, b);
}

std::optional<Combiner> combiner_of(const Expr& expr) {
  const bool floats = is_float(expr.type());
  switch (expr.op()) {
  case Op::Add: return Combiner::Add;
  case Op::Mul: return Combiner::Mul;
  case Op::Min: return floats ? std::nullopt : std::optional(Combiner::Min);
  case Op::Max: return floats ? std::nullopt : std::optional(Combiner::Max);
  case Op::And: return Combiner::And;
  case Op::Or: return Combiner::Or;
  case Op::Call:
    if (expr.name() == "bitwise_and") return Combiner::And;
    if (expr.name() == "bitwise_or") return Combiner::Or;
    if (expr.name() == "bitwise_xor") return Combiner::Xor;
    return std::nullopt;
  default: return std::nullopt;
  }
}

}  // namespace

Expr combine(Combiner combiner, const Expr& left, const Expr& right) {
  const bool logical = left.type() == Type::Bool;
  switch (combiner) {
  case Combiner::Add: return make_binary(Op::Add, left, right);
  case Combiner::Mul: return make_binary(Op::Mul, left, right);
  case Combiner::Min: return extreme(Op::Min, left, right);
  case Combiner::Max: return extreme(Op::Max, left, right);
  case Combiner::And:
    return logical ? make_binary(Op::And, left, right) : make_pure_call("bitwise_and", {left, right});
  case Combiner::Or:
    return logical ? make_binary(Op::Or, left, right) : make_pure_call("bitwise_or", {left, right});
  case Combiner::Xor: break;
  }
  return make_pure_call("bitwise_xor", {left, right});
}

Expr identity_of(Combiner combiner, Type type) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const auto all_ones = [&] { return make_int(type == Type::Bool ? 1 : wrap(type, -1), type); };
  switch (combiner) {
  case Combiner::Mul: return make_int(1, type);
  case Combiner::And: return all_ones();
  case Combiner::Max: return is_float(type) ? make_float(-kInfinity, type) : make_int(min_value(type), type);
  case Combiner::Min:
    if (is_float(type)) return make_float(kInfinity, type);
    return is_signed(type) ? make_int(max_value(type), type) : all_ones();
  default: return make_int(0, type);
  }
}

std::optional<Combination> as_combination(const Expr& expr) {
  if (const auto combiner = combiner_of(expr)) return Combination{*combiner, expr.arg(0), expr.arg(1)};
  if (expr.op() != Op::Select || !is_float(expr.type()) || expr.arg(0).op() != Op::Or) return std::nullopt;
  for (const Combiner combiner : {Combiner::Min, Combiner::Max}) {
    if (equal(expr, combine(combiner, expr.arg(1), expr.arg(2))))
      return {{combiner, expr.arg(1), expr.arg(2)}};
  }
  return std::nullopt;
}

std::optional<Combination> as_accumulation(const Expr& update, const Expr& accumulator) {
  auto found = as_combination(update);
  if (!found) return std::nullopt;
  if (equal(found->right, accumulator)) std::swap(found->left, found->right);
  const auto loads_it = [&](const Expr& node) { return node.buffer() == accumulator.buffer(); };
  return equal(found->left, accumulator) && !any_node(found->right, loads_it) ? found : std::nullopt;
}

}  // namespace tirproof::detail::graph
