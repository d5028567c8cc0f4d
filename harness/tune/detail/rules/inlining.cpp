// Inlining saves a store and a load for each element, and costs its instructions again at each further read.
#include <algorithm>

#include "harness/tune/detail/rules/loops.h"
#include "harness/tune/detail/rules/rules.h"
#include "ir/core/visit.h"

namespace tirproof::detail::tune {
namespace {

/// A value that is used twice at each link of a chain doubles in size with each.
constexpr int kMostInlinedNodes = 300;
/// What it costs to read a stored value instead.
constexpr std::int64_t kCheapInstructions = 3;

bool inline_stage(Space& space, const Stage& stage, bool into_reduction) {
  if (stage.reduces() || stage.write.param || !stage.other_writes.empty()) return false;
  int nodes = 0;
  visit(stage.value, [&](const Expr&) { ++nodes; });
  std::int64_t reads = 0;
  bool reduced = false;
  for (const BlockRef& block : space.readers(stage)) {
    const std::optional<Stage> reader = space.stage(block);
    if (!reader) return false;
    reduced |= reader->reduces();
    reads +=
        reader->iterations() * std::ranges::count(reader->reads, stage.write.buffer, &Stage::Access::buffer);
  }
  if (reads == 0 || reduced != into_reduction || nodes > kMostInlinedNodes) return false;
  if (reads > stage.iterations()) {
    const auto along = vector_loop(space.machine, stage, Along::SpatialLoops);
    const bool cheap = !along || instructions(stage.value, stage.loops[*along].var) <= kCheapInstructions;
    if (!space.choose_whether("recompute", cheap)) return true;
  }
  space.schedule.compute_inline(stage.block);
  return true;
}

}  // namespace

bool inline_elementwise(Space& space, const Stage& stage) { return inline_stage(space, stage, false); }

bool inline_into_reduction(Space& space, const Stage& stage) { return inline_stage(space, stage, true); }

}  // namespace tirproof::detail::tune
