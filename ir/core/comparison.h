// The six comparisons.
#pragma once

#include "ir/core/expr.h"

namespace tirproof::detail {

template <typename Number>
constexpr bool compare(Op op, Number a, Number b) {
  switch (op) {
  case Op::Eq: return a == b;
  case Op::Ne: return a != b;
  case Op::Lt: return a < b;
  case Op::Le: return a <= b;
  case Op::Gt: return a > b;
  default: return a >= b;
  }
}

/// The one that holds exactly when `op` does not, unless an operand is a NaN.
constexpr Op opposite_comparison(Op op) {
  constexpr Op kOpposites[] = {Op::Ne, Op::Eq, Op::Ge, Op::Gt, Op::Le, Op::Lt};
  return kOpposites[static_cast<int>(op) - static_cast<int>(Op::Eq)];
}

}  // namespace tirproof::detail
