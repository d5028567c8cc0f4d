// Which loops of a contraction are kept in registers, and how much of each.
#pragma once

#include "harness/tune/detail/rules/contraction_plan.h"

namespace tirproof::detail::tune {

/// Fills in the tile, the weights and the three lists of loops.
ContractionPlan plan_register_tile(Space& space, const Stage& stage);

/// How far an operand moves in one step of the innermost depth loop that it follows.
std::int64_t depth_stride(const Stage& stage, const Stage::Access& operand);

inline std::int64_t ceil_quotient(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

}  // namespace tirproof::detail::tune
