// Operands in the order in which a register tile reads them, and copies that transpose.
#pragma once

#include "harness/tune/detail/rules/contraction_plan.h"

namespace tirproof::detail::tune {

/// Whether each index of the operand is a loop's variable or a constant, so that it can be laid out by loops.
bool can_pack(const Stage& stage, const Stage::Access& operand);

/// Makes `block`, which computes `stage`, read an operand in panels. A copy goes inside the `outer` loops.
void pack(Space& space, const BlockRef& block, const Stage& stage, const ContractionPlan& plan,
          const Packing& packing, const std::vector<LoopRef>& outer);

/// Lays the result of `block`, an intermediate, out with the dimension that `loop` indexes last.
void put_last(Schedule& schedule, const BlockRef& block, const Stage& stage, Position loop);

/// A block that reads along one of its `loops` and writes along another goes in squares, which the back end
/// transposes in registers.
void transpose_in_squares(Space& space, const std::vector<LoopRef>& loops, Position read, Position written);

}  // namespace tirproof::detail::tune
