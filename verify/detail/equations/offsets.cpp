#include "verify/detail/equations/offsets.h"

namespace tirproof::detail::proof {
namespace {

/// Null unless it is a remainder by a constant.
Term radix_of(Term digit) {
  return digit->kind == Kind::Remainder && digit->args[1]->is_constant() ? digit->args[1] : nullptr;
}

bool leaves_range(Term index, Term digit) {
  return radix_of(digit) && (index->range.low < 0 || index->range.high >= radix_of(digit)->number);
}

}  // namespace

// If 0 <= y < m and 0 <= v < m, then x = u and y = v <=> m x + y = m u + v
IndexEquations equate_indices(Terms& terms, std::span<const Term> a, std::span<const Term> b) {
  bool is_padded = false;
  for (std::size_t i = 1; i < a.size(); ++i) {
    const bool of_loops = !a[i]->has(kData | kScalar | kSize) && !b[i]->has(kData | kScalar | kSize);
    is_padded |= of_loops && (leaves_range(a[i], b[i]) || leaves_range(b[i], a[i]));
  }
  IndexEquations result{.in_range = terms.flag(true)};
  for (std::size_t i = 0; i < a.size(); ++i) {
    const Term radix = !is_padded || i == 0 ? nullptr : radix_of(b[i]) ? radix_of(b[i]) : radix_of(a[i]);
    if (!radix) {
      result.equations.push_back({a[i], b[i]});
      continue;
    }
    auto& [left, right] = result.equations.back();
    left = terms.add(terms.multiply(left, radix), a[i]);
    right = terms.add(terms.multiply(right, radix), b[i]);
    result.in_range = terms.all({result.in_range, terms.within(a[i], radix), terms.within(b[i], radix)});
  }
  return result;
}

}  // namespace tirproof::detail::proof
