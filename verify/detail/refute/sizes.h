// The symbolic sizes and integer scalars worth trying.
#pragma once

#include <vector>

#include "verify/detail/refute/problem.h"
#include "verify/detail/refute/refute.h"

namespace tirproof::detail::refute {

/// Each is admissible. The smallest come first, and then those of the leads.
std::vector<Sizes> candidate_sizes(const Problem& problem, const std::vector<Lead>& leads);

/// Sizes are at least 1, values fit their types, no extent is negative, and the assumptions hold.
bool is_admissible(const Problem& problem, const Sizes& sizes);

/// An overflow is a fault only at sizes that are tiny or that an assumption bounds.
bool must_not_overflow(const Problem& problem, const Sizes& sizes);

/// Whether each size that the lead names has the lead's value.
bool agrees_with(const Sizes& sizes, const Lead& lead);

}  // namespace tirproof::detail::refute
