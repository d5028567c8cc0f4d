// The iterations of a vthread loop are independent, so any interleaving of them is right. The finest one lets
// them share the registers and the tiles that they all use.
#include <algorithm>

#include "backends/cuda/detail/passes.h"
#include "backends/cuda/detail/varying.h"
#include "backends/lower/accesses.h"

namespace tirproof::detail::cuda {
namespace {

class Interleaver {
public:
  explicit Interleaver(const For& loop) : loop_(loop), varying_(loop) {}

  Stmt distribute(const Stmt& stmt) const {
    if (const auto* allocate = stmt.as<Allocate>()) {
      const Stmt body = distribute(allocate->body);
      return varying_.has(allocate->buffer) ? replicate(allocate->buffer, body)
                                            : stmt.with(Allocate{allocate->buffer, body});
    }
    const auto varies = [&](const Stmt& part) { return varying_.affects(part); };
    const bool is_vector = stmt.as<For>() != nullptr && stmt.as<For>()->kind == LoopKind::Vectorized;
    if (is_vector ? any_stmt(stmt, varies) : varies(stmt)) {
      return stmt.with(
          For{.var = loop_.var, .extent = loop_.extent, .kind = LoopKind::Unrolled, .body = stmt});
    }
    return map_children(stmt, [&](const Stmt& child) { return distribute(child); });
  }

private:
  Stmt replicate(const Buffer& buffer, const Stmt& body) const {
    const Buffer all = stacked(buffer, loop_.extent);
    const Stmt moved = lower::redirect(body, buffer, all, [&](std::vector<Expr> indices) {
      indices.insert(indices.begin(), loop_.var);
      return indices;
    });
    return body.with(Allocate{all, moved});
  }

  const For& loop_;
  Varying varying_;
};

}  // namespace

Stmt interleave_virtual_threads(const KernelCode& kernel) {
  return rewrite(kernel.body, [](const Stmt& stmt) {
    const auto* loop = stmt.as<For>();
    if (loop == nullptr || thread_level(*loop) != ThreadLevel::Virtual) return stmt;
    if (loop->extent.is_int(1)) return substitute(loop->body, {{loop->var, 0}});
    if (loop->extent.as_int()) return Interleaver(*loop).distribute(loop->body);
    return stmt.with(For{.var = loop->var, .extent = loop->extent, .body = loop->body});
  });
}

}  // namespace tirproof::detail::cuda
