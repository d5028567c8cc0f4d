// An index is put in a canonical form, a sum of atoms with constant coefficients, from its leaves up. Equal
// forms mean equal values. A comparison is decided by the sign of the difference of its sides' forms. Each
// step is an identity over unbounded integers, so arithmetic on loaded data, which may wrap, is left alone.
#include <algorithm>

#include "ir/arith/detail/simplifier.h"

namespace tirproof::detail {
namespace {

bool is_index_type(Type type) { return type == Type::Int32 || type == Type::Int64; }

void collect_factors(const Expr& atom, std::vector<Expr>& factors) {
  if (atom.op() != Op::Mul) return factors.push_back(atom);
  collect_factors(atom.arg(0), factors);
  collect_factors(atom.arg(1), factors);
}

LinearForm monomial(std::vector<Expr> factors) {
  if (factors.empty()) return {.constant = 1};
  std::ranges::stable_sort(factors, {}, &Expr::hash);
  Expr result = factors[0];
  for (std::size_t i = 1; i < factors.size(); ++i) result = make_binary(Op::Mul, result, factors[i]);
  return single(result);
}

}  // namespace

Expr Arith::simplify(const Expr& expr) const { return expr ? Simplifier(*this).simplify(expr) : expr; }

bool Arith::can_prove(const Expr& condition) const { return simplify(condition).is_int(1); }

bool Arith::can_prove_equal(const Expr& a, const Expr& b) const {
  return equal(a, b) || equal(simplify(a), simplify(b)) || can_prove(make_binary(Op::Eq, a, b));
}

Expr Simplifier::simplify(const Expr& expr) {
  if (expr.args().empty() && !(expr.op() == Op::Var && arith_.inline_unit_ranges_)) return expr;
  // Arithmetic on data may wrap, and a load may not be dropped.
  if (is_index_type(expr.type()) && !has_load(expr)) {
    const Expr result = canonical(expr).to_expr(expr.type());
    return equal(result, expr) ? expr : result;
  }
  if (is_comparison(expr.op()) && is_index_type(expr.arg(0).type()) && !has_load(expr))
    return simplify_comparison(expr);
  if (expr.op() == Op::Let)
    return with_args(expr, {expr.arg(0), simplify(expr.arg(1)), simplify(expr.arg(2))});

  std::vector<Expr> args;
  for (const Expr& arg : expr.args()) args.push_back(simplify(arg));
  if (is_binary(expr.op()) && !is_float(args[0].type())) return fold_binary(expr.op(), args[0], args[1]);
  if (expr.op() == Op::Not) return logical_not(args[0]);
  if (expr.op() == Op::Cast && args[0].as_int()) return cast(expr.type(), args[0]);
  if ((expr.op() == Op::Select || expr.op() == Op::IfThenElse) && args[0].as_int())
    return args[args[0].is_int(1) ? 1 : 2];
  return with_args(expr, std::move(args));
}

Expr Simplifier::simplify_comparison(const Expr& comparison) {
  const Form a = canonical(comparison.arg(0));
  const Form b = canonical(comparison.arg(1));
  const Op op = comparison.op();
  if (op == Op::Eq || op == Op::Ne) {
    if (at_least(a, b) && at_least(b, a)) return make_bool(op == Op::Eq);
    if (at_least(a, b, 1) || at_least(b, a, 1)) return make_bool(op == Op::Ne);
  } else {
    const Form& larger = op == Op::Gt || op == Op::Ge ? a : b;
    const Form& smaller = &larger == &a ? b : a;
    const std::int64_t gap = op == Op::Gt || op == Op::Lt ? 1 : 0;
    if (at_least(larger, smaller, gap)) return make_bool(true);
    if (at_least(smaller, larger, 1 - gap)) return make_bool(false);
  }
  const Type type = comparison.arg(0).type();
  return make_binary(op, a.to_expr(type), b.to_expr(type));
}

LinearForm Simplifier::canonical(const Expr& expr) {
  const Type type = expr.type();
  const Op op = expr.op();
  if (op == Op::Var && arith_.inline_unit_ranges_) {
    const auto range = arith_.ranges_.find(expr);
    if (range != arith_.ranges_.end() && range->second.extent.is_int(1))
      return canonical(cast(type, range->second.min));
  }
  if (expr.args().empty() || op == Op::Let || !is_index_type(type)) return Form::of(expr);
  if (op == Op::Cast) return converted(expr);
  if (!is_arithmetic(op)) {
    std::vector<Expr> args;
    for (const Expr& arg : expr.args()) args.push_back(simplify(arg));
    const bool decided = (op == Op::Select || op == Op::IfThenElse) && args[0].as_int();
    const Expr result = decided ? args[args[0].is_int(1) ? 1 : 2] : with_args(expr, std::move(args));
    return Form::of(result);
  }

  const Form a = canonical(expr.arg(0));
  const Form b = canonical(expr.arg(1));
  if (op == Op::Min || op == Op::Max) return extreme(op, a, b, type);
  if (op == Op::Mul) return product(a, b, type);
  if (op != Op::Add && op != Op::Sub) return divide(op, a, b, type);
  Form sum = combined(a, b, op == Op::Add ? 1 : -1);
  rejoin_digits(sum, type);
  return sum;
}

// A cast that loses nothing goes inside sums, so that int32 and int64 indices meet in one form.
LinearForm Simplifier::converted(const Expr& cast_expr) {
  const Type type = cast_expr.type();
  const Expr value = simplify(cast_expr.arg(0));
  if (!is_index_type(value.type())) return Form::of(cast(type, value));
  const auto keeps = [&](const Expr& part) {
    if (bits(part.type()) <= bits(type)) return true;
    const Interval range = arith_.bounds(part);
    return range.low >= min_value(type) && range.high <= max_value(type);
  };
  const Form inner = Form::of(value);
  Form result{.constant = inner.constant};
  for (const auto& [atom, coefficient] : inner.terms) {
    const bool round_trip =
        atom.op() == Op::Cast && atom.arg(0).type() == type && bits(atom.type()) > bits(type);
    if (!round_trip && !keeps(atom)) return Form::of(cast(type, value));
    result.add(Form::of(round_trip ? atom.arg(0) : cast(type, atom)), coefficient);
  }
  return result;
}

LinearForm Simplifier::extreme(Op op, const Form& a, const Form& b, Type type) {
  if (at_least(a, b)) return op == Op::Max ? a : b;
  if (at_least(b, a)) return op == Op::Max ? b : a;
  return single(make_binary(op, a.to_expr(type), b.to_expr(type)));
}

LinearForm Simplifier::product(const Form& a, const Form& b, Type type) {
  constexpr std::size_t kMostTerms = 16;
  if (a.terms.size() * b.terms.size() > kMostTerms) return single(a.to_expr(type) * b.to_expr(type));
  Form result = combined({}, b, a.constant);
  for (const auto& left : a.terms) {
    Form row = combined({}, single(left.atom), b.constant);
    for (const auto& right : b.terms) {
      std::vector<Expr> factors;
      collect_factors(left.atom, factors);
      collect_factors(right.atom, factors);
      row.add(monomial(std::move(factors)), right.coefficient);
    }
    result.add(row, left.coefficient);
  }
  return result;
}

std::optional<LinearForm> Simplifier::without_factor(const Expr& atom, const Expr& factor) {
  std::vector<Expr> factors;
  std::vector<Expr> removed;
  collect_factors(atom, factors);
  collect_factors(factor, removed);
  for (const Expr& part : removed) {
    const auto found = std::ranges::find_if(factors, [&](const Expr& other) { return equal(other, part); });
    if (found == factors.end()) return std::nullopt;
    factors.erase(found);
  }
  return monomial(std::move(factors));
}

}  // namespace tirproof::detail
