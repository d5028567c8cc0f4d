#include "backends/lower/passes.h"

namespace tirproof::detail::lower {
namespace {

Expr compact_stride(const Buffer& buffer, std::size_t axis, Type type) {
  Expr stride = make_int(1, type);
  for (std::size_t d = axis + 1; d < buffer->rank(); ++d) stride = stride * cast(type, buffer->shape[d]);
  return stride;
}

Expr resolve_field(const Expr& field, const Region& source) {
  if (field.op() == Op::Data) return make_field(Op::Data, source.buffer);
  if (field.op() == Op::Stride) {
    const std::size_t dropped = source.buffer->rank() - field.buffer()->rank();
    return compact_stride(source.buffer, dropped + field.int_value(), field.type());
  }
  std::vector<Expr> start;
  for (const Range& range : source.ranges) start.push_back(range.min);
  return flat_index(source.buffer, start, field.type());
}

bool is_field(const Expr& expr) {
  return expr.op() == Op::Data || expr.op() == Op::ElemOffset || expr.op() == Op::Stride;
}

}  // namespace

Expr flat_index(const Buffer& buffer, const std::vector<Expr>& indices, Type type) {
  Expr offset = make_int(0, type);
  for (std::size_t d = 0; d < indices.size(); ++d) {
    offset = offset * cast(type, buffer->shape[d]) + cast(type, indices[d]);
  }
  return offset;
}

Stmt resolve_views(const Stmt& body) {
  const Stmt without_views = rewrite(body, [](const Stmt& stmt) {
    const Block* block = stmt.as<Block>();
    if (block == nullptr) return stmt;
    return rewrite_exprs(block->body, [&](const Expr& expr) {
      for (const View& view : block->views) {
        if (is_field(expr) && expr.buffer() == view.buffer) return resolve_field(expr, view.source);
      }
      return expr;
    });
  });
  return rewrite_exprs(without_views, [](const Expr& expr) {
    if (expr.op() == Op::ElemOffset) return make_int(0, expr.type());
    if (expr.op() == Op::Stride) return compact_stride(expr.buffer(), expr.int_value(), expr.type());
    return expr;
  });
}

}  // namespace tirproof::detail::lower
