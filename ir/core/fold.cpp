// Integer constants: the factories of expr.h that fold them, and the one evaluator of integer expressions.
#include <algorithm>

#include "ir/core/comparison.h"
#include "ir/core/expr.h"
#include "ir/core/indices.h"
#include "ir/core/integers.h"
#include "ir/core/literals.h"
#include "ir/core/visit.h"

namespace tirproof {
namespace {

// Empty on overflow or division by zero, which must stay in the tree for the verifier to see.
std::optional<std::int64_t> exact_result(Op op, std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  const bool divides = op >= Op::Div && op <= Op::FloorMod;
  if (divides && (b == 0 || a == min_value(Type::Int64))) return std::nullopt;
  switch (op) {
  case Op::Add: return __builtin_add_overflow(a, b, &result) ? std::nullopt : std::optional(result);
  case Op::Sub: return __builtin_sub_overflow(a, b, &result) ? std::nullopt : std::optional(result);
  case Op::Mul: return __builtin_mul_overflow(a, b, &result) ? std::nullopt : std::optional(result);
  case Op::Div: return a / b;
  case Op::Mod: return a % b;
  case Op::FloorDiv: return detail::floor_div(a, b);
  case Op::FloorMod: return a % b != 0 && (a < 0) != (b < 0) ? a % b + b : a % b;
  case Op::Min: return std::min(a, b);
  case Op::Max: return std::max(a, b);
  case Op::And: return a & b;
  case Op::Or: return a | b;
  default: return detail::compare(op, a, b);
  }
}

std::optional<std::int64_t> if_fits(std::optional<std::int64_t> value, Type type) {
  return value && *value >= min_value(type) && *value <= max_value(type) ? value : std::nullopt;
}

// The upper half of uint64 is carried as negative numbers, on which signed arithmetic is wrong.
std::optional<std::int64_t> plain_value(const Expr& expr) {
  const auto value = expr.as_int();
  return value && *value < 0 && expr.type() == Type::UInt64 ? std::nullopt : value;
}

Expr fold_identity(const Expr& whole) {
  const Expr& a = whole.arg(0);
  const Expr& b = whole.arg(1);
  const auto absorbs = [&](std::int64_t constant) {
    return (a.is_int(constant) && !has_load(b)) || (b.is_int(constant) && !has_load(a));
  };
  const auto without = [&](std::int64_t neutral) {
    return a.is_int(neutral) ? b : b.is_int(neutral) ? a : whole;
  };
  switch (whole.op()) {
  case Op::Add: return without(0);
  case Op::Sub: return b.is_int(0) ? a : whole;
  case Op::Mul:
  case Op::And: return absorbs(0) ? make_int(0, whole.type()) : without(1);
  case Op::Or: return absorbs(1) ? make_bool(true) : without(0);
  case Op::Div:
  case Op::FloorDiv: return b.is_int(1) ? a : whole;
  case Op::Mod:
  case Op::FloorMod: return b.is_int(1) && !has_load(a) ? make_int(0, whole.type()) : whole;
  case Op::Min:
  case Op::Max: return equal(a, b) ? a : whole;
  default: return whole;
  }
}

}  // namespace

Expr fold_binary(Op op, Expr a, Expr b) {
  const Expr whole = make_binary(op, std::move(a), std::move(b));
  if (is_float(whole.arg(0).type())) return whole;
  const auto x = plain_value(whole.arg(0));
  const auto y = plain_value(whole.arg(1));
  if (!x || !y) return fold_identity(whole);
  const auto result = if_fits(exact_result(op, *x, *y), whole.type());
  return result ? make_int(*result, whole.type()) : whole;
}

Expr cast(Type type, Expr value) {
  if (value.type() == type) return value;
  if (const auto constant = plain_value(value)) {
    // Past 2^53 the conversion through a double would round twice.
    constexpr std::int64_t kExactInDouble = std::int64_t{1} << 53;
    if (is_float(type) && *constant > -kExactInDouble && *constant < kExactInDouble)
      return make_int(*constant, type);
    if (is_integer(type) || type == Type::Bool) return make_int(wrap(type, *constant), type);
  }
  if (value.op() == Op::Float && is_float(type)) {
    const bool was_rounded = detail::written_value(value) != value.float_value();
    return was_rounded ? detail::cast_literal(type, value) : make_float(value.float_value(), type);
  }
  return make_cast(type, std::move(value));
}

Expr logical_not(Expr condition) {
  if (condition.op() == Op::Not) return condition.arg(0);
  const Expr whole = make_not(std::move(condition));
  const auto constant = whole.arg(0).as_int();
  return constant ? make_bool(*constant == 0) : whole;
}

std::optional<std::int64_t> detail::evaluate_integer(
    const Expr& expr, const std::function<std::optional<std::int64_t>(const Var&)>& value_of) {
  const Op op = expr.op();
  const Type type = expr.type();
  if (!is_integer(type) && type != Type::Bool) return std::nullopt;
  if (op == Op::Int) return plain_value(expr);
  if (op == Op::Var) return if_fits(value_of(expr), type);
  const bool chooses = op == Op::Select || op == Op::IfThenElse;
  if (!is_binary(op) && op != Op::Cast && op != Op::Not && !chooses) return std::nullopt;
  const auto a = evaluate_integer(expr.arg(0), value_of);
  if (!a) return std::nullopt;
  if (op == Op::Not) return *a == 0;
  if (op == Op::Cast) return if_fits(wrap(type, *a), type);
  const auto b = evaluate_integer(expr.arg(chooses && *a == 0 ? 2 : 1), value_of);
  return b && !chooses ? if_fits(exact_result(op, *a, *b), type) : b;
}

}  // namespace tirproof
