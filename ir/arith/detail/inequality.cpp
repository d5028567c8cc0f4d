// Inequalities that constant bounds do not settle, by a short search that replaces atoms with their
// estimates.
#include "ir/arith/detail/simplifier.h"

namespace tirproof::detail {

bool Simplifier::at_least(const Form& a, const Form& b, std::int64_t gap) {
  Form difference = combined(a, b, -1);
  difference.add({.constant = -gap});
  int budget = searches_ == 0 ? 24 : 0;
  ++searches_;
  const bool holds = search_nonnegative(difference, budget);
  --searches_;
  return holds;
}

bool Simplifier::search_nonnegative(const Form& form, int& budget) {
  const Interval range = arith_.bounds(form);
  if (range.low >= 0 || range.high < 0) return range.low >= 0;
  for (const auto& term : form.terms) {
    if (budget <= 0) break;
    for (const Form& estimate : lower_estimates(form, term)) {
      if (--budget >= 0 && search_nonnegative(estimate, budget)) return true;
    }
  }
  return false;
}

// Forms without this term, any of which is nonnegative only if `form` is.
std::vector<LinearForm> Simplifier::lower_estimates(const Form& form, const Form::Term& term) {
  const Expr& atom = term.atom;
  const std::int64_t coefficient = term.coefficient;
  const Type type = atom.type();
  if (type != Type::Int32 && type != Type::Int64) return {};
  const Form rest = combined(form, single(atom), -coefficient);
  const auto replaced_by = [&](const Expr& end) { return combined(rest, canonical(end), coefficient); };
  const auto end_of = [&](const Expr& var) -> Expr {
    const auto found = arith_.ranges_.find(var.op() == Op::Cast && type == Type::Int64 ? var.arg(0) : var);
    if (found == arith_.ranges_.end()) return {};
    const Range& range = found->second;
    return cast(type, coefficient > 0 ? range.min : range.min + range.extent - 1);
  };

  std::vector<Form> estimates;
  switch (atom.op()) {
  case Op::Var:
  case Op::Cast:
    if (const Expr end = end_of(atom); end && !end.as_int()) estimates.push_back(replaced_by(end));
    break;
  case Op::Mul:
    for (const Var& var : free_vars(atom)) {
      const Expr end = end_of(var);
      const auto others = end ? without_factor(atom, var) : std::nullopt;
      if (others && arith_.bounds(*others).low >= 0)
        estimates.push_back(replaced_by(end * others->to_expr(type)));
    }
    break;
  case Op::Min:
  case Op::Max:
    if ((atom.op() == Op::Max) == (coefficient > 0))
      estimates = {replaced_by(atom.arg(0)), replaced_by(atom.arg(1))};
    break;
  case Op::FloorMod:
    if (coefficient < 0 && !atom.arg(1).as_int() && arith_.bounds(atom.arg(1)).low >= 1)
      estimates.push_back(replaced_by(atom.arg(1) - 1));
    break;
  case Op::FloorDiv: {
    // x - d + 1 <= d * (x // d) <= x. The form is an integer, so d * form > -d suffices.
    const Form divisor = Form::of(atom.arg(1));
    const Interval size = arith_.bounds(divisor);
    const Interval others = arith_.bounds(rest);
    constexpr std::int64_t kSmall = 1 << 20;  // keeps products of divisors within 64 bits
    if (size.low < 1 || size.low > kSmall || std::abs(coefficient) > kSmall ||
        (others.bounded() && others.low == others.high && divisor.terms.empty()))
      break;
    for (const auto& other : rest.terms) {
      if (std::abs(other.coefficient) > kSmall) return {};
    }
    if (std::abs(rest.constant) > kSmall * kSmall) break;
    const Form slack = combined(divisor, {.constant = -1});
    Form scaled = combined(product(rest, divisor, type), slack);
    scaled.add(combined(Form::of(atom.arg(0)), slack, coefficient > 0 ? -1 : 0), coefficient);
    estimates.push_back(std::move(scaled));
    break;
  }
  default: break;
  }
  return estimates;
}

}  // namespace tirproof::detail
