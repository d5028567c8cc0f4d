#include <algorithm>

#include "backends/cuda/detail/passes.h"
#include "backends/lower/passes.h"
#include "ir/core/search.h"
#include "ir/gpu/tile_kernel.h"
#include "support/error.h"

namespace tirproof::detail::cuda {
namespace {

constexpr std::int64_t kThreadsPerBlock = 256;

bool has_loop(const Stmt& stmt, LoopKind kind) {
  return any_stmt(stmt, [&](const Stmt& each) { return each.as<For>() && each.as<For>()->kind == kind; });
}

bool is_bound(const Stmt& stmt) { return stmt.as<For>() && stmt.as<For>()->kind == LoopKind::ThreadBinding; }

bool has_effect(const Stmt& stmt) {
  return any_stmt(stmt, [](const Stmt& each) { return each.as<Store>() || each.as<Evaluate>(); });
}

bool has_unbound_effect(const Stmt& stmt) {
  if (is_bound(stmt)) return false;
  return stmt.as<Store>() || stmt.as<Evaluate>() || std::ranges::any_of(children(stmt), has_unbound_effect);
}

std::vector<Buffer> declared_in(const Stmt& stmt) {
  std::vector<Buffer> buffers = allocated_in(stmt);
  visit(stmt, [&](const Stmt& each) {
    if (const auto* block = each.as<Block>())
      buffers.insert(buffers.end(), block->allocations.begin(), block->allocations.end());
  });
  return buffers;
}

/// A nest of loops as one range of numbers.
class FusedLoops {
public:
  explicit FusedLoops(std::vector<const For*> loops) : loops_(std::move(loops)) {}

  Expr count() const {
    Expr product = make_int(1, Type::Int64);
    for (const For* loop : loops_) product = product * trip_count(*loop);
    return product;
  }

  Stmt at(Expr number, Stmt body) const {
    for (std::size_t i = loops_.size(); i-- > 0;) {
      const For& loop = *loops_[i];
      const Expr digit = i == 0 ? number : floormod(number, trip_count(loop));
      body = body.with(Let{loop.var, cast(loop.var.type(), loop.min + digit * loop.step), body});
      number = floordiv(number, trip_count(loop));
    }
    return body;
  }

private:
  std::vector<const For*> loops_;
};

/// The outermost parallel loops that make a box, and what is inside them.
graph::LoopNest parallel_nest(Stmt stmt) {
  graph::LoopNest nest;
  std::vector<Var> vars;
  for (const For* loop = stmt.as<For>(); loop && loop->kind == LoopKind::Parallel; loop = stmt.as<For>()) {
    const auto varies = [&](const Expr& bound) { return has_load(bound) || uses_any(bound, vars); };
    if (std::ranges::any_of(own_exprs(stmt), varies)) break;
    nest.loops.push_back(loop);
    vars.push_back(loop->var);
    stmt = loop->body;
  }
  nest.body = stmt;
  return nest;
}

/// The lanes that every store is indexed by. The others accumulate.
std::vector<const For*> independent_lanes(const graph::TileOp& op) {
  std::vector<const For*> lanes;
  for (const For* lane : op.lanes) {
    std::vector<Var> derived{lane->var};
    for (const Let& let : op.code.lets) {
      if (uses_any(let.value, derived)) derived.push_back(let.var);
    }
    const auto is_indexed = [&](const Store& store) {
      return std::ranges::any_of(store.indices, [&](const Expr& index) { return uses_any(index, derived); });
    };
    if (std::ranges::all_of(op.code.stores, is_indexed)) lanes.push_back(lane);
  }
  return lanes;
}

Stmt spread_lanes(const Stmt& stmt, const graph::TileOp& op, std::int64_t threads) {
  const std::vector<const For*> independent = independent_lanes(op);
  Stmt body = guarded(op.mask, op.code.to_stmt(stmt.pos()));
  for (auto lane = op.lanes.rbegin(); lane != op.lanes.rend(); ++lane) {
    if (std::ranges::count(independent, *lane) > 0) continue;
    For serial = **lane;
    serial.kind = LoopKind::Serial;
    serial.body = body;
    body = stmt.with(std::move(serial));
  }
  const FusedLoops lanes(independent);
  const Var round = make_var("round", Type::Int64), thread = make_var("lane", Type::Int64);
  const Expr number = round * threads + thread;
  body = guarded(lt(number, lanes.count()), lanes.at(number, body));
  Block block = *stmt.as<Block>();
  block.body = stmt.with(For{.var = round,
                             .extent = ceildiv(lanes.count(), threads),
                             .body = bound_loop(thread, threads, kThreadX, body, stmt.pos())});
  return stmt.with(std::move(block));
}

class Binder {
public:
  explicit Binder(const Stmt& body) : declared_(declared_in(body)) {}

  Stmt bind_root(const Stmt& root) {
    Block block = *root.as<Block>();
    block.body = bind(block.body);
    for (const auto& [buffer, twin] : twins_) block.allocations.push_back(twin);
    return root.with(std::move(block));
  }

private:
  static bool is_serial(const Stmt& stmt) {
    if (has_loop(stmt, LoopKind::ThreadBinding)) return false;
    return !has_loop(stmt, LoopKind::Parallel) || std::ranges::any_of(own_exprs(stmt), has_load);
  }

  Stmt bind(const Stmt& stmt) {
    if (!has_unbound_effect(stmt)) return stmt;
    if (!has_loop(stmt, LoopKind::ThreadBinding) && !parallel_nest(stmt).loops.empty())
      return kernel_of(stmt);
    const auto* allocate = stmt.as<Allocate>();
    const bool needs_host =
        (allocate && owner_of(allocate->buffer) == Owner::Everyone) || stmt.as<Sequence>();
    if (!needs_host && is_serial(stmt)) return kernel_of(stmt);
    if (!stmt.as<Sequence>()) return map_children(stmt, [&](const Stmt& child) { return bind(child); });
    std::vector<Stmt> items, serial;
    const auto flush = [&] {
      if (!serial.empty()) items.push_back(kernel_of(make_sequence(std::exchange(serial, {}))));
    };
    for (const Stmt& item : items_of(stmt)) {
      if (is_serial(item) && has_effect(item)) {
        serial.push_back(item);
      } else {
        flush();
        items.push_back(bind(item));
      }
    }
    flush();
    return make_sequence(items);
  }

  Stmt kernel_of(Stmt stmt) {
    std::int64_t tile_lanes = 0;
    visit(stmt, [&](const Stmt& each) {
      if (const auto op = graph::TileOp::of(each))
        tile_lanes = std::max(tile_lanes, FusedLoops(independent_lanes(*op)).count().int_value());
    });
    stmt = rescoped(stmt, tile_lanes > 0 ? StorageScope::Shared : StorageScope::Local);
    const graph::LoopNest nest = parallel_nest(stmt);
    const FusedLoops grid(nest.loops);
    const Var block = make_var("block", Type::Int64), thread = make_var("thread", Type::Int64);
    if (tile_lanes > 0) {
      const Stmt body = rewrite(nest.body, [&](const Stmt& each) {
        const auto op = graph::TileOp::of(each);
        return op ? spread_lanes(each, *op, std::min(tile_lanes, kThreadsPerBlock)) : each;
      });
      return bound_loop(block, grid.count(), kBlockX, grid.at(block, body), stmt.pos());
    }
    const std::int64_t threads =
        std::clamp<std::int64_t>(grid.count().as_int().value_or(kThreadsPerBlock), 1, kThreadsPerBlock);
    const Expr number = block * threads + thread;
    const Stmt body = guarded(lt(number, grid.count()), grid.at(number, nest.body));
    return bound_loop(block, ceildiv(grid.count(), threads), kBlockX,
                      bound_loop(thread, threads, kThreadX, body, stmt.pos()), stmt.pos());
  }

  /// What the statement declares gets `scope`. All unbound code shares one copy of any other buffer.
  Stmt rescoped(Stmt stmt, StorageScope scope) {
    const std::vector<Buffer> inner = declared_in(stmt);
    for (const Buffer& buffer : declared_) {
      if (std::ranges::count(inner, buffer) > 0) {
        stmt = replace_buffer(stmt, buffer, with_scope(buffer, scope));
      } else if (owner_of(buffer) != Owner::Everyone && mentions(stmt, buffer)) {
        auto twin = std::ranges::find(twins_, buffer, &std::pair<Buffer, Buffer>::first);
        if (twin == twins_.end())
          twin = twins_.insert(twin, {buffer, with_scope(buffer, StorageScope::Global)});
        stmt = replace_buffer(stmt, buffer, twin->second);
      }
    }
    return stmt;
  }

  std::vector<Buffer> declared_;
  std::vector<std::pair<Buffer, Buffer>> twins_;
};

}  // namespace

Function bind_unbound_code(const Function& function) {
  function.root();
  if (!has_unbound_effect(function.body)) return function;
  const bool parallel = has_loop(function.body, LoopKind::Parallel);
  const bool from_graph = find_attribute(function.attributes, graph::kGraphAttribute) != nullptr ||
                          find_attribute(function.attributes, graph::kTiledAttribute) != nullptr;
  if (!parallel && !from_graph && !has_loop(function.body, LoopKind::ThreadBinding)) {
    throw InputError("no loop of " + function.name +
                         " is bound to a GPU thread; schedule it, as with sch.bind(loop, \"threadIdx.x\")",
                     function.pos);
  }
  Function result = function;
  if (parallel) result.body = lower::sink_allocations(function);
  result.body = Binder(result.body).bind_root(result.body);
  return result;
}

}  // namespace tirproof::detail::cuda
