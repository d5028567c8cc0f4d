// The loops of one block: which of them runs in vector lanes, and the tiles round it.
#pragma once

#include "harness/tune/detail/space/space.h"

namespace tirproof::detail::tune {

/// Roughly the instructions that `expr` takes in each iteration of the loop over `var`.
std::int64_t instructions(const Expr& expr, const Var& var);

/// The lanes of a vector of the widest values that the stage computes.
std::int64_t vector_lanes(const Machine& machine, const Stage& stage);

enum class Along : std::uint8_t { SpatialLoops, AnyLoop };

/// The loop along which vectors cost least for each element, unless scalars cost less.
std::optional<std::size_t> vector_loop(const Machine& machine, const Stage& stage, Along along);

/// Fuses loop `last` with those before it while all accesses run on from one into the next, and its length
/// leaves lanes idle. Returns the new loop and its extent.
std::pair<LoopRef, std::int64_t> fuse_contiguous(Space& space, const Stage& stage,
                                                 const std::vector<LoopRef>& loops, std::size_t last);

/// Turns a reduction that is best vectorized along its terms into partial results in lanes, which narrower
/// and narrower vectors then fold. Returns the new blocks, consumers first.
std::vector<BlockRef> reduce_in_lanes(Space& space, const Stage& stage);

/// Whether so many iterations are worth waking other threads for.
bool worth_threads(Space& space, std::int64_t iterations);

/// Orders, tiles and vectorizes the block's loops from `first_loop` on. Only a whole nest gets threads.
void schedule_loops(Space& space, const BlockRef& block, std::size_t first_loop);

}  // namespace tirproof::detail::tune
