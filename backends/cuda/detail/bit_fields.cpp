// Quantised weights are small fields of a word. To shift, mask and convert one takes three instructions that
// run at half rate, which is more than memory leaves time for. But a field that is masked where it lies, and
// given the exponent that makes its lowest bit worth 1, is already a float: the field plus a power of two.
// Subtracting that power is exact, and so the result has the same bits.
#include "backends/cuda/detail/bit_fields.h"

#include <cmath>

#include "backends/cuda/detail/passes.h"
#include "ir/arith/facts.h"

namespace tirproof::detail::cuda {
namespace {

/// The field may start at any of the low 16 bits, and must end within the 23 of the fraction.
constexpr std::int64_t kLargestMask = 255;

/// `unrolled` are the counters that the compiler will know, as it must know the shift for this to pay.
Expr convert_fields(const Expr& node, const std::vector<Var>& unrolled) {
  if (node.op() == Op::Sub && is_call(node.arg(0), kBitField) && node.arg(1).op() == Op::Float) {
    std::vector<Expr> args = node.arg(0).args();
    const double zero = node.arg(1).float_value();
    if (args[3].float_value() != 0 || zero != std::trunc(zero) || std::abs(zero) > kLargestMask) return node;
    args[3] = node.arg(1);
    return with_args(node.arg(0), std::move(args));
  }
  if (node.op() != Op::Cast || node.type() != Type::Float32 || node.arg(0).type() != Type::UInt32 ||
      !is_call(node.arg(0), "bitwise_and"))
    return node;
  const Expr &moved = node.arg(0).arg(0), &mask = node.arg(0).arg(1);
  if (!is_call(moved, "shift_right") || moved.type() != Type::UInt32 ||
      mask.as_int().value_or(kLargestMask + 1) > kLargestMask)
    return node;
  const Expr& shift = moved.arg(1);
  const auto is_unknown = [&](const Expr& part) { return part.op() == Op::Var && !contains(unrolled, part); };
  if (has_load(shift) || any_node(shift, is_unknown)) return node;
  return make_call(std::string(kBitField), Type::Float32, {moved.arg(0), shift, mask, make_float(0)});
}

Stmt convert_in(const Stmt& stmt, std::vector<Var> unrolled) {
  if (const auto* loop = stmt.as<For>(); loop != nullptr && loop->kind == LoopKind::Unrolled)
    unrolled.push_back(loop->var);
  if (stmt.as<Store>() != nullptr)
    return rewrite_exprs(stmt, [&](const Expr& node) { return convert_fields(node, unrolled); });
  return map_children(stmt, [&](const Stmt& child) { return convert_in(child, unrolled); });
}

Stmt simplify_shifts_in(const Stmt& stmt, const Arith& known) {
  if (stmt.as<Store>() == nullptr) return map_scopes(stmt, known, simplify_shifts_in);
  return rewrite_exprs(stmt, [&](const Expr& node) {
    if (!is_call(node, "shift_right")) return node;
    const Expr& shift = node.arg(1);
    if (shift.op() != Op::Cast || !is_signed(shift.arg(0).type()) || has_load(shift) ||
        may_wrap(shift.arg(0), known))
      return node;
    return with_args(node, {node.arg(0), cast(shift.type(), known.simplify(shift.arg(0)))});
  });
}

}  // namespace

Stmt simplify_shifts(const KernelCode& kernel) { return simplify_shifts_in(kernel.body, kernel.known); }

Stmt convert_bit_fields(const Stmt& body) { return convert_in(body, {}); }

}  // namespace tirproof::detail::cuda
