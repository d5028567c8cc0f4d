// Moves that reshape loops, or mark them.
#include <algorithm>
#include <numeric>

#include "harness/sweep/detail/cases/legality.h"
#include "harness/sweep/detail/schedules/draft.h"
#include "schedule/analysis/stages.h"

namespace tirproof::detail::sweep {
namespace {

bool has_inner_loop(const Stmt& loop) { return loop.as<For>()->body.as<For>() != nullptr; }

void split(Draft& draft) {
  const Stmt loop = draft.any_loop(is_plain);
  Value::List factors = {draft.factor_for(loop)};
  if (draft.dice.percent(15)) factors.emplace_back(draft.dice.between(1, 3));
  factors.insert(factors.begin() + (draft.dice.percent(70) ? 0 : draft.dice.between(0, std::ssize(factors))),
                 Value());
  Value::Dict keywords;
  if (draft.dice.percent(20)) keywords.emplace_back("preserve_unit_iters", false);
  if (draft.dice.percent(10) && draft.may_waive_checks) keywords.emplace_back("disable_predication", true);
  draft.step("split", {draft.loop(loop), factors}, keywords);
}

void split_by_sample(Draft& draft) {
  const LoopRef loop = draft.loop(draft.any_loop(is_plain));
  if (draft.dice.percent(33)) {
    draft.step("sample_categorical", {Value::List{2, 3, 4}, Value::List{0.25, 0.25, 0.5}});
    draft.split(loop, {Value(), previous_result()});
    return;
  }
  draft.step(draft.dice.pick({"sample_perfect_tile", "sample_partitioned_tile"}),
             {loop, draft.dice.between(2, 3)});
  draft.step("split", {loop, previous_result()});
}

void fuse(Draft& draft) {
  std::vector<Stmt> nest = nest_from(draft.any_loop(has_inner_loop));
  nest.resize(std::min<std::size_t>(nest.size(), draft.dice.percent(75) ? 2 : 3));
  draft.fuse(nest);
}

void reorder(Draft& draft) {
  std::vector<LoopRef> loops;
  for (const Stmt& loop : draft.dice.shuffled(nest_from(draft.any_loop(has_inner_loop))))
    loops.push_back(draft.loop(loop));
  loops.resize(draft.dice.between(2, std::ssize(loops)));
  draft.reorder(loops);
}

void tile(Draft& draft) {
  const std::vector<Stmt> nest = nest_from(draft.any_loop(has_inner_loop));
  const std::vector<LoopRef> rows = draft.split(draft.loop(nest[0]), {Value(), draft.factor_for(nest[0])});
  const std::vector<LoopRef> columns = draft.split(draft.loop(nest[1]), {Value(), draft.factor_for(nest[1])});
  draft.reorder({rows[0], columns[0], rows[1], columns[1]});
}

// A few results accumulate side by side, inside the reduction, as in a matmul's innermost kernel.
void register_tile(Draft& draft) {
  const BlockRef block = draft.block(draft.any_block(has_init));
  const std::vector<Stmt> loops = draft.loops_of(block);
  const auto reduce = std::ranges::find_if_not(loops, is_spatial);
  if (reduce == loops.begin() || reduce == loops.end()) throw DeadEnd{};
  std::vector<LoopRef> order;
  for (auto loop = reduce; loop != loops.end(); ++loop) order.push_back(draft.loop(*loop));
  order.push_back(draft.split(draft.loop(reduce[-1]), {Value(), draft.factor_for(reduce[-1])})[1]);
  draft.reorder(order);
  if (draft.dice.percent(70)) draft.step("decompose_reduction", {block, order[0]});
  draft.step(draft.dice.pick({"unroll", "vectorize"}), {order.back()});
}

void merge(Draft& draft) {
  const std::vector<Stmt> nests = items_of(draft.function().root().body);
  const std::int64_t first = draft.dice.between(0, std::ssize(nests) - 2);
  const std::vector<Stmt> a = nest_from(nests[first]);
  const std::vector<Stmt> b = nest_from(nests[draft.dice.percent(80) ? first + 1 : nests.size() - 1]);
  const std::int64_t depth = draft.dice.between(0, std::min(std::ssize(a), std::ssize(b)) - 1);
  draft.step("merge", {draft.loop(a[depth]), draft.loop(b[depth])});
}

void loop_partition(Draft& draft) {
  const Stmt loop = draft.any_loop(is_plain);
  const std::int64_t extent = loop.as<For>()->extent.as_int().value_or(0);
  Value::List factors = {draft.dice.between(1, extent - 1), Value()};
  if (draft.dice.percent(30)) std::swap(factors[0], factors[1]);
  draft.step("loop_partition", {draft.loop(loop), factors});
}

void add_unit_loop(Draft& draft) {
  draft.step("add_unit_loop", {draft.dice.percent(50) ? Value(draft.loop(draft.any_loop()))
                                                      : Value(draft.block(draft.any_block()))});
}

void reorder_block_iter_var(Draft& draft) {
  const Stmt block = draft.any_block();
  std::vector<std::int64_t> order(block.as<Block>()->axes.size());
  std::iota(order.begin(), order.end(), 0);
  draft.step("reorder_block_iter_var", {draft.block(block), draft.dice.shuffled(order)});
}

void parallel(Draft& draft) { draft.step("parallel", {draft.loop(draft.likely_loop(is_spatial))}); }

void vectorize(Draft& draft) {
  const bool innermost = draft.dice.percent(75);
  const auto suits = [&](const Stmt& loop) {
    return is_spatial(loop) && is_plain(loop) && (!innermost || loop.as<For>()->body.as<Block>() != nullptr);
  };
  draft.step("vectorize", {draft.loop(draft.likely_loop(suits))});
}

void unroll(Draft& draft) { draft.step("unroll", {draft.loop(draft.any_loop(is_plain))}); }

void annotate(Draft& draft) {
  const bool on_loop = draft.dice.percent(50);
  const Value target = on_loop ? Value(draft.loop(draft.any_loop())) : Value(draft.block(draft.any_block()));
  const char* key = on_loop ? "pragma_auto_unroll_max_step" : "note";
  draft.step("annotate",
             {target, key, on_loop ? Value(draft.dice.pick({4, 16})) : Value("a \"quoted\" word")});
  if (draft.dice.percent(50)) draft.step("unannotate", {target, key});
}

void query(Draft& draft) {
  const BlockRef block = draft.block(draft.any_block());
  const BlockRef root = draft.block(draft.function().body);
  switch (draft.dice.between(0, 4)) {
  case 0: draft.step("get_producers", {block}); break;
  case 1: draft.step("get_consumers", {block}); break;
  case 2: draft.step("get_child_blocks", {root}); break;
  case 3: draft.step("get_output_blocks", {root}); break;
  default: draft.step("enter_postproc", {});
  }
}

void decompose_reduction(Draft& draft) {
  const Stmt block = draft.any_block(has_init);
  std::vector<Stmt> loops = draft.site(block).loops();
  const auto first_reduce = std::ranges::find_if_not(loops, is_spatial);
  if (first_reduce != loops.end() && draft.dice.percent(80)) loops.erase(first_reduce + 1, loops.end());
  draft.step("decompose_reduction", {draft.block(block), draft.loop(draft.dice.pick(loops))});
}

void rfactor(Draft& draft) {
  const Stmt stmt = draft.any_loop([](const Stmt& loop) { return feeds(loop, AxisKind::Reduce); });
  LoopRef loop = draft.loop(stmt);
  if (draft.dice.percent(50)) loop = draft.dice.pick(draft.split(loop, {Value(), draft.factor_for(stmt)}));
  draft.step("rfactor", {loop, draft.dice.pick({0, 1, -1})});
}

void blockize(Draft& draft) {
  if (draft.dice.percent(85)) {
    draft.step("blockize", {draft.loop(draft.any_loop())});
    return;
  }
  const std::vector<Stmt> blocks = sched::child_blocks(draft.function().body);
  const std::int64_t first = draft.dice.between(0, std::ssize(blocks) - 2);
  draft.step("blockize", {Value(Value::List{draft.block(blocks[first]), draft.block(blocks[first + 1])})});
}

bool is_matrix_product(const Stmt& stmt) {
  const Block& block = *stmt.as<Block>();
  return block.init && block.reads.size() == 2 && block.axes.size() >= 3 && block.axes.size() <= 4 &&
         block.reads[0].buffer->type == Type::Float32;
}

void tensorize_product(Draft& draft) {
  const Stmt stmt = draft.any_block(is_matrix_product);
  const BlockRef block = draft.block(stmt);
  const std::vector<Axis>& axes = stmt.as<Block>()->axes;
  if (std::any_of(axes.end() - 3, axes.end(),
                  [](const Axis& axis) { return axis.domain.extent.as_int().value_or(1) % 2 != 0; })) {
    std::vector<std::int64_t> padding(axes.size(), 1);
    std::fill(padding.end() - 3, padding.end(), 2);
    draft.step("pad_einsum", {block, padding});
  }
  const std::vector<Stmt> loops = draft.loops_of(block);
  if (loops.size() != axes.size()) throw DeadEnd{};
  std::vector<LoopRef> order(6);
  for (std::size_t i = 0; i < 3; ++i) {
    const std::vector<LoopRef> pieces = draft.split(draft.loop(loops[loops.size() - 3 + i]), {Value(), 2});
    order[i] = pieces[0];
    order[3 + i] = pieces[1];
  }
  draft.reorder(order);
  if (draft.dice.percent(60)) draft.step("decompose_reduction", {block, order[draft.dice.between(0, 2)]});
  draft.step("tensorize", {order[3], "product_2x2x2"});
}

void tensorize_copy(Draft& draft) {
  const auto is_copy = [](const Stmt& stmt) {
    const auto* store = stmt.as<Block>()->body.as<Store>();
    return store != nullptr && store->value.op() == Op::Load && store->value.type() == Type::Float32;
  };
  const std::vector<Stmt> loops = draft.site(draft.any_block(is_copy)).loops();
  if (loops.empty() || loops.back().as<For>()->extent.as_int().value_or(1) % 2 != 0) throw DeadEnd{};
  draft.step("tensorize", {draft.split(draft.loop(loops.back()), {Value(), 2})[1], "copy_2"});
}

}  // namespace

std::vector<Move> loop_moves() {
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
