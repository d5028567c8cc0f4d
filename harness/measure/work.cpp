#include "harness/measure/work.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "ir/arith/arith.h"

namespace tirproof::detail::bench {
namespace {

double operations_in(const Expr& expr) {
  if (expr.op() == Op::Load) return 0;
  const bool computes = is_arithmetic(expr.op()) || expr.op() == Op::Call;
  double count = computes && (is_float(expr.type()) || has_load(expr)) ? 1 : 0;
  for (const Expr& arg : expr.args()) count += operations_in(arg);
  return count;
}

/// An extent that varies counts as the middle of its range, and one that comes from data as 1.
double iterations_of(const For& loop, const Arith& known) {
  const Interval extent = known.bounds(ceildiv(loop.extent, loop.step));
  if (!extent.bounded() || has_load(loop.extent)) return 1;
  return std::max(0.0, std::midpoint<double>(extent.low, extent.high));
}

double operations_in(const Stmt& stmt, Arith& known) {
  if (const auto* loop = stmt.as<For>()) {
    known.bind(loop->var, {loop->min, loop->extent});
    return iterations_of(*loop, known) * operations_in(loop->body, known);
  }
  if (const auto* block = stmt.as<Block>()) {
    for (const Axis& axis : block->axes) known.bind(axis.var, {axis.binding, 1});
    return operations_in(block->body, known);
  }
  double count = 0;
  for (const Expr& expr : own_exprs(stmt)) count += operations_in(expr);
  for (const Stmt& child : children(stmt)) count += operations_in(child, known);
  return count;
}

}  // namespace

Work work_of(const Function& function, const Sizes& sizes) {
  Arith known;
  for (const Var& size : function.sizes) known.bind(size, {evaluate_size(size, sizes), 1});
  Work work{.operations = operations_in(function.body, known)};
  for (const Param& param : function.params) {
    const Shape shape = param.buffer ? shape_at(param.buffer, sizes) : Shape{};
    work.bytes += std::accumulate(shape.begin(), shape.end(), 1.0 * bytes(param.type()), std::multiplies());
  }
  return work;
}

}  // namespace tirproof::detail::bench
