// Each expression gets a bound on its magnitude, computed on entry in floating point, which cannot overflow:
// a loop variable is at most its extent, a sum at most the sum of its parts, and so on. A bound that is too
// large only sends a call to the copy of the kernel that checks every index.
#include "backends/llvm/detail/overflow.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/core/calls.h"
#include "ir/core/search.h"

namespace tirproof::detail::cpu {
namespace {

class Magnitudes {
public:
  Magnitudes(Builder& b, const std::vector<Var>& arguments,
             const std::function<Value(const Expr&)>& as_double, bool proved)
      : b_(b), arguments_(arguments), as_double_(as_double), proved_(proved) {}

  void add(const Stmt& stmt) {
    visit_own_exprs(stmt, [&](const Expr& expr) {
      if (expr.op() == Op::Let) define(expr.arg(0), expr.arg(1));
      if (expr.op() != Op::Load && !is_comparison(expr.op())) return;
      for (const Expr& arg : expr.args()) fitting(arg);
    });
    if (const auto* store = stmt.as<Store>()) {
      for (const Expr& index : store->indices) fitting(index);
    }
    if (const auto* let = stmt.as<Let>()) define(let->var, let->value);
    if (const auto* loop = stmt.as<For>()) {
      fitting(loop->extent);
      define(loop->var, loop->extent);
    }
  }

  Value all_fit() const {
    Value all = LLVMConstAllOnes(b_.integer(1));
    for (const auto& [magnitude, limit] : limits_)
      all = b_.op(LLVMAnd, all, b_.compare(LLVMRealOLE, magnitude, number(limit)));
    return all;
  }

private:
  Value number(double value) const { return LLVMConstReal(b_.f64(), value); }
  Value sum(Value x, Value y) const { return b_.op(LLVMFAdd, x, y); }
  Value larger(Value x, Value y) const { return b_.select(b_.compare(LLVMRealOGT, x, y), x, y); }
  Value exactly(const Expr& expr) const {
    const Value value = as_double_(expr);
    return larger(value, LLVMBuildFNeg(b_.raw(), value, ""));
  }

  /// The copies of a split loop share its variable, each with its own extent.
  void define(const Var& var, const Expr& value) {
    if (const auto old = definitions_.find(var); old != definitions_.end() && !equal(old->second, value)) {
      std::erase_if(bounds_, [&](const auto& entry) { return !is_of_arguments(entry.first); });
    }
    definitions_[var] = value;
  }

  bool is_of_arguments(const Expr& expr) const {
    return !any_node(expr, [&](const Expr& node) {
      return node.op() == Op::Load || node.op() >= Op::Let ||
             (node.op() == Op::Var && !contains(arguments_, node));
    });
  }

  /// The bound, which must now fit the expression's type. Null for what depends on data.
  Value fitting(const Expr& expr) {
    const Value magnitude = bound(expr);
    if (magnitude == nullptr || expr.args().empty() || expr.type() == Type::Bool) return magnitude;
    const Type type = expr.type();
    // Short of the limits of 64 bits, since doubles are not exact there.
    double limit = bits(type) == 64 ? 0x1p62 : static_cast<double>(max_value(type));
    // These are meant to wrap. Only a proof reasons about wide unsigned arithmetic, and only on sizes.
    if (bits(type) < 32 || (is_unsigned(type) && !proved_))
      return expr.op() == Op::Mod || expr.op() == Op::FloorMod ? magnitude
                                                               : number(std::ldexp(1, bits(type)));
    // The copies of an unrolled statement differ by constants, and need one test in all.
    Value tested = magnitude;
    if (const auto constant = expr.op() == Op::Add ? expr.arg(1).as_int() : std::nullopt) {
      tested = bound(expr.arg(0));
      limit -= std::abs(static_cast<double>(*constant));
    }
    if (proved_ && LLVMIsConstant(tested) != 0) return magnitude;
    const auto [place, added] = positions_.emplace(tested, limits_.size());
    if (added) limits_.emplace_back(tested, limit);
    limits_[place->second].second = std::min(limits_[place->second].second, limit);
    return magnitude;
  }

  Value bound(const Expr& expr) {
    if (expr.type() == Type::Bool) return number(1);
    if (!is_integer(expr.type())) return nullptr;
    if (const auto value = expr.as_int()) return number(std::abs(static_cast<double>(*value)));
    if (const auto known = bounds_.find(expr); known != bounds_.end()) return known->second;
    const Value found = work_out(expr);
    return bounds_[expr] = found;
  }

  Value work_out(const Expr& expr) {
    const Op op = expr.op();
    if (op == Op::Var) {
      if (contains(arguments_, expr)) return exactly(expr);
      const auto definition = definitions_.find(expr);
      return definition == definitions_.end() ? nullptr : fitting(definition->second);
    }
    if (op == Op::Cast) return fitting(expr.arg(0));
    if (op == Op::Let) {
      define(expr.arg(0), expr.arg(1));
      return fitting(expr.arg(2));
    }
    const bool chooses = op == Op::Select || op == Op::IfThenElse;
    const PureCall* call = op == Op::Call ? find_pure_call(expr.name()) : nullptr;
    if (!is_arithmetic(op) && !chooses && (call == nullptr || call->kind != CallKind::Bits)) return nullptr;

    // The parts of a sum fit if the sum of their bounds does.
    const bool adds = op == Op::Add || op == Op::Sub;
    const Expr &left = expr.arg(chooses ? 1 : 0), &right = expr.args().back();
    const Value x = adds ? bound(left) : fitting(left), y = adds ? bound(right) : fitting(right);
    if (x == nullptr || y == nullptr) {
      if (adds) fitting(x == nullptr ? right : left);
      return nullptr;
    }
    switch (op) {
    case Op::Add:
    case Op::Sub: return sum(x, y);
    case Op::Mul: return b_.op(LLVMFMul, x, y);
    case Op::Div:
    case Op::FloorDiv:
      return is_of_arguments(right) ? sum(b_.op(LLVMFDiv, x, larger(exactly(right), number(1))), number(1))
                                    : x;
    case Op::Mod:
    case Op::FloorMod: return y;
    case Op::Call:
      if (expr.name() != "shift_left") return sum(sum(x, y), number(64));
      return b_.op(
          LLVMFMul, x,
          number(std::exp2(std::clamp<double>(static_cast<double>(right.as_int().value_or(64)), 0, 64))));
    default: return larger(x, y);
    }
  }

  Builder& b_;
  const std::vector<Var>& arguments_;
  const std::function<Value(const Expr&)>& as_double_;
  const bool proved_;
  /// Of a loop's variable, its extent.
  ExprMap<Expr> definitions_;
  ExprMap<Value> bounds_;
  std::vector<std::pair<Value, double>> limits_;
  std::unordered_map<Value, std::size_t> positions_;
};

}  // namespace

Value emit_arithmetic_fits(Builder& b, const Stmt& body, const std::vector<Var>& arguments,
                           const std::function<Value(const Expr&)>& as_double, bool proved) {
  Magnitudes magnitudes(b, arguments, as_double, proved);
  if (!proved || !arguments.empty()) visit(body, [&](const Stmt& stmt) { magnitudes.add(stmt); });
  return magnitudes.all_fit();
}

}  // namespace tirproof::detail::cpu
