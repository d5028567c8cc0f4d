// Nests that are fused or tiled by hand, guarded, triangular or opaque. Their labels and strides say less
// than a stage's, so each step here is an attempt of its own, which stands if it is proved.
#include <algorithm>

#include "harness/tune/detail/rules/loops.h"
#include "harness/tune/detail/rules/rules.h"
#include "ir/core/visit.h"

namespace tirproof::detail::tune {
namespace {

template <typename Kind>
std::vector<const Kind*> all_in(const Stmt& nest) {
  std::vector<const Kind*> found;
  visit(nest, [&](const Stmt& stmt) {
    if (stmt.as<Kind>() != nullptr) found.push_back(stmt.as<Kind>());
  });
  return found;
}

bool is_serial(const Stmt& nest) {
  return std::ranges::all_of(all_in<For>(nest),
                             [](const For* loop) { return loop->kind == LoopKind::Serial; });
}

/// How many of the block's loops hold more than it.
std::size_t shared_loops(Schedule& schedule, const BlockRef& block) {
  const std::vector<LoopRef> loops = schedule.get_loops(block);
  std::size_t count = loops.size();
  for (Stmt inner = schedule.get(block);
       count > 0 && schedule.get(loops[count - 1]).as<For>()->body.same_as(inner);)
    inner = schedule.get(loops[--count]);
  return count;
}

bool schedule_own_loops(Space& space, const BlockRef& block) {
  const Stage stage = space.placed(block, shared_loops(space.schedule, block));
  for (const BlockRef& partial : reduce_in_lanes(space, stage))
    schedule_loops(space, partial, shared_loops(space.schedule, partial));
  schedule_loops(space, block, shared_loops(space.schedule, block));
  return true;
}

/// Makes the innermost loop vectorized or the outermost parallel, unless the block says that it carries a
/// value.
bool mark_loop(Space& space, const BlockRef& block, LoopKind kind) {
  Schedule& schedule = space.schedule;
  const std::vector<LoopRef> loops = schedule.get_loops(block);
  if (loops.empty()) return false;
  const LoopRef& loop = kind == LoopKind::Parallel ? loops.front() : loops.back();
  const Stmt stmt = schedule.get(loop);
  const bool carries = std::ranges::any_of(schedule.get(block).as<Block>()->axes, [&](const Axis& axis) {
    return (axis.kind == AxisKind::Reduce || axis.kind == AxisKind::Scan) && uses(axis.binding, loop.var);
  });
  if (carries || stmt.as<For>()->kind != LoopKind::Serial || stmt.as<For>()->extent.is_int(1)) return false;
  if (kind == LoopKind::Parallel) {
    schedule.parallel(loop);
  } else if (all_in<For>(stmt).size() == 1) {
    schedule.vectorize(loop);
  }
  return true;
}

}  // namespace

void schedule_in_place(Space& space, const Stmt& nest) {
  if (!is_serial(nest)) return;
  const std::string function = space.schedule.function().name;
  const std::vector<const Block*> blocks = all_in<Block>(nest);
  for (const Block* block : blocks) {
    const BlockRef ref(function, *block);
    if (!all_in<Block>(block->body).empty()) continue;
    const auto is_labelled = [](const Axis& axis) {
      return axis.kind == AxisKind::Spatial || axis.kind == AxisKind::Reduce;
    };
    if (std::ranges::all_of(block->axes, is_labelled) && all_in<For>(block->body).empty())
      space.attempt(block->name + ".loops", [&] { return schedule_own_loops(space, ref); }, /*needed=*/true);
    space.attempt(block->name + ".vectorize", [&] { return mark_loop(space, ref, LoopKind::Vectorized); });
  }
  if (blocks.empty() || space.machine.threads == 1) return;
  space.attempt(blocks.back()->name + ".parallel",
                [&] { return mark_loop(space, BlockRef(function, *blocks.back()), LoopKind::Parallel); });
}

}  // namespace tirproof::detail::tune
