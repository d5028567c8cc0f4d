#include "harness/check/calls.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "ir/arith/arith.h"
#include "ir/core/visit.h"
#include "support/error.h"

namespace tirproof::detail::check {
namespace {

Buffer resized(const Buffer& buffer, const Substitution& sizes) {
  BufferNode node = *buffer;
  node.shape = substitute(node.shape, sizes);
  node.strides = substitute(node.strides, sizes);
  return make_buffer(std::move(node));
}

std::vector<Buffer> declared_buffers(const Stmt& body) {
  std::vector<Buffer> buffers;
  visit(body, [&](const Stmt& stmt) {
    if (const auto* allocation = stmt.as<Allocate>()) buffers.push_back(allocation->buffer);
    if (const auto* block = stmt.as<Block>()) {
      buffers.insert(buffers.end(), block->allocations.begin(), block->allocations.end());
      for (const View& view : block->views) buffers.push_back(view.buffer);
    }
  });
  return buffers;
}

bool fits(const Buffer& wanted, const Buffer& given) {
  const Arith arith;
  return wanted->type == given->type && wanted->strides.empty() && given->strides.empty() &&
         std::ranges::equal(wanted->shape, given->shape, [&](const Expr& a, const Expr& b) {
           return arith.can_prove_equal(cast(Type::Int64, a), cast(Type::Int64, b));
         });
}

/// Adds the call's new tensors to `tensors` and to the allocations of `root`.
Stmt inlined(const TirCall& call, std::map<std::size_t, Buffer>& tensors, Block& root) {
  const Function& callee = call.callee;
  const auto require = [](bool holds, std::string_view otherwise) {
    if (!holds) throw Unsupported(fmt::format("a function that it calls {}", otherwise));
  };
  Block block = callee.root();
  require(callee.params.size() == call.tensors.size() &&
              std::ranges::all_of(callee.params, [](const Param& param) { return param.buffer != nullptr; }),
          "takes more than tensors");
  Substitution sizes;
  for (std::size_t i = 0; i < call.tensors.size(); ++i) {
    const auto given = tensors.find(call.tensors[i]);
    const std::vector<Expr>& shape = callee.params[i].buffer->shape;
    if (given == tensors.end() || given->second->rank() != shape.size()) continue;
    for (std::size_t d = 0; d < shape.size(); ++d) {
      if (shape[d].op() == Op::Var) sizes.emplace(shape[d], given->second->shape[d]);
    }
  }
  require(std::ranges::all_of(callee.sizes, [&](const Var& size) { return sizes.contains(size); }),
          "has a size that its arguments do not give");

  // A callee's own buffers are no other's, so they may as well be the root's.
  std::vector<Buffer> own = std::exchange(block.allocations, {});
  require(block.views.empty(), "has a view in its root block");
  Stmt body = block.body;
  for (const Buffer& buffer : declared_buffers(body))
    body = replace_buffer(body, buffer, resized(buffer, sizes));
  for (const Buffer& buffer : own)
    body = replace_buffer(body, buffer, root.allocations.emplace_back(resized(buffer, sizes)));
  for (std::size_t i = 0; i < call.tensors.size(); ++i) {
    const Buffer wanted = resized(callee.params[i].buffer, sizes);
    const auto [given, is_new] = tensors.emplace(call.tensors[i], wanted);
    if (is_new) root.allocations.push_back(wanted);
    require(fits(wanted, given->second), "takes a tensor in another shape or type than it is given");
    body = replace_buffer(body, callee.params[i].buffer, given->second);
  }
  return substitute(body, sizes);
}

}  // namespace

Function inline_calls(const Function& fused, std::size_t parameters, const std::vector<TirCall>& calls) {
  Block root{.name = fused.root().name, .id = fused.root().id};
  std::map<std::size_t, Buffer> tensors;
  for (const Param& param : fused.params) {
    if (param.buffer) tensors.emplace(tensors.size(), param.buffer);
  }
  if (tensors.size() != parameters) throw Unsupported("the fused function takes other tensors");
  std::vector<Stmt> bodies;
  bodies.reserve(calls.size());
  for (const TirCall& call : calls) bodies.push_back(inlined(call, tensors, root));
  root.body = make_sequence(bodies);
  Function function = fused;
  function.body = fused.body.with(std::move(root));
  return function;
}

}  // namespace tirproof::detail::check
