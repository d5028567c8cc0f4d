// Mutations that reshape loops, or mark them.
#include <algorithm>
#include <numeric>

#include "harness/sweep/detail/cases/legality.h"
#include "harness/sweep/detail/schedules/schedule_builder.h"

namespace tirproof::detail::sweep {
namespace {

bool has_inner_loop(const Stmt& loop) { return loop.as<For>()->body.as<For>() != nullptr; }

void split(ScheduleBuilder& builder) {
  const Stmt loop = builder.any_loop(is_plain);
  Value::List factors = {builder.factor_for(loop)};
  if (builder.rng.percent(15)) factors.emplace_back(builder.rng.between(1, 3));
  factors.insert(
      factors.begin() + (builder.rng.percent(70) ? 0 : builder.rng.between(0, std::ssize(factors))), Value());
  Value::Dict keywords;
  if (builder.rng.percent(20)) keywords.emplace_back("preserve_unit_iters", false);
  if (builder.rng.percent(10) && builder.may_waive_checks) keywords.emplace_back("disable_predication", true);
  builder.step("split", {builder.loop(loop), factors}, keywords);
}

void split_by_sample(ScheduleBuilder& builder) {
  const LoopRef loop = builder.loop(builder.any_loop(is_plain));
  if (builder.rng.percent(33)) {
    builder.step("sample_categorical", {Value::List{2, 3, 4}, Value::List{0.25, 0.25, 0.5}});
    builder.split(loop, {Value(), previous_result()});
    return;
  }
  builder.step(builder.rng.pick({"sample_perfect_tile", "sample_partitioned_tile"}),
               {loop, builder.rng.between(2, 3)});
  builder.step("split", {loop, previous_result()});
}

void fuse(ScheduleBuilder& builder) {
  std::vector<Stmt> nest = nest_from(builder.any_loop(has_inner_loop));
  nest.resize(std::min<std::size_t>(nest.size(), builder.rng.percent(75) ? 2 : 3));
  builder.fuse(nest);
}

void reorder(ScheduleBuilder& builder) {
  std::vector<LoopRef> loops;
  for (const Stmt& loop : builder.rng.shuffled(nest_from(builder.any_loop(has_inner_loop))))
    loops.push_back(builder.loop(loop));
  loops.resize(builder.rng.between(2, std::ssize(loops)));
  builder.reorder(loops);
}

void tile(ScheduleBuilder& builder) {
  const std::vector<Stmt> nest = nest_from(builder.any_loop(has_inner_loop));
  const std::vector<LoopRef> rows =
      builder.split(builder.loop(nest[0]), {Value(), builder.factor_for(nest[0])});
  const std::vector<LoopRef> columns =
      builder.split(builder.loop(nest[1]), {Value(), builder.factor_for(nest[1])});
  builder.reorder({rows[0], columns[0], rows[1], columns[1]});
}

// A few results accumulate side by side, inside the reduction, as in a matmul's innermost kernel.
void register_tile(ScheduleBuilder& builder) {
  const BlockRef block = builder.block(builder.any_block(has_init));
  const std::vector<Stmt> loops = builder.loops_of(block);
  const auto reduce = std::ranges::find_if_not(loops, is_spatial);
  if (reduce == loops.begin() || reduce == loops.end()) throw Discard{};
  std::vector<LoopRef> order;
  for (auto loop = reduce; loop != loops.end(); ++loop) order.push_back(builder.loop(*loop));
  order.push_back(builder.split(builder.loop(reduce[-1]), {Value(), builder.factor_for(reduce[-1])})[1]);
  builder.reorder(order);
  if (builder.rng.percent(70)) builder.step("decompose_reduction", {block, order[0]});
  builder.step(builder.rng.pick({"unroll", "vectorize"}), {order.back()});
}

void merge(ScheduleBuilder& builder) {
  const std::vector<Stmt> nests = items_of(builder.function().root().body);
  const std::int64_t first = builder.rng.between(0, std::ssize(nests) - 2);
  const std::vector<Stmt> a = nest_from(nests[first]);
  const std::vector<Stmt> b = nest_from(nests[builder.rng.percent(80) ? first + 1 : nests.size() - 1]);
  const std::int64_t depth = builder.rng.between(0, std::min(std::ssize(a), std::ssize(b)) - 1);
  builder.step("merge", {builder.loop(a[depth]), builder.loop(b[depth])});
}

void loop_partition(ScheduleBuilder& builder) {
  const Stmt loop = builder.any_loop(is_plain);
  const std::int64_t extent = loop.as<For>()->extent.as_int().value_or(0);
  Value::List factors = {builder.rng.between(1, extent - 1), Value()};
  if (builder.rng.percent(30)) std::swap(factors[0], factors[1]);
  builder.step("loop_partition", {builder.loop(loop), factors});
}

void add_unit_loop(ScheduleBuilder& builder) {
  builder.step("add_unit_loop", {builder.rng.percent(50) ? Value(builder.loop(builder.any_loop()))
                                                         : Value(builder.block(builder.any_block()))});
}

void reorder_block_iter_var(ScheduleBuilder& builder) {
  const Stmt block = builder.any_block();
  std::vector<std::int64_t> order(block.as<Block>()->axes.size());
  std::iota(order.begin(), order.end(), 0);
  builder.step("reorder_block_iter_var", {builder.block(block), builder.rng.shuffled(order)});
}

void parallel(ScheduleBuilder& builder) {
  builder.step("parallel", {builder.loop(builder.likely_loop(is_spatial))});
}

void vectorize(ScheduleBuilder& builder) {
  const bool innermost = builder.rng.percent(75);
  const auto suits = [&](const Stmt& loop) {
    return is_spatial(loop) && is_plain(loop) && (!innermost || loop.as<For>()->body.as<Block>() != nullptr);
  };
  builder.step("vectorize", {builder.loop(builder.likely_loop(suits))});
}

void unroll(ScheduleBuilder& builder) { builder.step("unroll", {builder.loop(builder.any_loop(is_plain))}); }

void annotate(ScheduleBuilder& builder) {
  const bool on_loop = builder.rng.percent(50);
  const Value target =
      on_loop ? Value(builder.loop(builder.any_loop())) : Value(builder.block(builder.any_block()));
  const char* key = on_loop ? "pragma_auto_unroll_max_step" : "note";
  builder.step("annotate",
               {target, key, on_loop ? Value(builder.rng.pick({4, 16})) : Value("a \"quoted\" word")});
  if (builder.rng.percent(50)) builder.step("unannotate", {target, key});
}

void query(ScheduleBuilder& builder) {
  const BlockRef block = builder.block(builder.any_block());
  const BlockRef root = builder.block(builder.function().body);
  switch (builder.rng.between(0, 4)) {
  case 0: builder.step("get_producers", {block}); break;
  case 1: builder.step("get_consumers", {block}); break;
  case 2: builder.step("get_child_blocks", {root}); break;
  case 3: builder.step("get_output_blocks", {root}); break;
  default: builder.step("enter_postproc", {});
  }
}

void decompose_reduction(ScheduleBuilder& builder) {
  const Stmt block = builder.any_block(has_init);
  std::vector<Stmt> loops = builder.site(block).loops();
  const auto first_reduce = std::ranges::find_if_not(loops, is_spatial);
  if (first_reduce != loops.end() && builder.rng.percent(80)) loops.erase(first_reduce + 1, loops.end());
  builder.step("decompose_reduction", {builder.block(block), builder.loop(builder.rng.pick(loops))});
}

void rfactor(ScheduleBuilder& builder) {
  const Stmt stmt = builder.any_loop([](const Stmt& loop) { return feeds(loop, AxisKind::Reduce); });
  LoopRef loop = builder.loop(stmt);
  if (builder.rng.percent(50))
    loop = builder.rng.pick(builder.split(loop, {Value(), builder.factor_for(stmt)}));
  builder.step("rfactor", {loop, builder.rng.pick({0, 1, -1})});
}

void blockize(ScheduleBuilder& builder) {
  if (builder.rng.percent(85)) {
    builder.step("blockize", {builder.loop(builder.any_loop())});
    return;
  }
  const std::vector<Stmt> blocks = sched::child_blocks(builder.function().body);
  const std::int64_t first = builder.rng.between(0, std::ssize(blocks) - 2);
  builder.step("blockize",
               {Value(Value::List{builder.block(blocks[first]), builder.block(blocks[first + 1])})});
}

bool is_matrix_product(const Stmt& stmt) {
  const Block& block = *stmt.as<Block>();
  return block.init && block.reads.size() == 2 && block.axes.size() >= 3 && block.axes.size() <= 4 &&
         block.reads[0].buffer->type == Type::Float32;
}

void tensorize_product(ScheduleBuilder& builder) {
  const Stmt stmt = builder.any_block(is_matrix_product);
  const BlockRef block = builder.block(stmt);
  const std::vector<Axis>& axes = stmt.as<Block>()->axes;
  if (std::any_of(axes.end() - 3, axes.end(),
                  [](const Axis& axis) { return axis.domain.extent.as_int().value_or(1) % 2 != 0; })) {
    std::vector<std::int64_t> padding(axes.size(), 1);
    std::fill(padding.end() - 3, padding.end(), 2);
    builder.step("pad_einsum", {block, padding});
  }
  const std::vector<Stmt> loops = builder.loops_of(block);
  if (loops.size() != axes.size()) throw Discard{};
  std::vector<LoopRef> order(6);
  for (std::size_t i = 0; i < 3; ++i) {
    const std::vector<LoopRef> pieces =
        builder.split(builder.loop(loops[loops.size() - 3 + i]), {Value(), 2});
    order[i] = pieces[0];
    order[3 + i] = pieces[1];
  }
  builder.reorder(order);
  if (builder.rng.percent(60)) builder.step("decompose_reduction", {block, order[builder.rng.between(0, 2)]});
  builder.step("tensorize", {order[3], "product_2x2x2"});
}

void tensorize_copy(ScheduleBuilder& builder) {
  const auto is_copy = [](const Stmt& stmt) {
    const auto* store = stmt.as<Block>()->body.as<Store>();
    return store != nullptr && store->value.op() == Op::Load && store->value.type() == Type::Float32;
  };
  const std::vector<Stmt> loops = builder.site(builder.any_block(is_copy)).loops();
  if (loops.empty() || loops.back().as<For>()->extent.as_int().value_or(1) % 2 != 0) throw Discard{};
  builder.step("tensorize", {builder.split(builder.loop(loops.back()), {Value(), 2})[1], "copy_2"});
}

}  // namespace

std::vector<Mutation> loop_mutations() {
  return {{split, 36, 20},
          {split_by_sample, 6, 3},
          {fuse, 18, 10},
          {reorder, 24, 12},
          {tile, 8, 4},
          {register_tile, 10, 0},
          {merge, 8, 3},
          {loop_partition, 4, 1},
          {add_unit_loop, 2, 1},
          {reorder_block_iter_var, 2, 1},
          {parallel, 12, 0},
          {vectorize, 18, 5},
          {unroll, 8, 5},
          {annotate, 3, 3},
          {query, 4, 4},
          {decompose_reduction, 16, 10},
          {rfactor, 12, 5},
          {blockize, 5, 2},
          {tensorize_product, 8, 2},
          {tensorize_copy, 4, 1}};
}

}  // namespace tirproof::detail::sweep
