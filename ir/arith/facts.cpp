#include "ir/arith/facts.h"

#include "ir/core/comparison.h"
#include "ir/core/search.h"

namespace tirproof::detail {

Arith facts_about(const Function& function) {
  Arith known;
  for (const Var& size : function.sizes) known.bind_size(size);
  return known;
}

Stmt map_scopes(const Stmt& stmt, const Arith& known,
                const std::function<Stmt(const Stmt&, const Arith&)>& change) {
  if (const auto* loop = stmt.as<For>()) {
    Arith inside = known;
    inside.bind(loop->var, {loop->min, loop->extent});
    return map_children(stmt, [&](const Stmt& body) { return change(body, inside); });
  }
  const auto* branch = stmt.as<If>();
  bool in_else = false;
  return map_children(stmt, [&](const Stmt& child) {
    if (branch == nullptr) return change(child, known);
    Arith inside = known;
    inside.assume(in_else ? opposite(branch->condition) : branch->condition);
    in_else = true;
    return change(child, inside);
  });
}

bool may_wrap(const Expr& expr, const Arith& known) {
  return any_node(expr, [&](const Expr& node) {
    if (node.op() != Op::Mul || node.type() != Type::Int32) return false;
    const Interval range = known.bounds(node);
    return range.bounded() && (range.low < INT32_MIN || range.high > INT32_MAX);
  });
}

bool compares_indices(const Expr& comparison, const std::vector<Var>& data, const Arith& known) {
  const Type type = comparison.arg(0).type();
  return (type == Type::Int32 || type == Type::Int64) && !has_load(comparison) &&
         !uses_any(comparison, data) && !may_wrap(comparison, known);
}

Expr opposite(const Expr& condition) {
  if (!is_comparison(condition.op()) || is_float(condition.arg(0).type())) return logical_not(condition);
  return make_binary(opposite_comparison(condition.op()), condition.arg(0), condition.arg(1));
}

}  // namespace tirproof::detail
