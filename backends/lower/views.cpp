#include "backends/lower/passes.h"
#include "ir/core/indices.h"

namespace tirproof::detail::lower {
namespace {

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
