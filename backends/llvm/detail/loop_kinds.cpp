#include <fmt/format.h>

#include <algorithm>

#include "backends/llvm/detail/loop_passes.h"
#include "backends/lower/accesses.h"
#include "ir/core/calls.h"
#include "ir/core/search.h"
#include "ir/gpu/intrinsics.h"
#include "support/error.h"

namespace tirproof::detail::cpu {
namespace {

/// A longer vectorized loop stays a loop over vectors, unless a pragma unrolls it.
constexpr std::int64_t kMostUnrolledVectors = 8;

bool has_effect(const Expr& expr) {
  return any_node(expr, [](const Expr& node) {
    return node.op() == Op::Call && find_pure_call(node.name()) == nullptr && !lower::is_checked_index(node);
  });
}

/// Whether every lane of `loop` takes the same way through the loops inside, and all else has a vector form.
bool runs_in_lanes(const For& loop) {
  bool possible = true;
  std::vector<Var> varying{loop.var};
  visit(loop.body, [&](const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) varying.push_back(let->var);
    if (const auto* inner = stmt.as<For>()) {
      possible &= inner->kind != LoopKind::Vectorized && !has_load(inner->extent) &&
                  !uses_any(inner->extent, varying);
    }
    if (const auto* allocate = stmt.as<Allocate>()) {
      possible &= std::ranges::all_of(allocate->buffer->shape,
                                      [](const Expr& extent) { return extent.as_int().has_value(); });
    }
    possible &= stmt.as<Assume>() == nullptr && std::ranges::none_of(own_exprs(stmt), has_effect);
  });
  return possible;
}

/// As many as fill a vector with the widest values stored. Narrow floats are computed as float32.
int lanes_for(const Stmt& body, int vector_bits) {
  int widest = 8;
  visit(body, [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    if (store == nullptr) return;
    widest = std::max(widest, bits(store->buffer->type));
    visit(store->value, [&](const Expr& node) {
      if (is_float(node.type())) widest = std::max({widest, 32, bits(node.type())});
    });
  });
  return vector_bits / widest;
}

/// A vectorized loop, with a copy for each lane of the buffers that its body allocates.
Stmt vector_loop(const Stmt& place, const Var& lane, std::int64_t lanes, const Stmt& body) {
  std::vector<Buffer> widened;
  const Stmt bare = rewrite(body, [&](const Stmt& stmt) {
    const auto* allocate = stmt.as<Allocate>();
    if (allocate == nullptr) return stmt;
    BufferNode wide = *allocate->buffer;
    wide.shape.emplace_back(lanes);
    return lower::redirect(allocate->body, allocate->buffer, widened.emplace_back(make_buffer(wide)),
                           [&](std::vector<Expr> indices) {
                             indices.push_back(lane);
                             return indices;
                           });
  });
  Stmt result = place.with(
      For{.var = lane, .extent = make_int(lanes, lane.type()), .kind = LoopKind::Vectorized, .body = bare});
  for (const Buffer& buffer : widened) result = place.with(Allocate{buffer, result});
  return result;
}

/// Whole vectors, and then the rest: a narrower vector, or a masked one if its width is not known.
Stmt split_into_vectors(const Stmt& stmt, int lanes) {
  const For& loop = *stmt.as<For>();
  const Type type = loop.var.type();
  const auto piece = [&](const Expr& start, std::int64_t width, bool masked) {
    const Var lane = make_var(loop.var.name(), type);
    const Stmt body = substitute(loop.body, {{loop.var, start + lane}});
    return vector_loop(stmt, lane, width,
                       masked ? stmt.with(If{lt(start + lane, loop.extent), body, {}}) : body);
  };
  const Var chunk = make_var(loop.var.name() + "_vector", type);
  const Expr whole = floordiv(maximum(loop.extent, 0), lanes);
  const bool few = whole.as_int() && whole.int_value() <= kMostUnrolledVectors;
  const Stmt vectors = stmt.with(For{.var = chunk,
                                     .extent = cast(type, whole),
                                     .kind = few ? LoopKind::Unrolled : LoopKind::Serial,
                                     .body = piece(chunk * lanes, lanes, false)});
  const std::int64_t rest = loop.extent.as_int() ? loop.extent.int_value() % lanes : lanes;
  if (rest <= 0) return vectors;
  return make_sequence({vectors, piece(whole * lanes, rest, !loop.extent.as_int())});
}

For fuse_with_inner(const For& outer, const For& inner) {
  For fused = outer;
  for (const auto& [key, value] : inner.annotations) set_attribute(fused.annotations, key, value);
  fused.var = make_var(outer.var.name() + "_" + inner.var.name(), Type::Int64);
  const Expr inner_extent = maximum(cast(Type::Int64, inner.extent), 0);
  fused.extent = cast(Type::Int64, outer.extent) * inner_extent;
  fused.body = substitute(inner.body, {{outer.var, floordiv(fused.var, inner_extent)},
                                       {inner.var, floormod(fused.var, inner_extent)}});
  return fused;
}

void refuse_gpu_construct(const Stmt& stmt) {
  const auto* loop = stmt.as<For>();
  const auto* evaluate = stmt.as<Evaluate>();
  std::string construct;
  if (loop != nullptr && loop->kind == LoopKind::ThreadBinding) {
    construct = fmt::format("a loop is bound to {}", loop->thread);
  } else if (evaluate != nullptr && find_intrinsic(evaluate->value) != nullptr) {
    construct = fmt::format("T.{} is called", evaluate->value.name());
  } else {
    return;
  }
  throw Unsupported(construct + ", so this program is for a GPU: use the target cuda, cuda-sim or interp",
                    stmt.pos());
}

Stmt legalize(const Stmt& stmt, int vector_bits, bool may_fork) {
  refuse_gpu_construct(stmt);
  if (stmt.as<For>() == nullptr) {
    return map_children(stmt, [&](const Stmt& child) { return legalize(child, vector_bits, may_fork); });
  }
  For loop = *stmt.as<For>();
  if (loop.kind == LoopKind::Parallel && !may_fork) loop.kind = LoopKind::Serial;
  while (const For* inner = loop.kind == LoopKind::Parallel ? loop.body.as<For>() : nullptr) {
    if (inner->kind != LoopKind::Parallel || uses(inner->extent, loop.var)) break;
    loop = fuse_with_inner(loop, *inner);
  }
  if (loop.kind == LoopKind::Vectorized &&
      (bits(loop.var.type()) < 32 || !is_signed(loop.var.type()) || !runs_in_lanes(loop))) {
    loop.kind = LoopKind::Serial;
  }
  const bool concurrent = loop.kind == LoopKind::Parallel || loop.kind == LoopKind::Vectorized;
  loop.body = legalize(loop.body, vector_bits, may_fork && !concurrent);
  const Stmt settled = stmt.with(loop);
  return loop.kind == LoopKind::Vectorized ? split_into_vectors(settled, lanes_for(loop.body, vector_bits))
                                           : settled;
}

}  // namespace

Stmt legalize_loop_kinds(const Stmt& body, int vector_bits) {
  return legalize(body, vector_bits, /*may_fork=*/true);
}

}  // namespace tirproof::detail::cpu
