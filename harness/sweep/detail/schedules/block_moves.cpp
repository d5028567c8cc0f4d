// Moves that add, move or remove blocks, and that change buffers.
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/sweep/detail/cases/legality.h"
#include "harness/sweep/detail/schedules/draft.h"
#include "schedule/analysis/stages.h"

namespace tirproof::detail::sweep {
namespace {

using sched::Side;
using Names = std::vector<std::string>;

std::int64_t any_region(Draft& draft, const Stmt& block, Side side) {
  return draft.dice.between(0, std::ssize(sched::regions_of(*block.as<Block>(), side)) - 1);
}

Value buffer_index(Side side, std::int64_t index) {
  return Value::List{side == Side::Read ? "read" : "write", index};
}

Stmt any_producer(Draft& draft, const Draft::Test& test = {}) {
  return draft.any_block([&](const Stmt& block) {
    return (!test || test(block)) && !sched::consumers_of(draft.site(block)).empty();
  });
}

Stmt any_consumer(Draft& draft) {
  const bool may_reduce = draft.dice.percent(20);
  return draft.any_block([&](const Stmt& block) {
    return (may_reduce || !has_init(block)) && !sched::producers_of(draft.site(block)).empty();
  });
}

// Laying out a parameter would change what the caller passes.
Stmt any_writer_of_intermediate(Draft& draft) {
  return draft.any_block([&](const Stmt& block) {
    const std::vector<Region>& writes = block.as<Block>()->writes;
    return !writes.empty() && !sched::is_parameter(draft.function(), writes[0].buffer);
  });
}

Value::Dict placement_keywords(Draft& draft) {
  Value::Dict keywords;
  if (draft.dice.percent(25)) keywords.emplace_back("preserve_unit_loops", true);
  if (draft.dice.percent(10)) keywords.emplace_back("index", -2);
  return keywords;
}

// One of the loops, or the tiles of one.
LoopRef any_place(Draft& draft, const std::vector<Stmt>& loops) {
  const Stmt loop = draft.dice.pick(loops);
  if (!is_plain(loop) || draft.dice.percent(70)) return draft.loop(loop);
  return draft.split(draft.loop(loop), {Value(), draft.factor_for(loop)})[0];
}

void sink(Draft& draft, const BlockRef& block) {
  const Stmt consumer = draft.dice.pick(sched::consumers_of(draft.site(draft.schedule().get(block))));
  const LoopRef loop = any_place(draft, draft.site(consumer).loops());
  draft.step("compute_at", {block, loop}, placement_keywords(draft));
}

void raise(Draft& draft, const BlockRef& block) {
  const std::vector<Stmt> producers = sched::producers_of(draft.site(draft.schedule().get(block)));
  const Stmt producer =
      producers.empty() || draft.dice.percent(20) ? draft.dice.pick(producers) : producers.back();
  std::vector<Stmt> loops = draft.site(producer).loops();
  if (draft.dice.percent(80)) loops.erase(std::ranges::find_if_not(loops, is_spatial), loops.end());
  const LoopRef loop = any_place(draft, loops);
  draft.step("reverse_compute_at", {block, loop}, placement_keywords(draft));
}

void compute_at(Draft& draft) { sink(draft, draft.block(any_producer(draft))); }
void reverse_compute_at(Draft& draft) { raise(draft, draft.block(any_consumer(draft))); }

void compute_at_sample(Draft& draft) {
  const BlockRef block = draft.block(any_producer(draft));
  draft.step("sample_compute_location", {block});
  draft.step("compute_at", {block, previous_result()}, {{"preserve_unit_loops", true}});
}

void compute_inline(Draft& draft) {
  draft.step("compute_inline", {draft.block(any_producer(draft, std::not_fn(has_init)))});
}

void reverse_compute_inline(Draft& draft) {
  draft.step("reverse_compute_inline", {draft.block(any_consumer(draft))});
}

void fuse_reduction_epilogue(Draft& draft) {
  const Stmt reduction = any_producer(draft, has_init);
  draft.step("fuse_reduction_epilogue",
             {draft.block(reduction), draft.block(sched::consumers_of(draft.site(reduction))[0])});
}

void cache(Draft& draft, Side side) {
  const Stmt block = draft.any_block();
  const BlockRef copy = draft
                            .step(side == Side::Read ? "cache_read" : "cache_write",
                                  {draft.block(block), any_region(draft, block, side), draft.any_scope()})
                            .get<BlockRef>();
  if (draft.dice.percent(draft.gpu ? 90 : 60)) (side == Side::Read ? sink : raise)(draft, copy);
}

void cache_inplace(Draft& draft) {
  std::int64_t index = 0;
  const auto updates_in_place = [&](const Stmt& stmt) {
    const Block& block = *stmt.as<Block>();
    if (block.writes.empty()) return false;
    index = std::ranges::find(block.reads, block.writes[0].buffer, &Region::buffer) - block.reads.begin();
    return index < std::ssize(block.reads);
  };
  const Stmt block = draft.any_block(updates_in_place);
  updates_in_place(block);
  draft.step("cache_inplace", {draft.block(block), index, draft.any_scope()});
}

void cache_index(Draft& draft) {
  draft.step("cache_index", {draft.block(draft.any_block()), "global", draft.dice.between(0, 1)});
}

void copy_at(Draft& draft, Side side) {
  const Stmt block = draft.any_block();
  draft.step(side == Side::Read ? "read_at" : "write_at",
             {draft.loop(draft.dice.pick(draft.site(block).loops())), draft.block(block),
              any_region(draft, block, side), draft.any_scope()});
}

void reindex(Draft& draft) {
  const Stmt block = draft.any_block();
  const Side side = draft.dice.pick({Side::Read, Side::Read, Side::Write});
  draft.step("reindex", {draft.block(block), buffer_index(side, any_region(draft, block, side))});
}

struct Coordinate {
  std::string name;
  Expr extent;
};

std::vector<Coordinate> coordinates(const std::vector<Expr>& extents) {
  std::vector<Coordinate> result;
  for (const Expr& extent : extents) result.push_back({fmt::format("i{}", result.size()), extent});
  return result;
}

// Indices that tell the coordinates' values apart: a permutation, perhaps with one of them split or two
// fused.
Names random_indices(Dice& dice, std::vector<Coordinate> from) {
  from = dice.shuffled(std::move(from));
  Names indices;
  const std::int64_t form = dice.between(0, 2);
  if (form == 0 && !from.empty()) {
    const std::int64_t factor = dice.between(2, 4);
    indices = {fmt::format("{} // {}", from.back().name, factor),
               fmt::format("{} % {}", from.back().name, factor)};
    from.pop_back();
  } else if (form == 1 && from.size() > 1 && from[1].extent.as_int()) {
    indices = {fmt::format("{} * {} + {}", from[0].name, from[1].extent.int_value(), from[1].name)};
    from.erase(from.begin(), from.begin() + 2);
  }
  for (const Coordinate& coordinate : from) indices.push_back(coordinate.name);
  return dice.shuffled(indices);
}

Value map_of(const std::vector<Coordinate>& inputs, const Names& outputs) {
  if (inputs.empty() || outputs.empty()) throw DeadEnd{};
  Names names;
  for (const Coordinate& input : inputs) names.push_back(input.name);
  return index_map(fmt::format("lambda {}: ({},)", fmt::join(names, ", "), fmt::join(outputs, ", ")));
}

// The indices of a random map of just the block's axes that pass the test.
Names indices_over_axes(Draft& draft, const Block& block, const auto& test) {
  std::vector<Coordinate> chosen;
  const std::vector<Coordinate> all = coordinates(sched::axis_extents(block));
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (test(block.axes[i])) chosen.push_back(all[i]);
  }
  return random_indices(draft.dice, chosen);
}

void reindex_cache(Draft& draft, Side side) {
  const Stmt stmt = draft.any_block();
  const Block& block = *stmt.as<Block>();
  const std::int64_t index = any_region(draft, stmt, side);
  const Names indices = indices_over_axes(draft, block, [&](const Axis& axis) {
    return std::ranges::any_of(sched::region_at(block, {side, index}).ranges,
                               [&](const Range& range) { return uses(range.min, axis.var); });
  });
  draft.step(side == Side::Read ? "reindex_cache_read" : "reindex_cache_write",
             {draft.block(stmt), index, draft.any_scope(),
              map_of(coordinates(sched::axis_extents(block)), indices)});
}

void transform_block_layout(Draft& draft) {
  const Stmt stmt = draft.any_block();
  const Block& block = *stmt.as<Block>();
  Names indices;
  for (const AxisKind kind : {AxisKind::Spatial, AxisKind::Reduce, AxisKind::Opaque}) {
    const Names part = indices_over_axes(draft, block, [&](const Axis& axis) { return axis.kind == kind; });
    indices.insert(indices.end(), part.begin(), part.end());
  }
  draft.step("transform_block_layout",
             {draft.block(stmt), map_of(coordinates(sched::axis_extents(block)), indices)});
}

void transform_layout(Draft& draft) {
  const Stmt block = any_writer_of_intermediate(draft);
  const Buffer buffer = block.as<Block>()->writes[0].buffer;
  const std::vector<Coordinate> inputs = coordinates(buffer->shape);
  Names indices = random_indices(draft.dice, inputs);
  Value::Dict keywords;
  if (draft.dice.percent(40))
    keywords.emplace_back("pad_value", is_float(buffer->type) ? Value(0.0) : Value(0));
  if (draft.dice.percent(15) && draft.may_waive_checks && indices.size() > 1) {
    indices.pop_back();
    keywords = {{"assume_injective_transform", true}};
  }
  draft.step("transform_layout", {draft.block(block), buffer_index(Side::Write, 0), map_of(inputs, indices)},
             keywords);
}

void describe_storage(Draft& draft) {
  const BlockRef block = draft.block(any_writer_of_intermediate(draft));
  switch (draft.dice.between(0, 2)) {
  case 0: draft.step("set_scope", {block, 0, draft.gpu ? draft.any_scope() : "local"}); break;
  case 1:
    draft.step("storage_align", {block, 0, 0, draft.dice.pick({4, 8}), draft.dice.between(0, 3)});
    break;
  default: draft.step("set_axis_separator", {block, buffer_index(Side::Write, 0), Value::List{1}});
  }
}

// Says that the block touches the whole of a buffer, or nothing of it, or changes its type.
void take_liberties(Draft& draft) {
  if (!draft.may_waive_checks) throw DeadEnd{};
  const std::int64_t choice = draft.dice.between(0, 2);
  const Stmt stmt = choice == 0 ? any_writer_of_intermediate(draft) : draft.any_block();
  const Block& block = *stmt.as<Block>();
  if (choice == 0) {
    draft.step("unsafe_set_dtype", {draft.block(stmt), 0, draft.dice.pick({"float16", "int32"})});
    return;
  }
  const std::int64_t index = any_region(draft, stmt, Side::Read);
  if (choice == 1) {
    draft.step("unsafe_hide_buffer_access", {draft.block(stmt), "read", Value::List{index}});
    return;
  }
  Names ends;
  for (const Expr& extent : block.reads[index].buffer->shape) ends.push_back("0, " + to_string(extent));
  draft.step("annotate_buffer_access",
             {draft.block(stmt), index, "read", map_of(coordinates(sched::axis_extents(block)), ends)});
}

void decompose_padding(Draft& draft) {
  const Stmt block = draft.any_block([](const Stmt& stmt) {
    const auto* store = stmt.as<Block>()->body.as<Store>();
    return store != nullptr && store->value.op() == Op::IfThenElse;
  });
  draft.step("decompose_padding",
             {draft.block(block), draft.loop(draft.dice.pick(draft.site(block).loops()))});
}

void pad_einsum(Draft& draft) {
  const Stmt block = draft.dice.percent(80) ? draft.any_block(has_init) : draft.any_block();
  std::vector<std::int64_t> padding(block.as<Block>()->axes.size());
  for (std::int64_t& multiple : padding) multiple = draft.dice.pick({1, 1, 2, 4});
  draft.step("pad_einsum", {draft.block(block), padding});
}

void rolling_buffer(Draft& draft) {
  const auto has_halo = [](const Stmt& consumer) {
    return std::ranges::any_of(sched::accesses_in(consumer), [](const sched::Access& access) {
      return std::ranges::any_of(access.indices, [](const Expr& index) { return index.op() == Op::Add; });
    });
  };
  const auto consumers = [&](const Stmt& block) { return sched::consumers_of(draft.site(block)); };
  const Stmt producer =
      draft.any_block([&](const Stmt& block) { return std::ranges::any_of(consumers(block), has_halo); });
  std::vector<Stmt> loops = draft.site(consumers(producer)[0]).loops();
  loops.resize(std::min<std::size_t>(loops.size(), 3));
  const Stmt chosen = draft.dice.pick(loops);
  LoopRef loop = draft.loop(chosen);
  if (draft.dice.percent(50)) loop = draft.split(loop, {Value(), draft.factor_for(chosen)})[0];
  draft.step("compute_at", {draft.block(producer), loop});
  draft.step("rolling_buffer", {draft.block(producer), 0});
}

template <void (*Play)(Draft&, Side), Side Which>
void on_side(Draft& draft) {
  Play(draft, Which);
}

}  // namespace

std::vector<Move> block_moves() {
  return {{compute_at, 26, 12},
          {reverse_compute_at, 24, 12},
          {compute_at_sample, 3, 1},
          {compute_inline, 8, 6},
          {reverse_compute_inline, 8, 6},
          {fuse_reduction_epilogue, 6, 3},
          {on_side<cache, Side::Read>, 10, 8},
          {on_side<cache, Side::Write>, 10, 8},
          {cache_inplace, 2, 0},
          {cache_index, 2, 0},
          {on_side<copy_at, Side::Read>, 2, 2},
          {on_side<copy_at, Side::Write>, 2, 1},
          {reindex, 3, 1},
          {on_side<reindex_cache, Side::Read>, 3, 1},
          {on_side<reindex_cache, Side::Write>, 3, 1},
          {transform_block_layout, 4, 2},
          {transform_layout, 8, 3},
          {describe_storage, 5, 5},
          {take_liberties, 2, 0},
          {decompose_padding, 10, 3},
          {pad_einsum, 5, 2},
          {rolling_buffer, 8, 0}};
}

}  // namespace tirproof::detail::sweep
