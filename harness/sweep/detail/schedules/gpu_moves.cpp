// Moves that make kernels, in the ways that MetaSchedule and dlight do.
#include <algorithm>

#include "harness/sweep/detail/cases/legality.h"
#include "harness/sweep/detail/schedules/draft.h"

namespace tirproof::detail::sweep {
namespace {

void bind(Draft& draft, const LoopRef& loop, const char* thread) { draft.step("bind", {loop, thread}); }

// A loop at the top of the function that is in no kernel yet.
Stmt any_free_nest(Draft& draft, const Draft::Test& test = {}) {
  std::vector<Stmt> nests = items_of(draft.function().root().body);
  std::erase_if(nests, [&](const Stmt& nest) {
    return nest.as<For>() == nullptr || has_thread_bindings(nest) || (test && !test(nest));
  });
  return draft.dice.pick(nests);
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

void bind_one_loop(Draft& draft) {
  const LoopRef loop = draft.loop(draft.likely_loop(is_spatial));
  bind(draft, loop,
       draft.dice.pick(
           {"blockIdx.x", "blockIdx.y", "threadIdx.x", "threadIdx.x", "threadIdx.y", "vthread.x"}));
}

void thread_for_each_element(Draft& draft) {
  const LoopRef all = draft.fuse(leading_spatial_loops(any_free_nest(draft)));
  const std::vector<LoopRef> pieces = draft.split(all, {Value(), draft.dice.pick({2, 3, 4, 8, 32})});
  bind(draft, pieces[0], "blockIdx.x");
  bind(draft, pieces[1], "threadIdx.x");
}

void reduce_across_threads(Draft& draft) {
  const Stmt nest = any_free_nest(draft, is_lone_reduction);
  const LoopRef steps = draft.fuse(reduce_loops(nest));
  LoopRef rows = draft.fuse(leading_spatial_loops(nest));
  const bool along_x = draft.dice.percent(75);
  if (draft.dice.percent(35)) {
    const std::vector<LoopRef> pieces = draft.split(rows, {Value(), draft.dice.between(2, 4)});
    bind(draft, pieces[1], along_x ? "threadIdx.y" : "threadIdx.x");
    rows = pieces[0];
  }
  bind(draft, rows, "blockIdx.x");
  const std::vector<LoopRef> pieces = draft.split(steps, {Value(), draft.dice.pick({2, 3, 4, 8, 12, 40})});
  bind(draft, pieces[1], !draft.dice.percent(90) ? "blockIdx.y" : along_x ? "threadIdx.x" : "threadIdx.y");
}

void fetch_together(Draft& draft, const BlockRef& block, const LoopRef& under, std::int64_t threads) {
  const std::int64_t reads = std::ssize(draft.schedule().get(block).as<Block>()->reads);
  const char* scope = draft.dice.percent(90) ? "shared" : "local";
  const BlockRef copy =
      draft.step("cache_read", {block, draft.dice.between(0, reads - 1), scope}).get<BlockRef>();
  draft.step("compute_at", {copy, under}, {{"preserve_unit_loops", true}});
  std::vector<Stmt> loops = draft.loops_of(copy);
  loops.erase(loops.begin(), loops.begin() + std::ssize(draft.site(draft.schedule().get(under)).loops()) + 1);
  const std::vector<LoopRef> pieces =
      draft.split(draft.fuse(loops), {Value(), threads, draft.dice.pick({1, 1, 2, 4})});
  bind(draft, pieces[1], "threadIdx.x");
  if (draft.dice.percent(60)) draft.step("vectorize", {pieces[2]});
  if (draft.dice.percent(25)) draft.step("storage_align", {copy, 0, 0, 8, draft.dice.pick({1, 4})});
}

// Each thread keeps a tile in registers, and the block fetches operands into shared memory.
void tiled_kernel(Draft& draft) {
  const Stmt nest = any_free_nest(draft, is_lone_reduction);
  const BlockRef block = draft.block(sched::outer_blocks(nest)[0]);
  const std::vector<Stmt> spatial = leading_spatial_loops(nest);
  const Stmt reduce = reduce_loops(nest)[0];
  const std::int64_t threads = draft.dice.between(2, 4);
  const std::vector<LoopRef> tiles =
      draft.split(draft.dice.percent(50) ? draft.fuse(spatial) : draft.loop(spatial.back()),
                  {Value(), threads, draft.dice.between(1, 2)});
  const std::vector<LoopRef> steps = draft.split(draft.loop(reduce), {Value(), draft.factor_for(reduce)});
  draft.reorder({steps[0], steps[1], tiles[2]});
  bind(draft, tiles[0], "blockIdx.x");
  bind(draft, tiles[1], "threadIdx.x");
  if (draft.dice.percent(20)) bind(draft, tiles[2], "vthread.x");
  if (draft.dice.percent(70)) {
    const Value copy = draft.step("cache_write", {block, 0, "local"});
    draft.step("reverse_compute_at", {copy, tiles[draft.dice.percent(90) ? 1 : 0]});
  }
  for (const int chance : {80, 30}) {
    if (draft.dice.percent(chance)) fetch_together(draft, block, steps[0], threads);
  }
  if (draft.dice.percent(50)) draft.step("decompose_reduction", {block, steps[0]});
  if (draft.dice.percent(40))
    draft.step("annotate", {steps[0], "software_pipeline_stage", Value::List{0, 1}});
}

}  // namespace

std::vector<Move> gpu_moves() {
  return {{bind_one_loop, 0, 20},
          {thread_for_each_element, 0, 30},
          {reduce_across_threads, 0, 25},
          {tiled_kernel, 0, 60}};
}

void bind_the_rest(Draft& draft) {
  for (const Stmt& nest : items_of(draft.function().root().body)) {
    if (has_thread_bindings(nest) || (nest.as<For>() == nullptr && nest.as<Block>() == nullptr)) continue;
    const Value top = nest.as<For>() != nullptr ? Value(draft.loop(nest)) : Value(draft.block(nest));
    const bool one_block = sched::outer_blocks(nest).size() == 1;
    const Value loop =
        nest.as<For>() != nullptr && is_spatial(nest) && one_block ? top : draft.step("add_unit_loop", {top});
    bind(draft, loop.get<LoopRef>(), draft.dice.pick({"blockIdx.x", "threadIdx.x"}));
  }
}

}  // namespace tirproof::detail::sweep
