#include "ir/core/linear_form.h"

#include <algorithm>

#include "ir/core/integers.h"

namespace tirproof::detail {
namespace {

void add_term(LinearForm& form, const Expr& atom, std::int64_t coefficient, std::int64_t scale) {
  auto term = std::ranges::find_if(form.terms, [&](const auto& other) { return equal(other.atom, atom); });
  if (term == form.terms.end()) term = form.terms.insert(term, {atom, 0});
  term->coefficient = multiply_add(coefficient, scale, term->coefficient);
  if (term->coefficient == 0) form.terms.erase(term);
}

void collect(LinearForm& form, const Expr& expr, std::int64_t scale) {
  // Narrow and unsigned types are meant to wrap, so their sums are atoms.
  const bool sums = expr.type() == Type::Int32 || expr.type() == Type::Int64;
  if (expr.op() == Op::Int && expr.int_value() != Interval::kMin &&
      (expr.type() != Type::UInt64 || expr.int_value() >= 0)) {
    form.constant = multiply_add(expr.int_value(), scale, form.constant);
  } else if (sums && (expr.op() == Op::Add || expr.op() == Op::Sub)) {
    collect(form, expr.arg(0), scale);
    collect(form, expr.arg(1), expr.op() == Op::Add ? scale : -scale);
  } else if (sums && expr.op() == Op::Mul && (expr.arg(0).as_int() || expr.arg(1).as_int())) {
    const std::size_t constant = expr.arg(1).as_int() ? 1 : 0;
    collect(form, expr.arg(1 - constant), multiply_add(expr.arg(constant).int_value(), scale, 0));
  } else {
    add_term(form, expr, 1, scale);
  }
}

}  // namespace

LinearForm LinearForm::of(const Expr& expr) {
  LinearForm form;
  collect(form, expr, 1);
  return form;
}

void LinearForm::add(const LinearForm& other, std::int64_t scale) {
  for (const Term& term : other.terms) add_term(*this, term.atom, term.coefficient, scale);
  constant = multiply_add(other.constant, scale, constant);
}

std::int64_t LinearForm::coefficient_of(const Expr& atom) const {
  const auto term = std::ranges::find_if(terms, [&](const Term& other) { return equal(other.atom, atom); });
  return term == terms.end() ? 0 : term->coefficient;
}

Expr LinearForm::to_expr(Type type) const {
  const auto fits = [&](std::int64_t value) {
    return value >= min_value(type) && std::abs(value) <= max_value(type);
  };
  const bool all_fit = fits(constant) && std::ranges::all_of(terms, fits, &Term::coefficient);
  if (!all_fit && type != Type::Int64) return make_cast(type, to_expr(Type::Int64));

  std::vector<Term> sorted = terms;
  std::ranges::stable_sort(sorted, [](const Term& a, const Term& b) {
    if ((a.coefficient > 0) != (b.coefficient > 0)) return a.coefficient > 0;
    return std::abs(a.coefficient) > std::abs(b.coefficient);
  });
  // With no positive term the constant leads: 7 - i.
  const bool constant_leads = sorted.empty() || sorted[0].coefficient < 0;
  Expr sum = make_int(constant_leads ? constant : 0, type);
  for (const Term& term : sorted) {
    const Expr product = cast(type, term.atom) * make_int(std::abs(term.coefficient), type);
    sum = term.coefficient > 0 ? sum + product : sum - product;
  }
  if (constant_leads) return sum;
  return constant >= 0 ? sum + make_int(constant, type) : sum - make_int(-constant, type);
}

}  // namespace tirproof::detail
