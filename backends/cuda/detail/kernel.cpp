#include "backends/cuda/detail/kernel.h"

#include <algorithm>

namespace tirproof::detail::cuda {

bool is_call(const Expr& expr, std::string_view name) { return expr.op() == Op::Call && expr.name() == name; }

bool is_call(const Stmt& stmt, std::string_view name) {
  return stmt.as<Evaluate>() != nullptr && is_call(stmt.as<Evaluate>()->value, name);
}

Stmt call_statement(std::string_view name, std::vector<Expr> args, const SourcePos& pos) {
  return Stmt(Evaluate{make_call(std::string(name), Type::Void, std::move(args))}, pos);
}

Stmt ptx(std::string_view instruction, std::vector<Expr> args, const SourcePos& pos) {
  return call_statement(std::string(kPtx).append(instruction), std::move(args), pos);
}

Expr written_element(const Stmt& stmt) {
  if (const auto* store = stmt.as<Store>()) return make_load(store->buffer, store->indices);
  const auto* call = stmt.as<Evaluate>();
  const bool has_target =
      call != nullptr && !call->value.args().empty() && call->value.arg(0).op() == Op::Load;
  return has_target ? call->value.arg(0) : Expr();
}

bool writes(const Stmt& stmt, const Buffer& buffer) {
  return any_stmt(stmt, [&](const Stmt& each) {
    const Expr target = written_element(each);
    return target && target.buffer() == buffer;
  });
}

bool mentions(const Stmt& stmt, const Buffer& buffer) {
  const auto views_it = [&](const Stmt& each) {
    const auto is_source = [&](const View& view) { return view.source.buffer == buffer; };
    return each.as<Block>() != nullptr && std::ranges::any_of(each.as<Block>()->views, is_source);
  };
  return writes(stmt, buffer) || any_stmt(stmt, views_it) ||
         any_expr(stmt, [&](const Expr& node) { return node.buffer() == buffer; });
}

std::vector<Buffer> allocated_in(const Stmt& stmt) {
  std::vector<Buffer> buffers;
  visit(stmt, [&](const Stmt& each) {
    const auto* allocate = each.as<Allocate>();
    if (allocate != nullptr && std::ranges::count(buffers, allocate->buffer) == 0)
      buffers.push_back(allocate->buffer);
  });
  return buffers;
}

Expr element_count(const Buffer& buffer) {
  if (owner_of(buffer) != Owner::Everyone && !buffer->strides.empty())
    return cast(Type::Int64, buffer->shape[0]) * buffer->strides[0];
  Expr count = make_int(1, Type::Int64);
  for (const Expr& extent : buffer->shape) count = count * extent;
  return count;
}

std::optional<std::int64_t> shared_bytes_of(const Stmt& body) {
  Expr total = make_int(0, Type::Int64);
  for (const Buffer& buffer : allocated_in(body)) {
    if (owner_of(buffer) == Owner::Block)
      total =
          total + ceildiv(element_count(buffer) * bytes(buffer->type), kSharedAlignment) * kSharedAlignment;
  }
  return total.as_int();
}

Expr trip_count(const For& loop) { return Arith().simplify(ceildiv(loop.extent, loop.step)); }

Buffer with_scope(const Buffer& buffer, StorageScope scope) {
  BufferNode copy = *buffer;
  copy.scope = scope_name(scope);
  copy.strides.clear();
  return make_buffer(std::move(copy));
}

Buffer stacked(const Buffer& buffer, const Expr& copies) {
  BufferNode all = *buffer;
  if (!all.strides.empty()) all.strides.insert(all.strides.begin(), element_count(buffer));
  all.shape.insert(all.shape.begin(), copies);
  return make_buffer(std::move(all));
}

Stmt bound_loop(const Var& var, const Expr& extent, ThreadAxis tag, Stmt body, const SourcePos& pos) {
  return Stmt(For{.var = var,
                  .extent = cast(var.type(), extent),
                  .kind = LoopKind::ThreadBinding,
                  .thread = thread_tag(tag),
                  .body = std::move(body)},
              pos);
}

Stmt guarded(const Expr& condition, Stmt body) {
  if (!condition || condition.is_int(1)) return body;
  const SourcePos pos = body.pos();
  return Stmt(If{condition, std::move(body), {}}, pos);
}

}  // namespace tirproof::detail::cuda
