// Mutations whose result depends on how TVM lowers it: where it puts a buffer, and which annotations, labels
// and regions it trusts.
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "harness/sweep/detail/cases/legality.h"
#include "harness/sweep/detail/schedules/schedule_builder.h"

namespace tirproof::detail::sweep {
namespace {

using sched::Side;

// Puts a copy of one of the block's buffers, or a block that it needs, under one of its loops.
BlockRef stage_under(ScheduleBuilder& builder, const Stmt& block, const LoopRef& loop) {
  const std::vector<Stmt> producers = sched::producers_of(builder.site(block));
  const bool copies = producers.empty() || builder.rng.percent(50);
  const Side side = copies && builder.rng.percent(35) ? Side::Write : Side::Read;
  const BlockRef stage = !copies ? builder.block(builder.rng.pick(producers))
                                 : builder
                                       .step(side == Side::Read ? "cache_read" : "cache_write",
                                             {builder.block(block), builder.any_region(block, side),
                                              scope_name(builder.rng.pick({Global, Local, Shared}))})
                                       .get<BlockRef>();
  builder.step(side == Side::Read ? "compute_at" : "reverse_compute_at", {stage, loop});
  return stage;
}

void buffer_in_concurrent_loop(ScheduleBuilder& builder) {
  const Stmt block = builder.any_block();
  std::vector<Stmt> loops = builder.site(block).loops();
  std::erase_if(loops, [](const Stmt& loop) { return !is_spatial(loop) || !is_plain(loop); });
  const LoopRef loop = builder.loop(builder.rng.pick(loops));
  stage_under(builder, block, loop);
  builder.step(builder.rng.pick({"vectorize", "vectorize", "parallel", "unroll"}), {loop});
}

// Once one loop holds a producer and its consumer, TVM allocates what they share inside it.
void merge_with_consumer(ScheduleBuilder& builder) {
  const Stmt consumer =
      builder.any_block([&](const Stmt& block) { return !sched::producers_of(builder.site(block)).empty(); });
  const std::vector<Stmt> first = builder.site(sched::producers_of(builder.site(consumer)).back()).loops();
  const std::vector<Stmt> second = builder.site(consumer).loops();
  const std::int64_t depth = builder.rng.between(0, std::min(std::ssize(first), std::ssize(second)) - 1);
  builder.step("merge", {builder.loop(first[depth]), builder.loop(second[depth])});
}

// What a software pipeline gives a stage each.
std::int64_t statements_in(const Stmt& loop) {
  const Stmt& body = loop.as<For>()->body;
  return std::ssize(items_of(body.as<Block>() != nullptr ? body.as<Block>()->body : body));
}

void software_pipeline(ScheduleBuilder& builder) {
  const auto is_serial = [](const Stmt& loop) {
    return loop.as<For>()->kind == LoopKind::Serial && is_plain(loop);
  };
  const Stmt chosen = builder.any_loop(is_serial);
  const LoopRef loop = builder.loop(chosen);
  if (statements_in(chosen) < 2 || builder.rng.percent(25))
    stage_under(builder, builder.rng.pick(sched::outer_blocks(chosen)), loop);
  std::vector<std::int64_t> stages(statements_in(builder.schedule().get(loop)));
  for (std::int64_t& stage : stages) stage = builder.rng.between(0, 2);
  // TVM refuses a reader at an earlier stage than its writer.
  if (builder.rng.percent(85)) std::ranges::sort(stages);
  std::vector<std::int64_t> order(stages.size());
  std::iota(order.begin(), order.end(), 0);
  builder.step("annotate", {loop, "software_pipeline_stage", stages});
  builder.step("annotate", {loop, "software_pipeline_order",
                            builder.rng.percent(65) ? order : builder.rng.shuffled(order)});
  if (builder.rng.percent(5))
    builder.step("annotate", {loop, "software_pipeline_async_stages", Value::List{0}});
  // Most later mutations would change the number of statements, and TVM would then build nothing.
  if (builder.rng.percent(80)) builder.limit_steps(0);
}

void annotate_loop(ScheduleBuilder& builder) {
  const LoopRef loop = builder.loop(builder.any_loop());
  if (builder.rng.percent(50)) {
    builder.step("annotate", {loop, "pragma_auto_unroll_max_step", builder.rng.pick({4, 16, 64})});
    builder.step("annotate", {loop, "pragma_unroll_explicit", builder.rng.between(0, 1)});
    return;
  }
  builder.step("annotate",
               {loop,
                builder.rng.pick({"pragma_loop_partition_hint", "pragma_loop_partition_hint", "pragma_unroll",
                                  "pragma_debug_skip_region", "pragma_parallel_launch_point",
                                  "pragma_parallel_stride_pattern", "irregular_loop_mark"}),
                1});
}

void annotate_stage(ScheduleBuilder& builder) {
  const Stmt block = builder.any_block();
  const BlockRef stage =
      stage_under(builder, block, builder.loop(builder.rng.pick(builder.site(block).loops())));
  if (builder.rng.percent(50)) {
    builder.step("storage_align", {stage, 0, builder.rng.pick({0, -2, -1}), builder.rng.pick({2, 4, 8}),
                                   builder.rng.between(0, 3)});
    return;
  }
  const std::string key =
      builder.rng.pick({"double_buffer_scope", "double_buffer_scope", "permuted_layout", "auto_copy"});
  builder.step("annotate", {stage, key, key == "double_buffer_scope" ? 0 : 1});
}

// Says that a block touches nothing of a buffer, or only one element.
void understate_region(ScheduleBuilder& builder) {
  if (!builder.may_waive_checks) throw Discard{};
  const Stmt stmt = builder.any_block();
  const Block& block = *stmt.as<Block>();
  const Side side = builder.rng.pick({Side::Read, Side::Write});
  const char* const word = side == Side::Read ? "read" : "write";
  const std::int64_t index = builder.any_region(stmt, side);
  if (builder.rng.percent(50) || block.axes.empty()) {
    builder.step("unsafe_hide_buffer_access", {builder.block(stmt), word, Value::List{index}});
    return;
  }
  std::vector<std::string> names;
  for (std::size_t i = 0; i < block.axes.size(); ++i) names.push_back(fmt::format("i{}", i));
  const std::vector<std::string> ends(sched::region_at(block, {side, index}).ranges.size(), "0, 1");
  if (ends.empty()) throw Discard{};
  builder.step("annotate_buffer_access",
               {builder.block(stmt), index, word,
                index_map(fmt::format("lambda {}: ({},)", fmt::join(names, ", "), fmt::join(ends, ", ")))});
}

}  // namespace

std::vector<Mutation> lowering_mutations() {
  return {{buffer_in_concurrent_loop, 8, 0},
          {merge_with_consumer, 8, 0},
          {software_pipeline, 14, 0},
          {annotate_loop, 6, 0},
          {annotate_stage, 6, 0},
          {understate_region, 3, 0}};
}

}  // namespace tirproof::detail::sweep
