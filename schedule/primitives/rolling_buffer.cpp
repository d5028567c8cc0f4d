// rolling_buffer: overlapping tiles keep what they share, in a buffer that wraps round.
//
// Along the outermost dimension in which tiles overlap, the buffer shrinks to one tile's rows and is indexed
// modulo that. Each tile but the first then computes only its new rows, which take the places of those that
// the tile before no longer needs.
#include <algorithm>

#include "schedule/analysis/stages.h"
#include "schedule/steps/primitive.h"

namespace tirproof::detail::sched {
namespace {

// A dimension along which each tile overlaps the one before.
struct Overlap {
  std::size_t dimension;
  /// The outermost and innermost of the loops that move the tile along it, by position.
  std::size_t outermost;
  std::size_t innermost;
  std::int64_t shared;
};

// The block's loops that hold every access to the buffer.
std::vector<Stmt> tile_loops(const Function& function, const Site& site, const Buffer& buffer) {
  const std::size_t all = count_accesses(function.body, buffer);
  std::vector<Stmt> loops = site.loops();
  std::erase_if(loops, [&](const Stmt& loop) { return count_accesses(loop, buffer) != all; });
  if (loops.empty() || count_accesses(site.stmt(), buffer) == all) {
    refuse("{} shares no loop with the blocks that read {}; use compute_at first", describe(site.stmt()),
           buffer->name);
  }
  return loops;
}

std::optional<Overlap> overlap_along(std::size_t dimension, const Range& range,
                                     const std::vector<Stmt>& loops) {
  const LinearForm start = LinearForm::of(range.min);
  std::optional<Overlap> overlap;
  for (std::size_t position = 0; position < loops.size(); ++position) {
    const For& loop = *loops[position].as<For>();
    if (!uses(range.min, loop.var) || loop.extent.is_int(1)) continue;
    const std::int64_t stride = start.coefficient_of(loop.var);
    if (stride <= 0 || !range.extent.as_int() || !loop.step.is_int(1)) return std::nullopt;
    overlap = Overlap{dimension, overlap ? overlap->outermost : position, position,
                      *range.extent.as_int() - stride};
  }
  return overlap && overlap->shared > 0 ? overlap : std::nullopt;
}

// An opaque axis keeps the buffer from being allocated anew for each tile.
Stmt with_opaque_axes(const Stmt& stmt, const Buffer& buffer, std::size_t dimension) {
  if (stmt.as<Block>() == nullptr) return stmt;
  Block block = *stmt.as<Block>();
  bool changed = false;
  for (const Side side : {Side::Read, Side::Write}) {
    for (const Region& region : regions_of(*stmt.as<Block>(), side)) {
      for (Axis& axis : block.axes) {
        if (region.buffer != buffer || axis.kind != AxisKind::Spatial ||
            !uses(region.ranges[dimension].min, axis.var))
          continue;
        axis.kind = AxisKind::Opaque;
        changed = true;
      }
    }
  }
  return changed ? stmt.with(std::move(block)) : stmt;
}

Value rolling_buffer(Call& call) {
  const Site site = call.site("block");
  const Region& written = region_at(site.block(), call.buffer());
  const Buffer buffer = written_intermediate(call.function, site.block(), call.integer("write_buffer_index"));
  require_only_indexed(call.function.body, buffer);
  const std::vector<Stmt> loops = tile_loops(call.function, site, buffer);
  const Arith arith = arith_at(call.function, site);
  const Box tile =
      footprint(loops.back().as<For>()->body, Side::Write, buffer, arith).value_or(whole_box(buffer));

  std::vector<Overlap> overlaps;
  for (std::size_t d = 0; d < tile.size(); ++d) {
    const std::optional<Overlap> overlap = overlap_along(d, tile[d], loops);
    // A row that is a quotient takes several iterations, so a tile may leave it unfinished.
    const bool is_quotient =
        any_node(written.ranges[d].min, [](const Expr& node) { return node.op() == Op::FloorDiv; });
    if (overlap && written.ranges[d].extent.is_int(1) && !is_quotient) overlaps.push_back(*overlap);
  }
  if (overlaps.empty())
    refuse("the tiles of {} in {} do not overlap by a constant, so there is nothing to keep", buffer->name,
           describe(loops.back()));
  const Overlap rolled = *std::ranges::min_element(overlaps, {}, &Overlap::outermost);

  Stmt producer = site.stmt();
  for (const Overlap& overlap : overlaps) {
    // Along another dimension, the tile before is still there only if the buffer has not rolled since.
    if (overlap.dimension != rolled.dimension && overlap.innermost <= rolled.innermost) continue;
    const For& loop = *loops[overlap.innermost].as<For>();
    const Expr index = substitute(written.ranges[overlap.dimension].min, bindings_of(site.block()));
    const Expr in_tile = arith.simplify(index - tile[overlap.dimension].min);
    producer = guard(producer, logical_or(lt(loop.var, loop.min + 1), le(overlap.shared, in_tile)));
  }
  replace(call.function, site, producer);

  BufferNode description = *buffer;
  const Expr rows = cast(buffer->shape[rolled.dimension].type(), tile[rolled.dimension].extent);
  description.shape[rolled.dimension] = rows;
  const Buffer ring = make_buffer(std::move(description));
  Stmt body = rewrite(call.function.body,
                      [&](const Stmt& stmt) { return with_opaque_axes(stmt, buffer, rolled.dimension); });
  body = move_accesses(body, buffer, ring, arith, [&](Indices indices) {
    indices[rolled.dimension] = floormod(indices[rolled.dimension], rows);
    return indices;
  });
  call.function.body = replace_buffer(body, buffer, ring);
  return {};
}

}  // namespace

Family rolling_buffer_primitives() { return {{"rolling_buffer", {kBlock, kWriteIndex}, rolling_buffer}}; }

}  // namespace tirproof::detail::sched
