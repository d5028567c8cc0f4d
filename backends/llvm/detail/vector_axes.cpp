// Tuned schedules often vectorize a fused loop, or one of three iterations. The iterations of vectorized and
// parallel loops have no order, so the lanes may be laid along whichever of them walks through memory.
#include <algorithm>

#include "backends/llvm/detail/loop_passes.h"
#include "backends/lower/passes.h"
#include "ir/arith/facts.h"
#include "ir/core/indices.h"
#include "ir/core/search.h"

namespace tirproof::detail::cpu {
namespace {

/// Narrower vectors gain little.
constexpr std::int64_t kFewLanes = 4;
constexpr std::int64_t kMostScalarStores = 64;

/// Whether each access in the loop, but to its own buffers, is at one place or moves one element an
/// iteration.
bool walks_memory(const For& loop, Arith inside) {
  inside.bind(loop.var, {0, loop.extent});
  std::vector<Buffer> own;
  bool walks = true;
  const auto look = [&](const Buffer& buffer, const std::vector<Expr>& indices) {
    if (std::ranges::count(own, buffer) != 0) return;
    const Expr offset = inside.simplify(flat_index(buffer, indices, loop.var.type()));
    for (const auto& [atom, coefficient] : LinearForm::of(offset).terms) {
      walks &= !uses(atom, loop.var) || (atom.same_as(loop.var) && coefficient == 1);
    }
  };
  visit(loop.body, [&](const Stmt& stmt) {
    if (const auto* allocate = stmt.as<Allocate>()) own.push_back(allocate->buffer);
    if (const auto* inner = stmt.as<For>()) inside.bind(inner->var, {0, inner->extent});
    for (const BufferAccess& access : own_accesses(stmt)) {
      if (access.kind != BufferAccess::Kind::Pointer) look(access.buffer, access.indices);
    }
  });
  return walks;
}

/// The least d such that the body has `var % d`; the extent if there is none.
std::int64_t innermost_digit(const For& loop) {
  std::int64_t least = loop.extent.int_value();
  visit_exprs(loop.body, [&](const Expr& expr) {
    if (expr.op() == Op::FloorMod && expr.arg(0).same_as(loop.var) && expr.arg(1).as_int() > 1) {
      least = std::min(least, expr.arg(1).int_value());
    }
  });
  return least;
}

/// Stores with every loop expanded; past kMostScalarStores if there are more, or a loop is worth keeping.
std::int64_t scalar_stores(const Stmt& stmt) {
  std::int64_t count = stmt.as<Store>() != nullptr ? 1 : 0;
  for (const Stmt& child : children(stmt)) count += scalar_stores(child);
  const auto* loop = stmt.as<For>();
  if (loop == nullptr) return count;
  const std::int64_t extent = loop->extent.as_int().value_or(INT64_MAX);
  const std::int64_t most = loop->kind == LoopKind::Vectorized ? kFewLanes - 1 : kMostScalarStores;
  const bool kept =
      extent > most || loop->kind == LoopKind::Parallel || loop->kind == LoopKind::ThreadBinding;
  return std::min(kept ? INT64_MAX : count * extent, kMostScalarStores + 1);
}

/// `for v in n` -> `for outer in n / width: for lane in vectorized(width)`
Stmt in_lanes(const Stmt& stmt, const Stmt& body, std::int64_t width, LoopKind outer_kind) {
  For outer = *stmt.as<For>();
  const Var var = std::exchange(outer.var, make_var(outer.var.name() + "_outer", outer.var.type()));
  const Var lane = make_var(var.name(), var.type());
  const Expr joined = outer.var * width + lane;
  const Stmt guarded = stmt.with(If{lt(joined, outer.extent), substitute(body, {{var, joined}}), {}});
  outer.body = stmt.with(
      For{.var = lane, .extent = make_int(width, var.type()), .kind = LoopKind::Vectorized, .body = guarded});
  outer.extent = ceildiv(outer.extent, width);
  outer.kind = outer_kind;
  return stmt.with(std::move(outer));
}

Stmt all_unrolled(const Stmt& body) {
  return rewrite(body, [](const Stmt& stmt) {
    if (stmt.as<For>() == nullptr) return stmt;
    For loop = *stmt.as<For>();
    loop.kind = LoopKind::Unrolled;
    return stmt.with(std::move(loop));
  });
}

}  // namespace

Stmt choose_vector_axes(const Stmt& body, const Arith& known, int vector_bits) {
  const auto* loop = body.as<For>();
  const std::int64_t extent = loop != nullptr && is_signed(loop->var.type()) && bits(loop->var.type()) >= 32
                                  ? loop->extent.as_int().value_or(0)
                                  : 0;
  const int lanes = vector_bits / bits(Type::Float32);
  if (extent >= 4 * lanes && loop->kind == LoopKind::Parallel &&
      scalar_stores(loop->body) <= kMostScalarStores && walks_memory(*loop, known)) {
    return lower::simplify(in_lanes(body, all_unrolled(loop->body), lanes, LoopKind::Parallel), known);
  }
  if (extent > 0 && loop->kind == LoopKind::Vectorized) {
    const std::int64_t digit = innermost_digit(*loop);
    if (digit < extent && digit > kFewLanes && extent % digit == 0 && !walks_memory(*loop, known)) {
      return lower::simplify(in_lanes(body, loop->body, digit, LoopKind::Unrolled), known);
    }
  }
  return map_scopes(body, known, [&](const Stmt& child, const Arith& inside) {
    return choose_vector_axes(child, inside, vector_bits);
  });
}

}  // namespace tirproof::detail::cpu
