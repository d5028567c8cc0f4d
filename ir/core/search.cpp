#include "ir/core/search.h"

#include <algorithm>

namespace tirproof::detail {

void visit_own_exprs(const Stmt& stmt, const std::function<void(const Expr&)>& on_node) {
  for (const Expr& expr : own_exprs(stmt)) visit(expr, on_node);
}

void visit_exprs(const Stmt& stmt, const std::function<void(const Expr&)>& on_node) {
  visit(stmt, [&](const Stmt& each) { visit_own_exprs(each, on_node); });
}

bool any_stmt(const Stmt& stmt, const std::function<bool(const Stmt&)>& test) {
  return stmt && (test(stmt) || std::ranges::any_of(children(stmt), [&](const Stmt& child) {
                    return any_stmt(child, test);
                  }));
}

bool any_expr(const Stmt& stmt, const std::function<bool(const Expr&)>& test) {
  return any_stmt(stmt, [&](const Stmt& each) {
    return std::ranges::any_of(own_exprs(each), [&](const Expr& expr) { return any_node(expr, test); });
  });
}

bool uses_any(const Expr& expr, const std::vector<Var>& vars) {
  return !vars.empty() &&
         any_node(expr, [&](const Expr& node) { return node.op() == Op::Var && contains(vars, node); });
}

bool contains(const std::vector<Expr>& exprs, const Expr& expr) {
  return std::ranges::any_of(exprs, [&](const Expr& other) { return equal(other, expr); });
}

std::vector<BufferAccess> own_accesses(const Stmt& stmt) {
  using enum BufferAccess::Kind;
  std::vector<BufferAccess> found;
  visit_own_exprs(stmt, [&](const Expr& node) {
    if (node.op() == Op::Load || node.op() == Op::Data)
      found.push_back({node.op() == Op::Load ? Read : Pointer, node.buffer(), node.args()});
  });
  if (const auto* store = stmt.as<Store>()) found.push_back({Write, store->buffer, store->indices});
  return found;
}

std::vector<Buffer> written_buffers(const Stmt& stmt) {
  std::vector<Buffer> buffers;
  visit(stmt, [&](const Stmt& each) {
    for (const auto& [kind, buffer, indices] : own_accesses(each)) {
      if (kind != BufferAccess::Kind::Read && std::ranges::count(buffers, buffer) == 0)
        buffers.push_back(buffer);
    }
  });
  return buffers;
}

}  // namespace tirproof::detail
