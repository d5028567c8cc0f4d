// Solves equations on indices. It only guesses: whatever it returns is checked by an obligation.
#pragma once

#include "verify/detail/logic/term.h"

namespace tirproof::detail::proof {

struct Equation {
  /// Only this side has unknowns.
  Term left;
  Term right;
};

struct Solution {
  /// One for each unknown, over the known variables and `free`.
  TermList values;
  /// New variables for what the equations leave open, outermost first.
  TermList free;
  /// What each of them is, over the unknowns.
  TermList meanings;
};

/// `unknowns` are in order of nesting. `guard` is known to hold of them.
Solution solve(Terms& terms, const TermList& unknowns, std::vector<Equation> equations, Term guard);

/// Values for `free` that are likely to be the lexicographically last, or first, to satisfy `domain`.
TermList extreme_point(Terms& terms, const TermList& free, Term domain, bool last);

/// The digits read as one number. Null if one but the first has no known radix.
Term mixed_radix(Terms& terms, std::span<const Term> digits, std::span<const Term> values);

/// The range of `term` where the conjuncts of `guard` hold.
Interval range_given(Term term, const TermList& guard);

}  // namespace tirproof::detail::proof
