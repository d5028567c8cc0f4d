// A fixed point: a variable or a buffer varies with the loop if it gets a value from something that does, or
// gets one under a condition that does.
#include "backends/cuda/detail/varying.h"

#include <algorithm>

#include "backends/cuda/detail/kernel.h"
#include "ir/core/search.h"

namespace tirproof::detail::cuda {
namespace {

/// A wmma call that still has its views counts as writing all of them but the matrix that it loads.
std::vector<Buffer> written_by(const Stmt& stmt) {
  if (const Expr element = written_element(stmt)) return {element.buffer()};
  std::vector<Buffer> buffers;
  if (const auto* block = stmt.as<Block>()) {
    for (const View& view : block->views) {
      if (owner_of(view.source.buffer) == Owner::Warp || !is_call(block->body, kLoadMatrix))
        buffers.push_back(view.source.buffer);
    }
  }
  return buffers;
}

}  // namespace

Varying::Varying(const For& loop) : inner_(allocated_in(loop.body)), vars_{loop.var} {
  for (std::size_t before = 0; before != vars_.size() + buffers_.size();) {
    before = vars_.size() + buffers_.size();
    spread(loop.body, false);
  }
}

bool Varying::has(const Buffer& buffer) const { return std::ranges::count(buffers_, buffer) > 0; }

bool Varying::affects(const Expr& expr) const {
  return any_node(expr, [&](const Expr& node) {
    return node.op() == Op::Var ? contains(vars_, node) : node.buffer() && has(node.buffer());
  });
}

bool Varying::affects(const Stmt& stmt) const {
  if (const auto* block = stmt.as<Block>()) {
    if (std::ranges::any_of(block->views, [&](const View& view) { return has(view.source.buffer); }))
      return true;
  }
  return std::ranges::any_of(own_exprs(stmt), [&](const Expr& expr) { return affects(expr); }) ||
         std::ranges::any_of(written_by(stmt), [&](const Buffer& buffer) { return has(buffer); });
}

void Varying::spread(const Stmt& stmt, bool under_varying_control) {
  // What stands under a varying Let, If or loop is run once for each iteration.
  const bool varies = under_varying_control || affects(stmt);
  if (const auto* let = stmt.as<Let>(); let != nullptr && varies && !contains(vars_, let->var))
    vars_.push_back(let->var);
  for (const Buffer& buffer : written_by(stmt)) {
    if (varies && !has(buffer) && std::ranges::count(inner_, buffer) > 0) buffers_.push_back(buffer);
  }
  for (const Stmt& child : children(stmt)) spread(child, varies);
}

}  // namespace tirproof::detail::cuda
