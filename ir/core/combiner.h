// The updates `acc = acc OP term` whose terms may be taken in any order.
#pragma once

#include <cstdint>
#include <optional>

#include "ir/core/expr.h"

namespace tirproof::detail::graph {

/// Min and Max of floats give NaN if either operand is NaN. On Bools, And and Or are the logical ones.
enum class Combiner : std::uint8_t { Add, Mul, Min, Max, And, Or, Xor };

struct Combination {
  Combiner combiner;
  Expr left;
  Expr right;
};

Expr combine(Combiner combiner, const Expr& left, const Expr& right);
Expr identity_of(Combiner combiner, Type type);

/// The inverse of `combine`.
std::optional<Combination> as_combination(const Expr& expr);
/// Reads `update` as `accumulator OP term`, where the term does not load the accumulator's buffer. The term
/// is `right`.
std::optional<Combination> as_accumulation(const Expr& update, const Expr& accumulator);

}  // namespace tirproof::detail::graph
