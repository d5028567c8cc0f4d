// Reductions whose terms are taken in another order: in vector lanes, or by several threads.
#include <algorithm>
#include <bit>

#include "harness/tune/detail/rules/loops.h"
#include "harness/tune/detail/rules/rules.h"
#include "ir/core/visit.h"

namespace tirproof::detail::tune {
namespace {

/// As an argmax does, whose terms the prover can reorder only by following every path.
bool selects(const Stage& stage) {
  bool found = false;
  visit(stage.stmt, [&](const Stmt& stmt) {
    for (const Expr& expr : own_exprs(stmt))
      found |= any_node(expr, [](const Expr& node) { return node.op() == Op::Select; });
  });
  return found && !stage.combiner;
}

}  // namespace

std::vector<BlockRef> reduce_in_lanes(Space& space, const Stage& stage) {
  constexpr std::int64_t kLastLanes = 4;
  const std::optional<std::size_t> along = vector_loop(space.machine, stage, Along::AnyLoop);
  const bool keeps_order = space.exact && is_float(stage.write.buffer->type);
  if (!along || !stage.loops[*along].reduces || keeps_order || selects(stage)) return {};
  std::vector<BlockRef> partials;
  const bool done = space.attempt(stage.block.name + ".rfactor", [&] {
    Schedule& schedule = space.schedule;
    const std::vector<LoopRef> loops = schedule.get_loops(stage.block);
    auto [loop, extent] =
        fuse_contiguous(space, stage, {loops.end() - std::ssize(stage.loops), loops.end()}, *along);
    const auto lanes =
        std::min<std::int64_t>(vector_lanes(space.machine, stage), std::bit_floor<std::uint64_t>(extent));
    const std::int64_t guess = extent >= 16 * lanes ? 4 : extent >= 4 * lanes ? 2 : 1;
    const std::int64_t widest =
        lanes * (extent < 2 * lanes ? 1 : space.choose("vectors", {1, 2, 4, 8}, guess));
    std::vector<std::int64_t> widths{widest};
    for (const std::int64_t width : {lanes, kLastLanes})
      if (width < widths.back()) widths.push_back(width);
    for (const std::int64_t width : widths) {
      loop = schedule.split(loop, {{}, width})[1];
      partials.insert(partials.begin(), schedule.rfactor(loop, static_cast<int>(stage.write.indices.size())));
    }
    return true;
  });
  return done ? partials : std::vector<BlockRef>{};
}

bool share_reduction(Space& space, const Stage& stage) {
  const std::int64_t threads = space.machine.threads;
  const auto first =
      std::ranges::find_if(stage.loops, [](const Stage::Loop& loop) { return loop.extent > 1; });
  const bool few_results = stage.write.bytes < threads * space.machine.vector_bits / 8;
  if (first == stage.loops.end() || !first->reduces || first->symbolic || first->extent % threads != 0 ||
      !few_results || space.exact || !worth_threads(space, stage.iterations()))
    return false;
  const LoopRef loop = space.schedule.get_loops(stage.block)[first - stage.loops.begin()];
  space.schedule.rfactor(space.schedule.split(loop, {threads, {}})[0], 0);
  return true;
}

}  // namespace tirproof::detail::tune
