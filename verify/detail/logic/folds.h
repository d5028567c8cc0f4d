// The algebra of reductions: which operations may be regrouped, and what leaves them unchanged.
#pragma once

#include "verify/detail/logic/definitions.h"

namespace tirproof::detail::proof {

/// Associative and commutative, over the reals if on floats.
enum class Combiner : std::uint8_t { Add, Mul, Min, Max, MinOrNan, MaxOrNan, And, Or, Xor };

/// Of a value that is such an operation.
std::optional<Combiner> combiner_of(Term value);
bool is_idempotent(Combiner combiner);

/// The parts of a fold, with new variables.
FoldParts opened(Terms& terms, Term value);

/// A step `state OP term`.
struct Reduction {
  Combiner combiner;
  Term term;
  bool state_first;
};

std::optional<Reduction> as_reduction(const FoldParts& fold);

/// The condition under which `value` is the identity. Zero times an input is not: that may be infinite.
Term is_identity(Definitions& definitions, Combiner combiner, Term value);

}  // namespace tirproof::detail::proof
