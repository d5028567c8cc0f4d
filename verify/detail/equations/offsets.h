// Indices that were cut from a flat offset.
#pragma once

#include "verify/detail/logic/solve.h"

namespace tirproof::detail::proof {

/// Two lists of indices are equal exactly if `in_range` and all the equations hold.
struct IndexEquations {
  std::vector<Equation> equations;
  Term in_range;
};

/// One equation for each index, unless one side is the digits of an offset and the other leaves their range,
/// as a padded index does where its guard fails. The digits then agree with it only under that guard, so the
/// offsets are equated instead.
IndexEquations equate_indices(Terms& terms, std::span<const Term> a, std::span<const Term> b);

}  // namespace tirproof::detail::proof
