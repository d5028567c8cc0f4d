#include <algorithm>

#include "backends/cuda/detail/passes.h"
#include "ir/arith/facts.h"
#include "ir/core/search.h"
#include "support/error.h"

namespace tirproof::detail::cuda {
namespace {

class Splitter {
public:
  explicit Splitter(const std::function<Stmt(KernelCode)>& launch) : launch_(launch) {}

  Stmt split(const Stmt& stmt, const Arith& known) {
    const auto* loop = stmt.as<For>();
    if (loop != nullptr && is_hardware(*loop)) return launch_(kernel_at(stmt, known));
    if (const auto* allocate = stmt.as<Allocate>()) {
      declare(allocate->buffer);
      return split(allocate->body, known);
    }
    if (std::ranges::any_of(own_exprs(stmt), has_load)) {
      if (stmt.as<Assume>() != nullptr) return make_sequence({});
      throw Unsupported("this reads a buffer outside any kernel, where the GPU's memory is out of reach",
                        stmt.pos());
    }
    if (stmt.as<Block>() != nullptr)
      throw Unsupported("a wmma view is matched outside its kernel", stmt.pos());
    if (const auto* let = stmt.as<Let>())
      return split(substitute(let->body, {{let->var, let->value}}), known);
    if (loop != nullptr) loop_vars_.push_back(loop->var);
    return map_scopes(stmt, known,
                      [&](const Stmt& child, const Arith& inside) { return split(child, inside); });
  }

  std::vector<Buffer> temporaries;

private:
  void declare(const Buffer& buffer) {
    if (owner_of(buffer) != Owner::Everyone) return kernel_buffers_.push_back(buffer);
    if (has_load(element_count(buffer)) || uses_any(element_count(buffer), loop_vars_))
      throw Unsupported("the shape of " + buffer->name + " changes from launch to launch", buffer->pos);
    temporaries.push_back(buffer);
  }

  KernelCode kernel_at(const Stmt& root, const Arith& known) const {
    KernelCode kernel{.body = root, .known = known, .pos = root.pos()};
    const Attribute* steps = find_attribute(root.as<For>()->annotations, kUnrollPragma);
    if (steps != nullptr) kernel.unroll_steps = steps->scalar.as_int().value_or(0);
    for (VarRange& axis : kernel.axes) {
      const For* loop = kernel.body.as<For>();
      if (loop == nullptr) throw Unsupported("the extent of a thread axis depends on data", root.pos());
      axis = {loop->var, {0, loop->extent}};
      kernel.known.bind(axis.var, axis.range);
      kernel.body = loop->body;
    }
    // Each launch starts with fresh copies.
    for (const Buffer& buffer : kernel_buffers_) {
      if (mentions(kernel.body, buffer)) kernel.body = Stmt(Allocate{buffer, kernel.body}, buffer->pos);
    }
    kernel.body =
        rewrite(kernel.body, [](const Stmt& stmt) { return stmt.as<Assume>() ? make_sequence({}) : stmt; });
    return kernel;
  }

  const std::function<Stmt(KernelCode)>& launch_;
  std::vector<Buffer> kernel_buffers_;
  std::vector<Var> loop_vars_;
};

}  // namespace

Host split_host(const Stmt& body, const Arith& known, const std::function<Stmt(KernelCode)>& launch) {
  Splitter splitter(launch);
  Stmt code = splitter.split(body, known);
  return {std::move(code), std::move(splitter.temporaries)};
}

}  // namespace tirproof::detail::cuda
