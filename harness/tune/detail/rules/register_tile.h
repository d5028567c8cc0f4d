// Which loops of a contraction are kept in registers, and how much of each.
#pragma once

#include "harness/tune/detail/rules/contraction_plan.h"

namespace tirproof::detail::tune {

/// Fills in the tile, the weights and the three lists of loops.
ContractionPlan plan_register_tile(Space& space, const Stage& stage);

/// Whether each index of the operand is a loop's variable or a constant, so that it can be laid out by loops.
bool can_pack(const Stage& stage, const Stage::Access& operand);

inline std::int64_t ceil_quotient(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

}  // namespace tirproof::detail::tune
