// The rules of the built-in space, each a Rule. built_in.cpp has the order in which they are tried.
#pragma once

#include "harness/tune/detail/space/space.h"

namespace tirproof::detail::tune {

/// Inlines an elementwise stage whose readers are all elementwise.
bool inline_elementwise(Space& space, const Stage& stage);
/// Products and convolutions: a sum of the products of two operands.
bool is_contraction(const Stage& stage);
/// Fuses a contraction with an earlier one and with the reductions between them, as in attention.
bool schedule_chain(Space& space, const Stage& stage);
/// Register tiles, cache blocks and packing.
bool schedule_contraction(Space& space, const Stage& stage);
/// Inlines an elementwise stage that a reduction reads.
bool inline_into_reduction(Space& space, const Stage& stage);
/// Gives each thread a part of a reduction that has too few results to share.
bool share_reduction(Space& space, const Stage& stage);
/// Computes a stage tile by tile, with the stages that lead to it, and reduces rows in vector lanes.
bool fuse_producers(Space& space, const Stage& stage);
/// Vectors, tiles and threads for one stage, in its own order of summation.
bool schedule_alone(Space& space, const Stage& stage);

/// A nest at the root that is no stage: its blocks keep their places, and each gets vectors in its own loops.
void schedule_in_place(Space& space, const Stmt& nest);

enum class Rules : std::uint8_t { All, WithoutContractions };

/// Schedules the whole function.
void apply_rules(Space& space, Rules rules = Rules::All);

}  // namespace tirproof::detail::tune
