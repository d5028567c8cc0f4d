#include "harness/tune/detail/rules/packing.h"

#include <fmt/format.h>

#include <algorithm>

namespace tirproof::detail::tune {
namespace {

/// The dimension that the loop indexes, or else the rank.
std::size_t dimension_of(const Stage& stage, const Stage::Access& access, Position loop) {
  const auto index = std::ranges::find(access.indices, stage.loops[loop].var.node(), &Expr::node);
  return static_cast<std::size_t>(index - access.indices.begin());
}

IndexMap identity_map(const Stage::Access& access) {
  IndexMap map;
  for (const Expr& index : access.indices) {
    const std::string name = index.op() == Op::Var ? index.name() : fmt::format("d{}", map.inputs.size());
    map.inputs.push_back(make_var(name, index.type()));
  }
  map.outputs = map.inputs;
  return map;
}

void move_to_end(IndexMap& map, std::size_t dimension, const Expr& output) {
  std::erase_if(map.outputs, [&](const Expr& each) { return each.same_as(map.inputs[dimension]); });
  map.outputs.push_back(output);
}

/// A loop of constant length that is no longer than `size` is left whole. The last is the inner part.
std::vector<LoopRef> in_pieces(Schedule& schedule, const LoopRef& loop, std::int64_t size) {
  const std::optional<std::int64_t> extent = schedule.get(loop).as<For>()->extent.as_int();
  return extent && *extent <= size ? std::vector{loop} : schedule.split(loop, {{}, size});
}

/// Replaces two of `loops` by their outer pieces, and puts the inner pieces innermost, in that order.
std::pair<LoopRef, LoopRef> tile_two(Schedule& schedule, const std::vector<LoopRef>& loops, Position first,
                                     std::int64_t first_size, Position second, std::int64_t second_size) {
  std::vector<LoopRef> order;
  std::pair<LoopRef, LoopRef> inner;
  for (Position i = std::min(first, second); i < loops.size(); ++i) {
    if (i != first && i != second) {
      order.push_back(loops[i]);
      continue;
    }
    const std::vector<LoopRef> pieces = in_pieces(schedule, loops[i], i == first ? first_size : second_size);
    order.insert(order.end(), pieces.begin(), pieces.end() - 1);
    (i == first ? inner.first : inner.second) = pieces.back();
  }
  order.insert(order.end(), {inner.first, inner.second});
  schedule.reorder(order);
  return inner;
}

}  // namespace

bool can_pack(const Stage& stage, const Stage::Access& operand) {
  const auto is_plain = [&](const Expr& index) {
    const auto is_its_loop = [&](const Stage::Loop& loop) { return loop.var.same_as(index); };
    return index.as_int() || (std::ranges::any_of(stage.loops, is_its_loop) &&
                              std::ranges::count(operand.indices, index.node(), &Expr::node) == 1);
  };
  return std::ranges::count(stage.reads, operand.buffer, &Stage::Access::buffer) == 1 &&
         std::ranges::all_of(operand.indices, is_plain);
}

void pack(Space& space, const BlockRef& block, const Stage& stage, const ContractionPlan& plan,
          const Packing& packing, const std::vector<LoopRef>& outer) {
  Schedule& schedule = space.schedule;
  const Stage::Access& operand = stage.reads[packing.operand];
  const std::size_t rank = operand.indices.size();
  const std::size_t tiled = dimension_of(stage, operand, packing.tiled);
  const std::size_t stepped =
      plan.tile.step > 1 ? dimension_of(stage, operand, plan.depth_loops.back()) : rank;

  IndexMap layout = identity_map(operand);
  move_to_end(layout, tiled, floordiv(layout.inputs[tiled], packing.width));
  for (const Position loop : plan.depth_loops) {
    const std::size_t d = dimension_of(stage, operand, loop);
    if (d < rank) move_to_end(layout, d, floordiv(layout.inputs[d], d == stepped ? plan.tile.step : 1));
  }
  layout.outputs.push_back(floormod(layout.inputs[tiled], packing.width));
  if (stepped < rank) layout.outputs.push_back(floormod(layout.inputs[stepped], plan.tile.step));

  // The regions of the block move as its buffers are replaced.
  const Stmt reader = schedule.get(block);
  const std::vector<Region>& reads = reader.as<Block>()->reads;
  const auto region =
      static_cast<int>(std::ranges::find(reads, operand.buffer, &Region::buffer) - reads.begin());
  if (packing.ahead) return schedule.transform_layout(block, {BufferIndex::Side::Read, region}, layout);

  const BlockRef copy = schedule.cache_read(block, region, "local", {block});
  if (!outer.empty()) schedule.compute_at(copy, outer.back(), /*preserve_unit_loops=*/true);
  schedule.transform_layout(copy, {BufferIndex::Side::Write, 0}, layout);
  std::vector<LoopRef> loops = schedule.get_loops(copy);
  loops.erase(loops.begin(), loops.begin() + std::ssize(outer));
  loops[tiled] = in_pieces(schedule, loops[tiled], packing.width).back();
  if (stepped + 1 == rank) {
    // The elements of a word stay together, so it is words that are transposed.
    loops.back() = schedule.split(loops.back(), {{}, plan.tile.step})[0];
    return transpose_in_squares(space, loops, stepped, tiled);
  }
  if (stepped < rank)
    return schedule.vectorize(tile_two(schedule, loops, tiled, packing.width, stepped, plan.tile.step).first);
  if (tiled + 1 == rank) return schedule.vectorize(loops[tiled]);

  // Trailing dimensions that are too short for a square, as those of a filter's window, run on as one.
  const auto trailing = loops.begin() + static_cast<std::ptrdiff_t>(tiled) + 1;
  const std::int64_t lanes = space.machine.lanes(operand.buffer->type);
  if (tiled + 2 < rank && space.size(operand.buffer->shape.back()) < lanes) {
    *trailing = schedule.fuse({trailing, loops.end()});
    loops.resize(tiled + 2);
  }
  transpose_in_squares(space, loops, loops.size() - 1, tiled);
}

void put_last(Schedule& schedule, const BlockRef& block, const Stage& stage, Position loop) {
  IndexMap layout = identity_map(stage.write);
  const std::size_t dimension = dimension_of(stage, stage.write, loop);
  if (dimension == layout.inputs.size()) return;
  move_to_end(layout, dimension, layout.inputs[dimension]);
  schedule.transform_layout(block, {BufferIndex::Side::Write, 0}, layout);
}

void transpose_in_squares(Space& space, const std::vector<LoopRef>& loops, Position read, Position written) {
  const std::int64_t side = space.machine.lanes(Type::Float32);
  const auto [unrolled, vectorized] = tile_two(space.schedule, loops, read, side, written, side);
  space.schedule.unroll(unrolled);
  space.schedule.vectorize(vectorized);
}

}  // namespace tirproof::detail::tune
