// The machinery behind Arith::simplify and Arith::can_prove.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "ir/arith/arith.h"

namespace tirproof::detail {

/// Canonical forms are linear over variables, products of atoms, and digits written `x % upper // lower`.
class Simplifier {
public:
  explicit Simplifier(const Arith& arith) : arith_(arith) {}

  Expr simplify(const Expr& expr);

private:
  using Form = LinearForm;

  // simplify.cpp
  Expr simplify_comparison(const Expr& comparison);
  Form canonical(const Expr& expr);
  Form converted(const Expr& cast_expr);
  Form extreme(Op op, const Form& a, const Form& b, Type type);
  static Form product(const Form& a, const Form& b, Type type);
  /// `atom` / `factor`, if that is a product or one of its factors.
  static std::optional<Form> without_factor(const Expr& atom, const Expr& factor);

  // division.cpp
  Form divide(Op op, const Form& dividend, const Form& divisor, Type type);
  Form quotient(const Form& dividend, std::int64_t divisor, Type type);
  Form remainder(const Form& dividend, std::int64_t divisor, Type type);
  struct Factored {
    std::int64_t factor;
    Form high;
    Form low;
  };
  std::optional<Factored> factor_out(const Form& form, std::int64_t divisor) const;
  void rejoin_digits(Form& sum, Type type);
  bool rejoin_once(Form& sum, Type type);

  // inequality.cpp
  /// a >= b + gap
  bool at_least(const Form& a, const Form& b, std::int64_t gap = 0);
  bool search_nonnegative(const Form& form, int& budget);
  std::vector<Form> lower_estimates(const Form& form, const Form::Term& term);

  const Arith& arith_;
  /// Nested searches for inequalities, which would otherwise feed on each other through `canonical`.
  int searches_ = 0;
};

inline LinearForm single(const Expr& atom) { return {.terms = {{atom, 1}}}; }

/// a + scale * b
inline LinearForm combined(LinearForm a, const LinearForm& b, std::int64_t scale = 1) {
  a.add(b, scale);
  return a;
}

}  // namespace tirproof::detail
