// Quotients and remainders in canonical form. The multiples of the divisor leave the division, and what is
// left is dropped or divided further where its bounds allow. Fusing and splitting loops writes a number in a
// mixed radix; a term `x % upper // lower` is one digit of x, and adjacent digits are joined again.
#include <algorithm>
#include <numeric>

#include "ir/arith/detail/simplifier.h"

namespace tirproof::detail {
namespace {

/// form = divisor * first + second
std::pair<LinearForm, LinearForm> split_multiples(const LinearForm& form, std::int64_t divisor) {
  LinearForm multiples{.constant = floor_div(form.constant, divisor)};
  LinearForm rest{.constant = floor_mod(form.constant, divisor)};
  for (const auto& term : form.terms) {
    if (term.coefficient % divisor == 0) {
      multiples.terms.push_back({term.atom, term.coefficient / divisor});
    } else {
      rest.terms.push_back(term);
    }
  }
  return {multiples, rest};
}

std::int64_t constant_divisor(const Expr& atom, Op op) {
  return atom.op() == op ? std::max<std::int64_t>(atom.arg(1).as_int().value_or(0), 0) : 0;
}

/// The one atom of a form that is that atom alone, or nothing.
Expr lone_atom(const LinearForm& form) {
  return form.terms.size() == 1 && form.terms[0].coefficient == 1 && form.constant == 0 ? form.terms[0].atom
                                                                                        : Expr();
}

/// base % upper // lower, where an upper of 0 stands for none.
struct Digit {
  Expr base;
  std::int64_t lower = 1;
  std::int64_t upper = 0;
};

Digit as_digit(const Expr& atom) {
  Digit digit{.base = atom};
  if (const std::int64_t lower = constant_divisor(digit.base, Op::FloorDiv))
    digit = {digit.base.arg(0), lower};
  if (const std::int64_t upper = constant_divisor(digit.base, Op::FloorMod);
      upper != 0 && upper % digit.lower == 0) {
    digit = {digit.base.arg(0), digit.lower, upper};
  }
  return digit;
}

bool product_fits(std::int64_t a, std::int64_t b, Type type) { return a <= max_value(type) / b; }

}  // namespace

LinearForm Simplifier::divide(Op op, const Form& dividend, const Form& divisor, Type type) {
  const bool positive = arith_.bounds(divisor).low >= 1;
  if (positive && (op == Op::Div || op == Op::Mod) && arith_.bounds(dividend).low >= 0) {
    op = op == Op::Div ? Op::FloorDiv : Op::FloorMod;
  }
  if (positive && (op == Op::FloorDiv || op == Op::FloorMod)) {
    if (divisor.terms.empty()) {
      return op == Op::FloorDiv ? quotient(dividend, divisor.constant, type)
                                : remainder(dividend, divisor.constant, type);
    }
    // Long division by the divisor's first term.
    const auto& lead = divisor.terms[0];
    Form whole;
    for (const auto& term : dividend.terms) {
      const auto rest =
          term.coefficient % lead.coefficient == 0 ? without_factor(term.atom, lead.atom) : std::nullopt;
      if (rest) whole.add(*rest, term.coefficient / lead.coefficient);
    }
    const Form left = combined(dividend, product(whole, divisor, type), -1);
    if (at_least(left, {}) && at_least(divisor, left, 1)) return op == Op::FloorDiv ? whole : left;
  }
  return Form::of(fold_binary(op, dividend.to_expr(type), divisor.to_expr(type)));
}

// Finds a factor of the divisor with form = factor * high + low and 0 <= low < factor.
std::optional<Simplifier::Factored> Simplifier::factor_out(const Form& form, std::int64_t divisor) const {
  std::vector<std::int64_t> sizes;
  for (const auto& term : form.terms) sizes.push_back(std::abs(term.coefficient));
  std::ranges::sort(sizes, std::greater{});
  std::int64_t factor = divisor;
  for (const std::int64_t size : sizes) {
    factor = std::gcd(factor, size);
    if (factor == 1) break;
    auto [high, low] = split_multiples(form, factor);
    const Interval range = arith_.bounds(low);
    if (range.low >= 0 && range.high < factor) return Factored{factor, std::move(high), std::move(low)};
  }
  return std::nullopt;
}

LinearForm Simplifier::quotient(const Form& dividend, std::int64_t divisor, Type type) {
  const auto [whole, rest] = split_multiples(dividend, divisor);
  const Interval range = arith_.bounds(rest);
  if (range.bounded() && floor_div(range.low, divisor) == floor_div(range.high, divisor)) {
    return combined(whole, {.constant = floor_div(range.low, divisor)});
  }
  if (const auto parts = factor_out(rest, divisor))
    return combined(whole, quotient(parts->high, divisor / parts->factor, type));
  if (const Expr atom = lone_atom(rest)) {
    const std::int64_t inner = constant_divisor(atom, Op::FloorDiv);
    if (inner != 0 && product_fits(inner, divisor, type)) {
      return combined(whole, quotient(Form::of(atom.arg(0)), inner * divisor, type));
    }
  }
  return combined(
      whole, single(make_binary(Op::FloorDiv, rest.to_expr(type), Form{.constant = divisor}.to_expr(type))));
}

LinearForm Simplifier::remainder(const Form& dividend, std::int64_t divisor, Type type) {
  const Form rest = split_multiples(dividend, divisor).second;
  const Interval range = arith_.bounds(rest);
  if (range.bounded() && floor_div(range.low, divisor) == floor_div(range.high, divisor)) {
    return combined(rest, {.constant = floor_div(range.low, divisor)}, -divisor);
  }
  if (const auto parts = factor_out(rest, divisor)) {
    return combined(parts->low, remainder(parts->high, divisor / parts->factor, type), parts->factor);
  }
  if (const Expr atom = lone_atom(rest)) {
    const std::int64_t modulus = constant_divisor(atom, Op::FloorMod);
    if (modulus != 0 && modulus % divisor == 0) return remainder(Form::of(atom.arg(0)), divisor, type);
    const std::int64_t inner = constant_divisor(atom, Op::FloorDiv);
    if (inner != 0 && product_fits(inner, divisor, type)) {
      return quotient(remainder(Form::of(atom.arg(0)), inner * divisor, type), inner, type);
    }
  }
  return single(make_binary(Op::FloorMod, rest.to_expr(type), Form{.constant = divisor}.to_expr(type)));
}

void Simplifier::rejoin_digits(Form& sum, Type type) {
  // The result of a join may hold new digits, so bound the rounds.
  for (std::size_t rounds = sum.terms.size(); rounds > 1 && rejoin_once(sum, type); --rounds) {
  }
}

bool Simplifier::rejoin_once(Form& sum, Type type) {
  for (const auto& low : sum.terms) {
    // x // n * n + x % n = x
    if (low.atom.op() == Op::FloorMod && !low.atom.arg(1).as_int()) {
      const Form whole = single(make_binary(Op::FloorDiv, low.atom.arg(0), low.atom.arg(1)));
      const Form both = combined(single(low.atom), product(whole, Form::of(low.atom.arg(1)), type));
      const Form rest = combined(sum, both, -low.coefficient);
      if (rest.terms.size() + both.terms.size() != sum.terms.size()) continue;
      sum = combined(rest, Form::of(low.atom.arg(0)), low.coefficient);
      return true;
    }
    // x % c // b * (b / a) + y % b // a = x % c // a, if x = y (mod b)
    const Digit minor = as_digit(low.atom);
    if (minor.upper == 0) continue;
    const std::int64_t radix = minor.upper / minor.lower;
    for (const auto& high : sum.terms) {
      const Digit major = as_digit(high.atom);
      if (&high == &low || major.lower != minor.upper || high.coefficient % radix != 0 ||
          high.coefficient / radix != low.coefficient)
        continue;
      const Form base = Form::of(major.base);
      const Form apart = split_multiples(combined(base, Form::of(minor.base), -1), minor.upper).second;
      if (!apart.terms.empty() || apart.constant != 0) continue;
      Form change = quotient(major.upper == 0 ? base : remainder(base, major.upper, type), minor.lower, type);
      change.add({.terms = {{high.atom, radix}, {low.atom, 1}}}, -1);
      sum = combined(sum, change, low.coefficient);
      return true;
    }
  }
  return false;
}

}  // namespace tirproof::detail
