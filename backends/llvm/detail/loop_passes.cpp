#include "backends/llvm/detail/loop_passes.h"

#include "backends/llvm/detail/dot_products.h"
#include "backends/lower/passes.h"
#include "ir/arith/facts.h"
#include "ir/core/dot_product.h"
#include "ir/gpu/scope.h"

namespace tirproof::detail::cpu {

Function loops_for_cpu(const Function& function, const Target& target, Optimization optimization,
                       lower::IndexChecks checks) {
  // Compile time follows code size. The quick level still runs every pass, so that sweeps test them.
  const bool full = optimization == Optimization::Full;
  const std::int64_t most_unrolled = full ? 1024 : 8;
  const std::int64_t most_peeled = full ? 1024 : 12;

  const Arith known = facts_about(function);
  Stmt body = lower::resolve_views(lower::to_loops(function, checks));
  body = choose_vector_axes(body, known, target.vector_bits);
  body = mark_loops_over_words(legalize_loop_kinds(body, target.vector_bits));
  body = choose_unrolling(body, most_unrolled);
  body = insert_prefetches(body, function, known);
  body = skip_padding(body, function, known, target.vector_bits);
  body = hoist_guards(peel_guards(lower::simplify(body, known), known, most_peeled), known);
  body = lower::simplify(expand_unrolled(body), known);
  body = lower::simplify(hoist_guards(body, known), known);
  return lower::with_body(function, promote_accumulators(unswitch_padding(body, known), known));
}

Function without_hints(const Function& function) {
  const Stmt body = rewrite(without_prefetches(function.root().body), [&](const Stmt& stmt) {
    if (is_over_word(stmt)) {
      For loop = *stmt.as<For>();
      std::erase_if(loop.annotations, [](const auto& annotation) { return annotation.first != kDotProduct; });
      return stmt.with(std::move(loop));
    }
    const auto* allocate = stmt.as<Allocate>();
    if (allocate == nullptr || scope_of(allocate->buffer) != StorageScope::Register) return stmt;
    BufferNode local = *allocate->buffer;
    local.scope = scope_name(StorageScope::Local);
    return replace_buffer(stmt, allocate->buffer, make_buffer(std::move(local)));
  });
  return lower::printable(lower::with_body(function, body));
}

}  // namespace tirproof::detail::cpu
