#include "schedule/analysis/stages.h"

#include <algorithm>

namespace tirproof::detail::sched {
namespace {

std::vector<Region> regions_on(const std::vector<Region>& regions, const Buffer& buffer) {
  std::vector<Region> found = regions;
  std::erase_if(found, [&](const Region& region) { return region.buffer != buffer; });
  return found;
}

// Later steps count a block's regions, so each keeps its place.
Stmt with_moved_regions(const Stmt& stmt, const Buffer& from, const Buffer& to, const Arith& arith) {
  const auto* original = stmt.as<Block>();
  if (original == nullptr) return stmt;
  if (!declares(*original, Side::Read, from) && !declares(*original, Side::Write, from)) return stmt;
  Block block = *original;
  const AccessRegions inferred = infer_regions(block);
  const auto follow = [&](std::vector<Region>& declared, const std::vector<Region>& same_side,
                          const std::vector<Region>& other_side) {
    for (Region& region : declared) {
      if (region.buffer != from) continue;
      std::vector<Region> found = regions_on(same_side, to);
      if (found.empty()) found = regions_on(other_side, to);
      region = found.empty() ? whole_region(to) : found.front();
      for (Range& range : region.ranges) range = {arith.simplify(range.min), arith.simplify(range.extent)};
    }
  };
  follow(block.reads, inferred.reads, inferred.writes);
  follow(block.writes, inferred.writes, inferred.reads);
  return stmt.with(std::move(block));
}

bool others_interfere(const Stmt& stmt, const Stmt& block, Side side, const Buffer& buffer) {
  if (stmt.same_as(block)) return false;
  if (!contains(stmt, block)) {
    return accesses(stmt, Side::Write, buffer) || (side == Side::Write && accesses(stmt, Side::Read, buffer));
  }
  return std::ranges::any_of(children(stmt),
                             [&](const Stmt& child) { return others_interfere(child, block, side, buffer); });
}

}  // namespace

std::vector<BufferAccess> accesses_in(const Stmt& stmt) {
  std::vector<BufferAccess> found;
  visit(stmt, [&](const Stmt& node) {
    if (node.as<Block>() != nullptr) return;
    for (BufferAccess& access : own_accesses(node)) {
      if (access.kind != BufferAccess::Kind::Pointer) found.push_back(std::move(access));
    }
  });
  return found;
}

std::size_t count_accesses(const Stmt& stmt, const Buffer& buffer) {
  return static_cast<std::size_t>(std::ranges::count(accesses_in(stmt), buffer, &BufferAccess::buffer));
}

Indices only_indices(const Stmt& block, const Buffer& buffer) {
  require_only_indexed(block, buffer);
  std::optional<Indices> found;
  for (const BufferAccess& access : accesses_in(block)) {
    if (access.buffer != buffer) continue;
    if (found && !equal(*found, access.indices)) {
      refuse("{} accesses both {} and {}, and only one can be indexed anew; use cache_read or cache_write",
             describe(block), to_string(make_load(buffer, *found)),
             to_string(make_load(buffer, access.indices)));
    }
    found = access.indices;
  }
  if (!found) refuse("{} declares {} but never accesses it", describe(block), buffer->name);
  visit(block, [&](const Stmt& inner) {
    std::vector<Var> defined;
    if (const auto* loop = inner.as<For>()) defined = {loop->var};
    if (const auto* let = inner.as<Let>()) defined = {let->var};
    if (inner.as<Block>() != nullptr && !inner.same_as(block)) defined = axis_vars(*inner.as<Block>());
    if (std::ranges::none_of(*found, [&](const Expr& index) { return uses_any(index, defined); })) return;
    refuse("{} is not one element for each instance of {}; use cache_read or cache_write",
           to_string(make_load(buffer, *found)), describe(block));
  });
  return *found;
}

void require_only_indexed(const Stmt& stmt, const Buffer& buffer) {
  const auto views_it = [&](const Stmt& node) {
    const auto is_it = [&](const View& view) {
      return view.buffer == buffer || view.source.buffer == buffer;
    };
    return node.as<Block>() != nullptr && std::ranges::any_of(node.as<Block>()->views, is_it);
  };
  if (any_stmt(stmt, views_it) ||
      any_expr(stmt, [&](const Expr& node) { return node.buffer() == buffer && node.op() != Op::Load; }))
    refuse("{} is reached through a view or a pointer; do this step before tensorize", buffer->name);
}

Stmt rewrite_knowing(const Stmt& stmt, Arith& arith, const std::function<Stmt(const Stmt&)>& change) {
  enter(arith, stmt);
  return change(map_children(stmt, [&](const Stmt& child) { return rewrite_knowing(child, arith, change); }));
}

Stmt map_own_accesses(const Stmt& stmt, const std::function<void(Side, Buffer&, Indices&)>& change) {
  const Stmt loaded = map_own_exprs(stmt, [&](const Expr& expr) {
    return rewrite(expr, [&](const Expr& node) {
      if (node.op() != Op::Load) return node;
      Buffer buffer = node.buffer();
      Indices indices = node.args();
      change(Side::Read, buffer, indices);
      return buffer == node.buffer() ? with_args(node, std::move(indices))
                                     : make_load(buffer, std::move(indices));
    });
  });
  if (loaded.as<Store>() == nullptr) return loaded;
  Store store = *loaded.as<Store>();
  change(Side::Write, store.buffer, store.indices);
  const bool same =
      store.buffer == loaded.as<Store>()->buffer && equal(store.indices, loaded.as<Store>()->indices);
  return same ? loaded : loaded.with(std::move(store));
}

Stmt simplify_indices(const Stmt& stmt, const Arith& arith) {
  return map_own_accesses(stmt, [&](Side, Buffer&, Indices& indices) {
    for (Expr& index : indices) index = arith.simplify(index);
  });
}

Stmt move_accesses(const Stmt& stmt, const Buffer& from, const Buffer& to, Arith arith,
                   const std::function<Indices(const Indices&)>& new_indices) {
  return rewrite_knowing(stmt, arith, [&](const Stmt& node) {
    const Stmt moved = map_own_accesses(node, [&](Side, Buffer& buffer, Indices& indices) {
      if (buffer != from) return;
      buffer = to;
      indices = new_indices(indices);
      for (Expr& index : indices) index = arith.simplify(index);
    });
    return with_moved_regions(moved, from, to, arith);
  });
}

std::vector<Expr> axis_vars(const Block& block) {
  std::vector<Expr> vars;
  for (const Axis& axis : block.axes) vars.push_back(axis.var);
  return vars;
}

std::vector<Expr> axis_extents(const Block& block) {
  std::vector<Expr> extents;
  for (const Axis& axis : block.axes) {
    if (!axis.domain.min.is_int(0))
      refuse("the axis {} of block `{}` must start at 0", axis.var.name(), block.name);
    extents.push_back(axis.domain.extent);
  }
  return extents;
}

bool has_axis(const Block& block, AxisKind kind) {
  return std::ranges::count(block.axes, kind, &Axis::kind) != 0;
}

Substitution substitution_of(const std::vector<Var>& vars, const Indices& values) {
  Substitution pairs;
  for (std::size_t d = 0; d < vars.size(); ++d) pairs[vars[d]] = values[d];
  return pairs;
}

Stmt make_stage(const std::string& name, const std::vector<Expr>& extents, const SourcePos& pos,
                const std::function<Store(const Indices&)>& body, const std::string& loop_prefix) {
  Block block{.name = name};
  std::vector<VarRange> loops;
  for (std::size_t d = 0; d < extents.size(); ++d) {
    const Type type = extents[d].type();
    loops.push_back({make_var(fmt::format("{}{}", loop_prefix, d), type), {make_int(0, type), extents[d]}});
    block.axes.push_back(
        {make_var(fmt::format("v{}", d), type), AxisKind::Spatial, loops[d].range, loops[d].var});
  }
  block.body = Stmt(body(axis_vars(block)), pos);
  return make_nest(loops, Stmt(with_inferred_regions(std::move(block)), pos));
}

std::vector<Expr> open_bounds(const Buffer& buffer, const Indices& indices, const Arith& arith) {
  std::vector<Expr> open;
  for (std::size_t d = 0; d < indices.size(); ++d) {
    for (const Expr& bound : {le(0, indices[d]), lt(indices[d], buffer->shape[d])}) {
      if (!arith.can_prove(bound)) open.push_back(bound);
    }
  }
  return open;
}

Site copy_anchor(const Site& block, Side side, const Buffer& buffer) {
  for (std::size_t depth = block.scope().path.size(); depth + 1 < block.path.size(); ++depth) {
    const Stmt& candidate = block.path[depth];
    if (candidate.as<For>() != nullptr && !others_interfere(candidate, block.stmt(), side, buffer))
      return block.at(depth);
  }
  return block;
}

Site whole_copy_anchor(const Site& block, Side side, const Buffer& buffer) {
  Site anchor = copy_anchor(block, side, buffer);
  if (const std::vector<Stmt> shared = anchor.loops(); !shared.empty()) {
    refuse(
        "{} shares {} with another block that uses {}, so that buffer cannot be copied whole; do this step "
        "before compute_at",
        describe(block.stmt()), describe(shared.back()), buffer->name);
  }
  return anchor;
}

std::optional<Stmt> own_loop_of(const Site& block, const Axis& axis, const Arith& arith) {
  for (std::size_t depth = own_nest(block).path.size() - 1; depth + 1 < block.path.size(); ++depth) {
    const For& loop = *block.path[depth].as<For>();
    if (loop.var.same_as(axis.binding) && loop.step.is_int(1) && equal(loop.min, axis.domain.min) &&
        arith.can_prove_equal(loop.extent, axis.domain.extent)) {
      return block.path[depth];
    }
  }
  return std::nullopt;
}

std::optional<Stmt> sole_loop_of(const Site& block, const Axis& axis, const Arith& arith) {
  const auto users = std::ranges::count_if(own_exprs(block.stmt()),
                                           [&](const Expr& expr) { return uses(expr, axis.binding); });
  return users == 1 ? own_loop_of(block, axis, arith) : std::nullopt;
}

}  // namespace tirproof::detail::sched
