// Integer expressions as sums.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/core/expr.h"

namespace tirproof::detail {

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

}  // namespace tirproof::detail
