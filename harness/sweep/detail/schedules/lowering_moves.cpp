// Moves whose result depends on how TVM lowers it: where it puts a buffer, and which annotations, labels and
// regions it trusts.
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "harness/sweep/detail/cases/legality.h"
#include "harness/sweep/detail/schedules/draft.h"
#include "schedule/analysis/stages.h"

namespace tirproof::detail::sweep {
namespace {

using sched::Side;

std::int64_t any_region(Draft& draft, const Stmt& block, Side side) {
  return draft.dice.between(0, std::ssize(sched::regions_of(*block.as<Block>(), side)) - 1);
}

// Puts a copy of one of the block's buffers, or a block that it needs, under one of its loops.
BlockRef stage_under(Draft& draft, const Stmt& block, const LoopRef& loop) {
  const std::vector<Stmt> producers = sched::producers_of(draft.site(block));
  const bool copies = producers.empty() || draft.dice.percent(50);
  const Side side = copies && draft.dice.percent(35) ? Side::Write : Side::Read;
  const BlockRef stage = !copies ? draft.block(draft.dice.pick(producers))
                                 : draft
                                       .step(side == Side::Read ? "cache_read" : "cache_write",
                                             {draft.block(block), any_region(draft, block, side),
                                              draft.dice.pick({"global", "local", "shared"})})
                                       .get<BlockRef>();
  draft.step(side == Side::Read ? "compute_at" : "reverse_compute_at", {stage, loop});
  return stage;
}

void buffer_in_concurrent_loop(Draft& draft) {
  const Stmt block = draft.any_block();
  std::vector<Stmt> loops = draft.site(block).loops();
  std::erase_if(loops, [](const Stmt& loop) { return !is_spatial(loop) || !is_plain(loop); });
  const LoopRef loop = draft.loop(draft.dice.pick(loops));
  stage_under(draft, block, loop);
  draft.step(draft.dice.pick({"vectorize", "vectorize", "parallel", "unroll"}), {loop});
}

// Once one loop holds a producer and its consumer, TVM allocates what they share inside it.
void merge_with_consumer(Draft& draft) {
  const Stmt consumer =
      draft.any_block([&](const Stmt& block) { return !sched::producers_of(draft.site(block)).empty(); });
  const std::vector<Stmt> first = draft.site(sched::producers_of(draft.site(consumer)).back()).loops();
  const std::vector<Stmt> second = draft.site(consumer).loops();
  const std::int64_t depth = draft.dice.between(0, std::min(std::ssize(first), std::ssize(second)) - 1);
  draft.step("merge", {draft.loop(first[depth]), draft.loop(second[depth])});
}

// What a software pipeline gives a stage each.
std::int64_t statements_in(const Stmt& loop) {
  const Stmt& body = loop.as<For>()->body;
  return std::ssize(items_of(body.as<Block>() != nullptr ? body.as<Block>()->body : body));
}

void software_pipeline(Draft& draft) {
  const auto is_serial = [](const Stmt& loop) {
    return loop.as<For>()->kind == LoopKind::Serial && is_plain(loop);
  };
  const Stmt chosen = draft.any_loop(is_serial);
  const LoopRef loop = draft.loop(chosen);
  if (statements_in(chosen) < 2 || draft.dice.percent(25))
    stage_under(draft, draft.dice.pick(sched::outer_blocks(chosen)), loop);
  std::vector<std::int64_t> stages(statements_in(draft.schedule().get(loop)));
  for (std::int64_t& stage : stages) stage = draft.dice.between(0, 2);
  // TVM refuses a reader at an earlier stage than its writer.
  if (draft.dice.percent(85)) std::ranges::sort(stages);
  std::vector<std::int64_t> order(stages.size());
  std::iota(order.begin(), order.end(), 0);
  draft.step("annotate", {loop, "software_pipeline_stage", stages});
  draft.step("annotate",
             {loop, "software_pipeline_order", draft.dice.percent(65) ? order : draft.dice.shuffled(order)});
  if (draft.dice.percent(5)) draft.step("annotate", {loop, "software_pipeline_async_stages", Value::List{0}});
  // Most later moves would change the number of statements, and TVM would then build nothing.
  if (draft.dice.percent(80)) draft.limit_steps(0);
}

void annotate_loop(Draft& draft) {
  const LoopRef loop = draft.loop(draft.any_loop());
  if (draft.dice.percent(50)) {
    draft.step("annotate", {loop, "pragma_auto_unroll_max_step", draft.dice.pick({4, 16, 64})});
    draft.step("annotate", {loop, "pragma_unroll_explicit", draft.dice.between(0, 1)});
    return;
  }
  draft.step("annotate",
             {loop,
              draft.dice.pick({"pragma_loop_partition_hint", "pragma_loop_partition_hint", "pragma_unroll",
                               "pragma_debug_skip_region", "pragma_parallel_launch_point",
                               "pragma_parallel_stride_pattern", "irregular_loop_mark"}),
              1});
}

void annotate_stage(Draft& draft) {
  const Stmt block = draft.any_block();
  const BlockRef stage = stage_under(draft, block, draft.loop(draft.dice.pick(draft.site(block).loops())));
  if (draft.dice.percent(50)) {
    draft.step("storage_align", {stage, 0, draft.dice.pick({0, -2, -1}), draft.dice.pick({2, 4, 8}),
                                 draft.dice.between(0, 3)});
    return;
  }
  const std::string key =
      draft.dice.pick({"double_buffer_scope", "double_buffer_scope", "permuted_layout", "auto_copy"});
  draft.step("annotate", {stage, key, key == "double_buffer_scope" ? 0 : 1});
}

// Says that a block touches nothing of a buffer, or only one element.
void understate_region(Draft& draft) {
  if (!draft.may_waive_checks) throw DeadEnd{};
  const Stmt stmt = draft.any_block();
  const Block& block = *stmt.as<Block>();
  const Side side = draft.dice.pick({Side::Read, Side::Write});
  const char* const word = side == Side::Read ? "read" : "write";
  const std::int64_t index = any_region(draft, stmt, side);
  if (draft.dice.percent(50) || block.axes.empty()) {
    draft.step("unsafe_hide_buffer_access", {draft.block(stmt), word, Value::List{index}});
    return;
  }
  std::vector<std::string> names;
  for (std::size_t i = 0; i < block.axes.size(); ++i) names.push_back(fmt::format("i{}", i));
  const std::vector<std::string> ends(sched::region_at(block, {side, index}).ranges.size(), "0, 1");
  if (ends.empty()) throw DeadEnd{};
  draft.step("annotate_buffer_access",
             {draft.block(stmt), index, word,
              index_map(fmt::format("lambda {}: ({},)", fmt::join(names, ", "), fmt::join(ends, ", ")))});
}

}  // namespace

std::vector<Move> lowering_moves() {
  return {{buffer_in_concurrent_loop, 8, 0},
          {merge_with_consumer, 8, 0},
          {software_pipeline, 14, 0},
          {annotate_loop, 6, 0},
          {annotate_stage, 6, 0},
          {understate_region, 3, 0}};
}

}  // namespace tirproof::detail::sweep
