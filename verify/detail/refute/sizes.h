// The symbolic sizes and integer scalars worth trying.
#pragma once

#include <vector>

#include "verify/detail/obligations/hint.h"
#include "verify/detail/refute/problem.h"

namespace tirproof::detail::refute {

/// Each is admissible. The smallest come first, and then those of the hints.
std::vector<Sizes> candidate_sizes(const Problem& problem, const std::vector<CounterexampleHint>& hints);

/// Sizes are at least 1, values fit their types, no extent is negative, and the assumptions hold.
bool is_admissible(const Problem& problem, const Sizes& sizes);

/// An overflow is a fault only at sizes that are tiny or that an assumption bounds.
bool must_not_overflow(const Problem& problem, const Sizes& sizes);

/// Whether each size that the hint names has the hint's value.
bool agrees_with(const Sizes& sizes, const CounterexampleHint& hint);

}  // namespace tirproof::detail::refute
