// Mutations that add, move or remove blocks, and that change buffers.
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/sweep/detail/cases/legality.h"
#include "harness/sweep/detail/schedules/schedule_builder.h"

namespace tirproof::detail::sweep {
namespace {

using sched::Side;
using Names = std::vector<std::string>;

Value buffer_index(Side side, std::int64_t index) {
  return Value::List{side == Side::Read ? "read" : "write", index};
}

Stmt any_producer(ScheduleBuilder& builder, const ScheduleBuilder::Test& test = {}) {
  return builder.any_block([&](const Stmt& block) {
    return (!test || test(block)) && !sched::consumers_of(builder.site(block)).empty();
  });
}

Stmt any_consumer(ScheduleBuilder& builder) {
  const bool may_reduce = builder.rng.percent(20);
  return builder.any_block([&](const Stmt& block) {
    return (may_reduce || !has_init(block)) && !sched::producers_of(builder.site(block)).empty();
  });
}

// Laying out a parameter would change what the caller passes.
Stmt any_writer_of_intermediate(ScheduleBuilder& builder) {
  return builder.any_block([&](const Stmt& block) {
    const std::vector<Region>& writes = block.as<Block>()->writes;
    return !writes.empty() && !sched::is_parameter(builder.function(), writes[0].buffer);
  });
}

Value::Dict placement_keywords(ScheduleBuilder& builder) {
  Value::Dict keywords;
  if (builder.rng.percent(25)) keywords.emplace_back("preserve_unit_loops", true);
  if (builder.rng.percent(10)) keywords.emplace_back("index", -2);
  return keywords;
}

// One of the loops, or the tiles of one.
LoopRef any_place(ScheduleBuilder& builder, const std::vector<Stmt>& loops) {
  const Stmt loop = builder.rng.pick(loops);
  if (!is_plain(loop) || builder.rng.percent(70)) return builder.loop(loop);
  return builder.split(builder.loop(loop), {Value(), builder.factor_for(loop)})[0];
}

void compute_at_consumer(ScheduleBuilder& builder, const BlockRef& block) {
  const Stmt consumer = builder.rng.pick(sched::consumers_of(builder.site(builder.schedule().get(block))));
  const LoopRef loop = any_place(builder, builder.site(consumer).loops());
  builder.step("compute_at", {block, loop}, placement_keywords(builder));
}

void compute_at_producer(ScheduleBuilder& builder, const BlockRef& block) {
  const std::vector<Stmt> producers = sched::producers_of(builder.site(builder.schedule().get(block)));
  const Stmt producer =
      producers.empty() || builder.rng.percent(20) ? builder.rng.pick(producers) : producers.back();
  std::vector<Stmt> loops = builder.site(producer).loops();
  if (builder.rng.percent(80)) loops.erase(std::ranges::find_if_not(loops, is_spatial), loops.end());
  const LoopRef loop = any_place(builder, loops);
  builder.step("reverse_compute_at", {block, loop}, placement_keywords(builder));
}

void compute_at(ScheduleBuilder& builder) {
  compute_at_consumer(builder, builder.block(any_producer(builder)));
}
void reverse_compute_at(ScheduleBuilder& builder) {
  compute_at_producer(builder, builder.block(any_consumer(builder)));
}

void compute_at_sample(ScheduleBuilder& builder) {
  const BlockRef block = builder.block(any_producer(builder));
  builder.step("sample_compute_location", {block});
  builder.step("compute_at", {block, previous_result()}, {{"preserve_unit_loops", true}});
}

void compute_inline(ScheduleBuilder& builder) {
  builder.step("compute_inline", {builder.block(any_producer(builder, std::not_fn(has_init)))});
}

void reverse_compute_inline(ScheduleBuilder& builder) {
  builder.step("reverse_compute_inline", {builder.block(any_consumer(builder))});
}

void fuse_reduction_epilogue(ScheduleBuilder& builder) {
  const Stmt reduction = any_producer(builder, has_init);
  builder.step("fuse_reduction_epilogue",
               {builder.block(reduction), builder.block(sched::consumers_of(builder.site(reduction))[0])});
}

void cache(ScheduleBuilder& builder, Side side) {
  const Stmt block = builder.any_block();
  const BlockRef copy =
      builder
          .step(side == Side::Read ? "cache_read" : "cache_write",
                {builder.block(block), builder.any_region(block, side), builder.any_scope()})
          .get<BlockRef>();
  if (builder.rng.percent(builder.gpu ? 90 : 60))
    (side == Side::Read ? compute_at_consumer : compute_at_producer)(builder, copy);
}

void cache_inplace(ScheduleBuilder& builder) {
  std::int64_t index = 0;
  const auto updates_in_place = [&](const Stmt& stmt) {
    const Block& block = *stmt.as<Block>();
    if (block.writes.empty()) return false;
    index = std::ranges::find(block.reads, block.writes[0].buffer, &Region::buffer) - block.reads.begin();
    return index < std::ssize(block.reads);
  };
  const Stmt block = builder.any_block(updates_in_place);
  updates_in_place(block);
  builder.step("cache_inplace", {builder.block(block), index, builder.any_scope()});
}

void cache_index(ScheduleBuilder& builder) {
  builder.step("cache_index",
               {builder.block(builder.any_block()), scope_name(Global), builder.rng.between(0, 1)});
}

void copy_at(ScheduleBuilder& builder, Side side) {
  const Stmt block = builder.any_block();
  builder.step(side == Side::Read ? "read_at" : "write_at",
               {builder.loop(builder.rng.pick(builder.site(block).loops())), builder.block(block),
                builder.any_region(block, side), builder.any_scope()});
}

void reindex(ScheduleBuilder& builder) {
  const Stmt block = builder.any_block();
  const Side side = builder.rng.pick({Side::Read, Side::Read, Side::Write});
  builder.step("reindex", {builder.block(block), buffer_index(side, builder.any_region(block, side))});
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
Names random_indices(Rng& rng, std::vector<Coordinate> from) {
  from = rng.shuffled(std::move(from));
  Names indices;
  const std::int64_t form = rng.between(0, 2);
  if (form == 0 && !from.empty()) {
    const std::int64_t factor = rng.between(2, 4);
    indices = {fmt::format("{} // {}", from.back().name, factor),
               fmt::format("{} % {}", from.back().name, factor)};
    from.pop_back();
  } else if (form == 1 && from.size() > 1 && from[1].extent.as_int()) {
    indices = {fmt::format("{} * {} + {}", from[0].name, from[1].extent.int_value(), from[1].name)};
    from.erase(from.begin(), from.begin() + 2);
  }
  for (const Coordinate& coordinate : from) indices.push_back(coordinate.name);
  return rng.shuffled(indices);
}

Value map_of(const std::vector<Coordinate>& inputs, const Names& outputs) {
  if (inputs.empty() || outputs.empty()) throw Discard{};
  Names names;
  for (const Coordinate& input : inputs) names.push_back(input.name);
  return index_map(fmt::format("lambda {}: ({},)", fmt::join(names, ", "), fmt::join(outputs, ", ")));
}

// The indices of a random map of just the block's axes that pass the test.
Names indices_over_axes(ScheduleBuilder& builder, const Block& block, const auto& test) {
  std::vector<Coordinate> chosen;
  const std::vector<Coordinate> all = coordinates(sched::axis_extents(block));
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (test(block.axes[i])) chosen.push_back(all[i]);
  }
  return random_indices(builder.rng, chosen);
}

void reindex_cache(ScheduleBuilder& builder, Side side) {
  const Stmt stmt = builder.any_block();
  const Block& block = *stmt.as<Block>();
  const std::int64_t index = builder.any_region(stmt, side);
  const Names indices = indices_over_axes(builder, block, [&](const Axis& axis) {
    return std::ranges::any_of(sched::region_at(block, {side, index}).ranges,
                               [&](const Range& range) { return uses(range.min, axis.var); });
  });
  builder.step(side == Side::Read ? "reindex_cache_read" : "reindex_cache_write",
               {builder.block(stmt), index, builder.any_scope(),
                map_of(coordinates(sched::axis_extents(block)), indices)});
}

void transform_block_layout(ScheduleBuilder& builder) {
  const Stmt stmt = builder.any_block();
  const Block& block = *stmt.as<Block>();
  Names indices;
  for (const AxisKind kind : {AxisKind::Spatial, AxisKind::Reduce, AxisKind::Opaque}) {
    const Names part = indices_over_axes(builder, block, [&](const Axis& axis) { return axis.kind == kind; });
    indices.insert(indices.end(), part.begin(), part.end());
  }
  builder.step("transform_block_layout",
               {builder.block(stmt), map_of(coordinates(sched::axis_extents(block)), indices)});
}

void transform_layout(ScheduleBuilder& builder) {
  const Stmt block = any_writer_of_intermediate(builder);
  const Buffer buffer = block.as<Block>()->writes[0].buffer;
  const std::vector<Coordinate> inputs = coordinates(buffer->shape);
  Names indices = random_indices(builder.rng, inputs);
  Value::Dict keywords;
  if (builder.rng.percent(40))
    keywords.emplace_back("pad_value", is_float(buffer->type) ? Value(0.0) : Value(0));
  if (builder.rng.percent(15) && builder.may_waive_checks && indices.size() > 1) {
    indices.pop_back();
    keywords = {{"assume_injective_transform", true}};
  }
  builder.step("transform_layout",
               {builder.block(block), buffer_index(Side::Write, 0), map_of(inputs, indices)}, keywords);
}

void describe_storage(ScheduleBuilder& builder) {
  const BlockRef block = builder.block(any_writer_of_intermediate(builder));
  switch (builder.rng.between(0, 2)) {
  case 0: builder.step("set_scope", {block, 0, builder.gpu ? builder.any_scope() : scope_name(Local)}); break;
  case 1:
    builder.step("storage_align", {block, 0, 0, builder.rng.pick({4, 8}), builder.rng.between(0, 3)});
    break;
  default: builder.step("set_axis_separator", {block, buffer_index(Side::Write, 0), Value::List{1}});
  }
}

// Says that the block touches the whole of a buffer, or nothing of it, or changes its type.
void unsafe_step(ScheduleBuilder& builder) {
  if (!builder.may_waive_checks) throw Discard{};
  const std::int64_t choice = builder.rng.between(0, 2);
  const Stmt stmt = choice == 0 ? any_writer_of_intermediate(builder) : builder.any_block();
  const Block& block = *stmt.as<Block>();
  if (choice == 0) {
    builder.step("unsafe_set_dtype", {builder.block(stmt), 0, builder.rng.pick({"float16", "int32"})});
    return;
  }
  const std::int64_t index = builder.any_region(stmt, Side::Read);
  if (choice == 1) {
    builder.step("unsafe_hide_buffer_access", {builder.block(stmt), "read", Value::List{index}});
    return;
  }
  Names ends;
  for (const Expr& extent : block.reads[index].buffer->shape) ends.push_back("0, " + to_string(extent));
  builder.step("annotate_buffer_access",
               {builder.block(stmt), index, "read", map_of(coordinates(sched::axis_extents(block)), ends)});
}

void decompose_padding(ScheduleBuilder& builder) {
  const Stmt block = builder.any_block([](const Stmt& stmt) {
    const auto* store = stmt.as<Block>()->body.as<Store>();
    return store != nullptr && store->value.op() == Op::IfThenElse;
  });
  builder.step("decompose_padding",
               {builder.block(block), builder.loop(builder.rng.pick(builder.site(block).loops()))});
}

void pad_einsum(ScheduleBuilder& builder) {
  const Stmt block = builder.rng.percent(80) ? builder.any_block(has_init) : builder.any_block();
  std::vector<std::int64_t> padding(block.as<Block>()->axes.size());
  for (std::int64_t& multiple : padding) multiple = builder.rng.pick({1, 1, 2, 4});
  builder.step("pad_einsum", {builder.block(block), padding});
}

void rolling_buffer(ScheduleBuilder& builder) {
  const auto has_halo = [](const Stmt& consumer) {
    return std::ranges::any_of(sched::accesses_in(consumer), [](const BufferAccess& access) {
      return std::ranges::any_of(access.indices, [](const Expr& index) { return index.op() == Op::Add; });
    });
  };
  const auto consumers = [&](const Stmt& block) { return sched::consumers_of(builder.site(block)); };
  const Stmt producer =
      builder.any_block([&](const Stmt& block) { return std::ranges::any_of(consumers(block), has_halo); });
  std::vector<Stmt> loops = builder.site(consumers(producer)[0]).loops();
  loops.resize(std::min<std::size_t>(loops.size(), 3));
  const Stmt chosen = builder.rng.pick(loops);
  LoopRef loop = builder.loop(chosen);
  if (builder.rng.percent(50)) loop = builder.split(loop, {Value(), builder.factor_for(chosen)})[0];
  builder.step("compute_at", {builder.block(producer), loop});
  builder.step("rolling_buffer", {builder.block(producer), 0});
}

template <void (*Apply)(ScheduleBuilder&, Side), Side Which>
void on_side(ScheduleBuilder& builder) {
  Apply(builder, Which);
}

}  // namespace

std::vector<Mutation> block_mutations() {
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
          {unsafe_step, 2, 0},
          {decompose_padding, 10, 3},
          {pad_einsum, 5, 2},
          {rolling_buffer, 8, 0}};
}

}  // namespace tirproof::detail::sweep
