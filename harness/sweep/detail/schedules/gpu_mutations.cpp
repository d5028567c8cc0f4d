// Mutations that make kernels, in the ways that MetaSchedule and dlight do.
#include <algorithm>

#include "harness/sweep/detail/cases/legality.h"
#include "harness/sweep/detail/schedules/schedule_builder.h"

namespace tirproof::detail::sweep {
namespace {

constexpr ThreadAxis kBlockY{ThreadLevel::Block, 1}, kThreadY{ThreadLevel::Thread, 1},
    kVirtualX{ThreadLevel::Virtual, 0};

void bind(ScheduleBuilder& builder, const LoopRef& loop, ThreadAxis axis) {
  builder.step("bind", {loop, thread_tag(axis)});
}

// A loop at the top of the function that is in no kernel yet.
Stmt any_free_nest(ScheduleBuilder& builder, const ScheduleBuilder::Test& test = {}) {
  std::vector<Stmt> nests = items_of(builder.function().root().body);
  std::erase_if(nests, [&](const Stmt& nest) {
    return nest.as<For>() == nullptr || has_thread_bindings(nest) || (test && !test(nest));
  });
  return builder.rng.pick(nests);
}

std::vector<Stmt> leading_spatial_loops(const Stmt& nest) {
  std::vector<Stmt> loops = nest_from(nest);
  loops.erase(std::ranges::find_if_not(loops, is_spatial), loops.end());
  return loops;
}

// One block, under its spatial loops and then those of its reduction.
bool is_lone_reduction(const Stmt& nest) {
  const std::vector<Stmt> loops = nest_from(nest);
  const Stmt& body = loops.back().as<For>()->body;
  return body.as<Block>() != nullptr && has_init(body) && is_spatial(loops[0]) && !is_spatial(loops.back()) &&
         std::ranges::is_partitioned(loops, is_spatial);
}

std::vector<Stmt> reduce_loops(const Stmt& nest) {
  std::vector<Stmt> loops = nest_from(nest);
  std::erase_if(loops, is_spatial);
  return loops;
}

void bind_one_loop(ScheduleBuilder& builder) {
  const LoopRef loop = builder.loop(builder.likely_loop(is_spatial));
  bind(builder, loop, builder.rng.pick({kBlockX, kBlockY, kThreadX, kThreadX, kThreadY, kVirtualX}));
}

void thread_for_each_element(ScheduleBuilder& builder) {
  const LoopRef all = builder.fuse(leading_spatial_loops(any_free_nest(builder)));
  const std::vector<LoopRef> pieces = builder.split(all, {Value(), builder.rng.pick({2, 3, 4, 8, 32})});
  bind(builder, pieces[0], kBlockX);
  bind(builder, pieces[1], kThreadX);
}

void reduce_across_threads(ScheduleBuilder& builder) {
  const Stmt nest = any_free_nest(builder, is_lone_reduction);
  const LoopRef steps = builder.fuse(reduce_loops(nest));
  LoopRef rows = builder.fuse(leading_spatial_loops(nest));
  const bool along_x = builder.rng.percent(75);
  if (builder.rng.percent(35)) {
    const std::vector<LoopRef> pieces = builder.split(rows, {Value(), builder.rng.between(2, 4)});
    bind(builder, pieces[1], along_x ? kThreadY : kThreadX);
    rows = pieces[0];
  }
  bind(builder, rows, kBlockX);
  const std::vector<LoopRef> pieces = builder.split(steps, {Value(), builder.rng.pick({2, 3, 4, 8, 12, 40})});
  bind(builder, pieces[1], !builder.rng.percent(90) ? kBlockY : along_x ? kThreadX : kThreadY);
}

void cooperative_fetch(ScheduleBuilder& builder, const BlockRef& block, const LoopRef& under,
                       std::int64_t threads) {
  const std::int64_t reads = std::ssize(builder.schedule().get(block).as<Block>()->reads);
  const std::string scope = scope_name(builder.rng.percent(90) ? Shared : Local);
  const BlockRef copy =
      builder.step("cache_read", {block, builder.rng.between(0, reads - 1), scope}).get<BlockRef>();
  builder.step("compute_at", {copy, under}, {{"preserve_unit_loops", true}});
  std::vector<Stmt> loops = builder.loops_of(copy);
  loops.erase(loops.begin(),
              loops.begin() + std::ssize(builder.site(builder.schedule().get(under)).loops()) + 1);
  const std::vector<LoopRef> pieces =
      builder.split(builder.fuse(loops), {Value(), threads, builder.rng.pick({1, 1, 2, 4})});
  bind(builder, pieces[1], kThreadX);
  if (builder.rng.percent(60)) builder.step("vectorize", {pieces[2]});
  if (builder.rng.percent(25)) builder.step("storage_align", {copy, 0, 0, 8, builder.rng.pick({1, 4})});
}

// Each thread keeps a tile in registers, and the block fetches operands into shared memory.
void tiled_kernel(ScheduleBuilder& builder) {
  const Stmt nest = any_free_nest(builder, is_lone_reduction);
  const BlockRef block = builder.block(sched::outer_blocks(nest)[0]);
  const std::vector<Stmt> spatial = leading_spatial_loops(nest);
  const Stmt reduce = reduce_loops(nest)[0];
  const std::int64_t threads = builder.rng.between(2, 4);
  const std::vector<LoopRef> tiles =
      builder.split(builder.rng.percent(50) ? builder.fuse(spatial) : builder.loop(spatial.back()),
                    {Value(), threads, builder.rng.between(1, 2)});
  const std::vector<LoopRef> steps =
      builder.split(builder.loop(reduce), {Value(), builder.factor_for(reduce)});
  builder.reorder({steps[0], steps[1], tiles[2]});
  bind(builder, tiles[0], kBlockX);
  bind(builder, tiles[1], kThreadX);
  if (builder.rng.percent(20)) bind(builder, tiles[2], kVirtualX);
  if (builder.rng.percent(70)) {
    const Value copy = builder.step("cache_write", {block, 0, scope_name(Local)});
    builder.step("reverse_compute_at", {copy, tiles[builder.rng.percent(90) ? 1 : 0]});
  }
  for (const int chance : {80, 30}) {
    if (builder.rng.percent(chance)) cooperative_fetch(builder, block, steps[0], threads);
  }
  if (builder.rng.percent(50)) builder.step("decompose_reduction", {block, steps[0]});
  if (builder.rng.percent(40))
    builder.step("annotate", {steps[0], "software_pipeline_stage", Value::List{0, 1}});
}

}  // namespace

std::vector<Mutation> gpu_mutations() {
  return {{bind_one_loop, 0, 20},
          {thread_for_each_element, 0, 30},
          {reduce_across_threads, 0, 25},
          {tiled_kernel, 0, 60}};
}

void bind_the_rest(ScheduleBuilder& builder) {
  for (const Stmt& nest : items_of(builder.function().root().body)) {
    if (has_thread_bindings(nest) || (nest.as<For>() == nullptr && nest.as<Block>() == nullptr)) continue;
    const Value top = nest.as<For>() != nullptr ? Value(builder.loop(nest)) : Value(builder.block(nest));
    const bool one_block = sched::outer_blocks(nest).size() == 1;
    const Value loop = nest.as<For>() != nullptr && is_spatial(nest) && one_block
                           ? top
                           : builder.step("add_unit_loop", {top});
    bind(builder, loop.get<LoopRef>(), builder.rng.pick({kBlockX, kThreadX}));
  }
}

}  // namespace tirproof::detail::sweep
