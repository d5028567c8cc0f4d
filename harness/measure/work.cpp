#include "harness/measure/work.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include "ir/arith/arith.h"

namespace tirproof::detail::bench {
namespace {

using Counts = std::map<Arithmetic, double>;

Type type_before_casts(const Expr& expr) {
  return expr.op() == Op::Cast ? type_before_casts(expr.arg(0)) : expr.type();
}

/// A dot product instruction multiplies narrow operands, and adds up the products too.
Arithmetic arithmetic_of(const Expr& expr) {
  if (expr.op() == Op::Add) {
    const auto product = std::ranges::find(expr.args(), Op::Mul, &Expr::op);
    if (product != expr.args().end()) return arithmetic_of(*product);
  }
  const auto multiplies = [&](bool (*narrow)(Type)) {
    return expr.op() == Op::Mul && std::ranges::all_of(expr.args(), narrow, type_before_casts);
  };
  if (!is_float(expr.type()))
    return multiplies([](Type type) { return bits(type) == 8; }) ? Arithmetic::Int8 : Arithmetic::Integer;
  return multiplies([](Type type) { return type == Type::BFloat16; }) ? Arithmetic::BFloat16
                                                                      : Arithmetic::Float;
}

void count_operations(const Expr& expr, double times, Counts& counts) {
  if (expr.op() == Op::Load) return;
  const bool computes = is_arithmetic(expr.op()) || expr.op() == Op::Call;
  if (computes && (is_float(expr.type()) || has_load(expr))) counts[arithmetic_of(expr)] += times;
  for (const Expr& arg : expr.args()) count_operations(arg, times, counts);
}

/// An extent that varies counts as the middle of its range, and one that comes from data as 1.
double iterations_of(const For& loop, const Arith& known) {
  const Interval extent = known.bounds(ceildiv(loop.extent, loop.step));
  if (!extent.bounded() || has_load(loop.extent)) return 1;
  return std::max(0.0, std::midpoint<double>(extent.low, extent.high));
}

void count_operations(const Stmt& stmt, Arith& known, double times, Counts& counts) {
  if (const auto* loop = stmt.as<For>()) {
    known.bind(loop->var, {loop->min, loop->extent});
    count_operations(loop->body, known, times * iterations_of(*loop, known), counts);
  } else if (const auto* block = stmt.as<Block>()) {
    for (const Axis& axis : block->axes) known.bind(axis.var, {axis.binding, 1});
    count_operations(block->body, known, times, counts);
  } else {
    for (const Expr& expr : own_exprs(stmt)) count_operations(expr, times, counts);
    for (const Stmt& child : children(stmt)) count_operations(child, known, times, counts);
  }
}

}  // namespace

Work work_of(const Function& function, const Sizes& sizes) {
  Arith known;
  for (const Var& size : function.sizes) known.bind(size, {evaluate_size(size, sizes), 1});
  Counts counts{{Arithmetic::Float, 0}};
  count_operations(function.body, known, 1, counts);
  Work work;
  for (const auto& [arithmetic, count] : counts) {
    work.operations += count;
    if (count > counts.at(work.arithmetic)) work.arithmetic = arithmetic;
  }
  for (const Param& param : function.params) {
    const Shape shape = param.buffer ? shape_at(param.buffer, sizes) : Shape{};
    work.bytes += std::accumulate(shape.begin(), shape.end(), 1.0 * bytes(param.type()), std::multiplies());
  }
  return work;
}

}  // namespace tirproof::detail::bench
