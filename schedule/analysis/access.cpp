#include "schedule/analysis/access.h"

#include <algorithm>

#include "ir/arith/regions.h"
#include "ir/core/search.h"
#include "ir/gpu/scope.h"

namespace tirproof::detail::sched {
namespace {

bool writes_any(const Block& block, const std::vector<Region>& regions) {
  return std::ranges::any_of(regions,
                             [&](const Region& it) { return declares(block, Side::Write, it.buffer); });
}

// The boxes that a statement itself touches, over the variables outside it.
std::vector<Box> own_boxes(const Stmt& stmt, Side side, const Buffer& buffer) {
  std::vector<Box> boxes;
  if (const auto* block = stmt.as<Block>()) {
    const Substitution bindings = bindings_of(*block);
    for (const Region& region : regions_of(*block, side)) {
      if (region.buffer != buffer) continue;
      Box& box = boxes.emplace_back();
      for (const Range& range : region.ranges)
        box.push_back({substitute(range.min, bindings), substitute(range.extent, bindings)});
    }
    return boxes;
  }
  using enum BufferAccess::Kind;
  for (const BufferAccess& access : own_accesses(stmt)) {
    if (access.buffer != buffer) continue;
    if (access.kind == Pointer) boxes.push_back(whole_box(buffer));
    if (access.kind == (side == Side::Read ? Read : Write)) boxes.push_back(point_box(access.indices));
  }
  return boxes;
}

// Each access is a box over the loops around it. Relaxing those loops gives a box that holds it in all their
// iterations, and the footprint is the hull of these. Each step can only enlarge the set, so nothing that is
// touched is left out. A block counts with its declared regions, and is not entered.
struct FootprintWalk {
  Side side;
  const Buffer& buffer;
  const Arith& arith;
  std::vector<VarRange> loops;
  std::optional<Box> total;

  void walk(const Stmt& stmt, const Substitution& lets) {
    for (Box& box : own_boxes(stmt, side, buffer)) {
      for (Range& range : box) range = {substitute(range.min, lets), substitute(range.extent, lets)};
      const Box relaxed = relax_box(buffer, box, loops, arith);
      total = total ? hull(*total, relaxed, arith) : relaxed;
    }
    if (stmt.as<Block>() != nullptr) return;
    if (const auto* let = stmt.as<Let>()) {
      Substitution more = lets;
      more[let->var] = substitute(let->value, lets);
      return walk(let->body, more);
    }
    const auto* loop = stmt.as<For>();
    if (loop != nullptr)
      loops.push_back({loop->var, {substitute(loop->min, lets), substitute(loop->extent, lets)}});
    for (const Stmt& child : children(stmt)) walk(child, lets);
    if (loop != nullptr) loops.pop_back();
  }
};

}  // namespace

const std::vector<Region>& regions_of(const Block& block, Side side) {
  return side == Side::Read ? block.reads : block.writes;
}

const Region& region_at(const Block& block, BufferIndex buffer) {
  return regions_of(block, buffer.side).at(static_cast<std::size_t>(buffer.index));
}

Buffer written_intermediate(const Function& function, const Block& block, std::int64_t index) {
  const Buffer& buffer = region_at(block, {Side::Write, index}).buffer;
  if (!allocation_site(function, buffer))
    refuse("no block allocates {}; use cache_write to get a buffer that one does", buffer->name);
  return buffer;
}

bool declares(const Block& block, Side side, const Buffer& buffer) {
  return std::ranges::count(regions_of(block, side), buffer, &Region::buffer) != 0;
}

bool accesses(const Stmt& stmt, Side side, const Buffer& buffer) {
  const auto* block = stmt.as<Block>();
  if (block != nullptr ? declares(*block, side, buffer) : !own_boxes(stmt, side, buffer).empty()) return true;
  return std::ranges::any_of(children(stmt),
                             [&](const Stmt& child) { return accesses(child, side, buffer); });
}

std::vector<Stmt> producers_of(const Site& block) {
  std::vector<Stmt> producers;
  if (block.is_root()) return producers;
  const std::vector<Stmt> siblings = child_blocks(block.scope().stmt());
  for (const Side side : {Side::Read, Side::Write}) {
    for (const Region& region : regions_of(block.block(), side)) {
      for (const Stmt& sibling : siblings) {
        if (sibling.same_as(block.stmt())) break;
        const bool seen = std::ranges::count(producers, sibling.node(), &Stmt::node) != 0;
        if (!seen && declares(*sibling.as<Block>(), Side::Write, region.buffer)) producers.push_back(sibling);
      }
    }
  }
  return producers;
}

std::vector<Stmt> consumers_of(const Site& block) {
  std::vector<Stmt> consumers;
  if (block.is_root()) return consumers;
  bool later = false;
  for (const Stmt& sibling : child_blocks(block.scope().stmt())) {
    const Block& other = *sibling.as<Block>();
    if (later && (writes_any(block.block(), other.reads) || writes_any(block.block(), other.writes)))
      consumers.push_back(sibling);
    later = later || sibling.same_as(block.stmt());
  }
  return consumers;
}

Box whole_box(const Buffer& buffer) { return whole_region(buffer).ranges; }

Box point_box(const std::vector<Expr>& indices) {
  Box box;
  for (const Expr& index : indices) box.push_back({index, make_int(1, index.type())});
  return box;
}

Box relax_box(const Buffer& buffer, const Box& box, const std::vector<VarRange>& relaxed,
              const Arith& arith) {
  Box result = whole_box(buffer);
  for (std::size_t axis = 0; axis < box.size(); ++axis) {
    const Range& range = box[axis];
    if (has_load(range.min) || has_load(range.extent)) continue;
    std::optional<Range> found;
    if (range.extent.is_int(1)) {
      found = arith.relax(range.min, relaxed);
    } else {
      std::vector<VarRange> with_offset = relaxed;
      const Var offset = make_var("offset", range.min.type());
      with_offset.push_back({offset, {make_int(0, offset.type()), range.extent}});
      found = arith.relax(range.min + offset, with_offset);
    }
    if (found && !has_load(found->min) && !has_load(found->extent)) result[axis] = *found;
  }
  return result;
}

Box hull(const Box& a, const Box& b, const Arith& arith) {
  Box both;
  for (std::size_t axis = 0; axis < a.size(); ++axis) both.push_back(arith.hull(a[axis], b[axis]));
  return both;
}

std::optional<Box> footprint(const Stmt& stmt, Side side, const Buffer& buffer, const Arith& arith,
                             const std::vector<VarRange>& also_relaxed) {
  FootprintWalk walk{side, buffer, arith, also_relaxed};
  walk.walk(stmt, {});
  return walk.total;
}

Stmt redirect(const Stmt& stmt, const Buffer& from, const Buffer& to) {
  std::vector<Buffer> views;
  visit(stmt, [&](const Stmt& node) {
    if (node.as<Block>() == nullptr) return;
    for (const View& view : node.as<Block>()->views) {
      if (view.source.buffer == from && view.buffer->scope != to->scope) views.push_back(view.buffer);
    }
  });
  Stmt result = replace_buffer(stmt, from, to);
  for (const Buffer& view : views) {
    BufferNode moved = *view;
    moved.scope = to->scope;
    result = redirect(result, view, make_buffer(std::move(moved)));
  }
  return result;
}

Buffer buffer_in_scope(const Buffer& buffer, const std::string& scope) {
  return make_buffer({.name = buffer->name + "_" + scope,
                      .type = buffer->type,
                      .shape = buffer->shape,
                      .scope = scope,
                      .pos = buffer->pos});
}

void require_known_scope(const std::string& scope) {
  if (is_tvm_scope(parse_scope(scope))) return;
  refuse(
      "there is no storage scope `{}`; use global, shared, shared.dyn, local, warp, wmma.matrix_a, "
      "wmma.matrix_b or wmma.accumulator",
      scope);
}

}  // namespace tirproof::detail::sched
