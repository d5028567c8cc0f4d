// Scalar arithmetic that both tensor ops and `arith` ops need.
#pragma once

#include <optional>
#include <string_view>

#include "ir/core/expr.h"

namespace tirproof::detail::graph {

inline Expr choose(const Expr& condition, const Expr& a, const Expr& b) {
  return make_choice(Op::Select, condition, a, b);
}

/// The type in which longer formulas and sums over `type` are computed: float32 for the 16-bit floats.
Type working_type(Type type);
/// To Bool it is "nonzero and not NaN".
Expr converted(const Expr& value, Type type);
Expr negated(const Expr& value);
Expr magnitude(const Expr& value);

/// `op` is Div, Mod, FloorDiv or FloorMod. It never traps: a divisor of 0 gives 0, as in NumPy. `known` is
/// the divisor's value, if it is a constant.
Expr integer_division(Op op, const Expr& a, const Expr& b, const Expr& known = {});

/// `predicate` is eq, ne, lt, le, gt or ge; for floats, after `o` (false on NaN) or `u` (true on NaN).
std::optional<Expr> comparison(std::string_view predicate, const Expr& a, const Expr& b);

}  // namespace tirproof::detail::graph
