// Index arithmetic, shared by scheduling and lowering. It reads integers as unbounded. The verifier does
// not trust it.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "ir/core/error.h"
#include "ir/core/visit.h"

namespace tirproof::detail {

/// [low, high], where the ends of int64 stand for the infinities.
struct Interval {
  static constexpr std::int64_t kMin = std::numeric_limits<std::int64_t>::min();
  static constexpr std::int64_t kMax = std::numeric_limits<std::int64_t>::max();

  std::int64_t low = kMin;
  std::int64_t high = kMax;

  bool bounded() const { return low != kMin && high != kMax; }
};

/// constant + the sum of coefficient * atom. An atom is a variable or any other expression that is no sum.
struct LinearForm {
  struct Term {
    Expr atom;
    std::int64_t coefficient;
  };

  /// In order of first use, with distinct atoms and no zero coefficient.
  std::vector<Term> terms;
  std::int64_t constant = 0;

  static LinearForm of(const Expr& expr);
  /// this += scale * other. Throws Unsupported past 64 bits.
  void add(const LinearForm& other, std::int64_t scale = 1);
  std::int64_t coefficient_of(const Expr& atom) const;
  /// Largest coefficient first, the constant last.
  Expr to_expr(Type type) const;
};

/// A variable and the values that it takes.
struct VarRange {
  Var var;
  Range range;
};

/// What is known of some variables, and what follows from it. Copy it to enter a scope.
class Arith {
public:
  void bind(const Var& var, const Range& range);
  /// A symbolic size: at least 1.
  void bind_size(const Var& var);
  /// Learns what it can from the comparisons in a conjunction.
  void assume(const Expr& condition);

  Interval bounds(const Expr& expr) const;
  Interval bounds(const LinearForm& form) const;
  /// Puts integer and Boolean subexpressions in a canonical form, and leaves float arithmetic as it is.
  /// It removes divisions that ranges decide, and rejoins `x // c * c + x % c`. A variable with one value is
  /// kept, unless `inline_unit_ranges` was called.
  Expr simplify(const Expr& expr) const;
  void inline_unit_ranges() { inline_unit_ranges_ = true; }
  /// False means only that it was not shown.
  bool can_prove(const Expr& condition) const;
  bool can_prove_equal(const Expr& a, const Expr& b) const;

  /// A range, free of the `relaxed` variables, that holds every value of `expr` as they vary. Later ranges
  /// may use earlier variables. Empty if there is no such range to be found, as for a load that varies.
  std::optional<Range> relax(const Expr& expr, const std::vector<VarRange>& relaxed) const;
  /// A range that holds both; with a constant extent if their ends differ by constants.
  Range hull(const Range& a, const Range& b) const;

private:
  friend class Simplifier;

  Interval atom_bounds(const Expr& atom) const;

  ExprMap<Range> ranges_;
  ExprMap<Interval> intervals_;
  /// Each is at least 0.
  std::vector<LinearForm> facts_;
  bool inline_unit_ranges_ = false;
};

constexpr std::int64_t floor_div(std::int64_t a, std::int64_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}
constexpr std::int64_t floor_mod(std::int64_t a, std::int64_t b) { return a - floor_div(a, b) * b; }

/// a * b + c, which can be negated. Throws Unsupported past 64 bits.
inline std::int64_t multiply_add(std::int64_t a, std::int64_t b, std::int64_t c) {
  std::int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result) ||
      result == Interval::kMin) {
    throw Unsupported("index arithmetic overflows 64 bits");
  }
  return result;
}

}  // namespace tirproof::detail
