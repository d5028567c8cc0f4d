// An array stays in registers only if every index into it is constant, so the loops that index one are
// unrolled whether or not the schedule asks.
#include <algorithm>

#include "backends/cuda/detail/passes.h"

namespace tirproof::detail::cuda {
namespace {

/// Of one loop, once it is unrolled. This bounds the time to compile.
constexpr std::int64_t kMostStatements = 4096;

/// A lane's share of fragments may have gaps, which take no registers.
bool fits_in_registers(const Buffer& buffer, const Stmt& kernel) {
  if (owner_of(buffer) != Owner::Thread) return owner_of(buffer) == Owner::Warp;
  const auto holds_fragments = [&](const Expr& node) {
    return (is_call(node, kLoadRegisters) || is_call(node, kMultiplyRegisters)) &&
           std::ranges::count(node.args(), buffer, &Expr::buffer) > 0;
  };
  const auto count = element_count(buffer).as_int();
  return count && (*count * bytes(buffer->type) <= kRegisterBytes || any_expr(kernel, holds_fragments));
}

bool indexes_registers(const For& loop, const Stmt& kernel) {
  const auto is_indexed = [&](const Expr& node) {
    return node && node.op() == Op::Load && uses(node, loop.var) && fits_in_registers(node.buffer(), kernel);
  };
  return any_expr(loop.body, is_indexed) ||
         any_stmt(loop.body, [&](const Stmt& stmt) { return is_indexed(written_element(stmt)); });
}

/// Adds the statements that the result has, once unrolled, to `size`.
Stmt choose(const Stmt& stmt, const Stmt& kernel, std::int64_t asked_steps, std::int64_t& size) {
  if (stmt.as<For>() == nullptr) {
    size += children(stmt).empty() ? 1 : 0;
    return map_children(stmt, [&](const Stmt& child) { return choose(child, kernel, asked_steps, size); });
  }
  For loop = *stmt.as<For>();
  if (const Attribute* steps = find_attribute(loop.annotations, kUnrollPragma))
    asked_steps = steps->scalar.as_int().value_or(0);
  std::int64_t body_size = 0;
  loop.body = choose(loop.body, kernel, asked_steps, body_size);
  const std::int64_t steps =
      std::min(loop.extent.as_int().value_or(Interval::kMax), kMostStatements + 1) * body_size;
  const bool wanted =
      loop.kind == LoopKind::Unrolled || loop.kind == LoopKind::Vectorized || indexes_registers(loop, kernel);
  const bool innermost = !any_stmt(loop.body, [](const Stmt& inner) {
    return inner.as<For>() != nullptr && inner.as<For>()->kind == LoopKind::Serial;
  });
  const bool unroll = steps <= kMostStatements && (wanted || (innermost && steps <= asked_steps));
  size += unroll ? steps : body_size;
  if (loop.extent.is_int(1)) return substitute(loop.body, {{loop.var, 0}});
  loop.kind = unroll ? LoopKind::Unrolled : LoopKind::Serial;
  return stmt.with(std::move(loop));
}

}  // namespace

Function choose_unrolling(const Function& function) {
  return replace_kernels(function, [](KernelCode kernel) {
    std::int64_t size = 0;
    kernel.body = choose(kernel.body, kernel.body, std::exchange(kernel.unroll_steps, 0), size);
    return close_kernel(kernel);
  });
}

}  // namespace tirproof::detail::cuda
