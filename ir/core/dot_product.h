// The sums that a CPU's dot-product instructions take, for the prover, the back end and the tuner.
#pragma once

#include <vector>

#include "ir/core/expr.h"

namespace tirproof::detail {

/// The one annotation that may change a result. A loop that has it, and adds two products of bfloat16 factors
/// to a float32, rounds as x86's `vdpbf16ps` does: it adds the second first, and takes subnormals for zero.
inline constexpr const char* kDotProduct = "dot_product";

/// `a` and `b` in `T.Cast(a) * T.Cast(b)`: bytes or int16 made 32 bits wide, or bfloat16 made float32. Empty
/// for any other term.
inline std::vector<Expr> dot_product_factors(const Expr& term) {
  if (term.op() != Op::Mul || bits(term.type()) != 32 || term.arg(0).op() != Op::Cast ||
      term.arg(1).op() != Op::Cast)
    return {};
  const Expr &a = term.arg(0).arg(0), &b = term.arg(1).arg(0);
  const auto both_are = [&](Type type) { return a.type() == type && b.type() == type; };
  const auto is_byte = [](const Expr& factor) {
    return is_integer(factor.type()) && bits(factor.type()) == 8;
  };
  const bool fits = is_integer(term.type()) ? (is_byte(a) && is_byte(b)) || both_are(Type::Int16)
                                            : both_are(Type::BFloat16);
  return fits ? std::vector{a, b} : std::vector<Expr>{};
}

}  // namespace tirproof::detail
