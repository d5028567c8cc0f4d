// Index arithmetic, shared by scheduling and lowering. It reads integers as unbounded. The verifier does
// not trust it.
#pragma once

#include <optional>
#include <vector>

#include "ir/core/integers.h"
#include "ir/core/linear_form.h"
#include "ir/core/visit.h"

namespace tirproof::detail {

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

}  // namespace tirproof::detail
