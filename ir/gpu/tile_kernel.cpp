#include "ir/gpu/tile_kernel.h"

#include <bit>
#include <cstdint>
#include <utility>

#include "support/error.h"

namespace tirproof::detail::graph {

LoopNest loop_nest(const Stmt& stmt) {
  LoopNest nest{.body = stmt};
  while (const For* loop = nest.body.as<For>()) {
    if (!loop->min.is_int(0) || !loop->step.is_int(1)) break;
    nest.loops.push_back(loop);
    nest.body = loop->body;
  }
  return nest;
}

std::optional<StraightCode> StraightCode::of(Stmt stmt) {
  StraightCode code;
  while (const Let* let = stmt.as<Let>()) {
    code.lets.push_back({let->var, let->value});
    stmt = Stmt(let->body);
  }
  for (const Stmt& item : items_of(stmt)) {
    const Store* store = item.as<Store>();
    if (!store) return std::nullopt;
    code.stores.push_back(*store);
  }
  return code.stores.empty() ? std::nullopt : std::optional(std::move(code));
}

Stmt StraightCode::to_stmt(const SourcePos& pos) const {
  std::vector<Stmt> items;
  for (const Store& store : stores) items.emplace_back(store, pos);
  Stmt body = make_sequence(items);
  for (auto let = lets.rbegin(); let != lets.rend(); ++let) body = Stmt(Let{let->var, let->value, body}, pos);
  return body;
}

std::optional<TileOp> TileOp::of(const Stmt& stmt) {
  const Block* block = stmt.as<Block>();
  if (!block || !find_attribute(block->annotations, kTileOpAnnotation)) return std::nullopt;
  LoopNest nest = loop_nest(block->body);
  for (const For* lane : nest.loops) {
    if (std::has_single_bit(static_cast<std::uint64_t>(lane->extent.as_int().value_or(0)))) continue;
    throw Unsupported("the extents of a tile must be constant powers of two", stmt.pos());
  }
  const If* guard = nest.body.as<If>();
  auto code = StraightCode::of(guard && !guard->else_body ? guard->then_body : nest.body);
  if (!code || !block->axes.empty() || block->predicate || block->init || !block->allocations.empty() ||
      !block->views.empty()) {
    throw Unsupported("a tile op holds only its lane loops, one `if`, lets and stores", stmt.pos());
  }
  return TileOp{std::move(nest.loops), guard ? guard->condition : make_bool(true), std::move(*code)};
}

}  // namespace tirproof::detail::graph
