// Symbolic ranges of expressions as some of their variables vary. It is interval arithmetic whose ends are
// expressions: an operation that rises with its operands is applied to their ends, and any other falls back
// on constant bounds.
#include <algorithm>

#include "ir/arith/arith.h"

namespace tirproof::detail {
namespace {

/// Both included.
struct Ends {
  Expr low;
  Expr high;
};

class Relaxer {
public:
  Relaxer(const Arith& arith, const std::vector<VarRange>& relaxed) : arith_(arith), relaxed_(relaxed) {}

  std::optional<Ends> ends(const Expr& expr) const {
    if (!varies(expr)) return Ends{expr, expr};
    if (auto found = sum_ends(expr)) return found;
    const Interval range = arith_.bounds(expr);
    if (!range.bounded()) return std::nullopt;
    return Ends{range.low, range.high};
  }

private:
  const VarRange* find(const Expr& node) const {
    const auto found =
        std::ranges::find(relaxed_, node.node(), [](const VarRange& entry) { return entry.var.node(); });
    return found == relaxed_.end() ? nullptr : &*found;
  }

  bool varies(const Expr& expr) const {
    return any_node(expr, [&](const Expr& node) { return node.op() == Op::Var && find(node) != nullptr; });
  }

  std::optional<Ends> sum_ends(const Expr& expr) const {
    const LinearForm form = LinearForm::of(expr);
    if (form.terms.size() == 1 && form.terms[0].atom.same_as(expr)) return atom_ends(expr);
    Ends sum{form.constant, form.constant};
    for (const auto& [atom, coefficient] : form.terms) {
      auto part = ends(atom);
      if (!part) return std::nullopt;
      if (coefficient < 0) std::swap(part->low, part->high);
      sum = {sum.low + cast(expr.type(), part->low) * coefficient,
             sum.high + cast(expr.type(), part->high) * coefficient};
    }
    return sum;
  }

  std::optional<Ends> atom_ends(const Expr& atom) const {
    if (atom.type() != Type::Int32 && atom.type() != Type::Int64) return std::nullopt;
    if (const VarRange* entry = find(atom)) {
      const auto first = ends(entry->range.min);
      const auto last = ends(entry->range.min + entry->range.extent - 1);
      return first && last ? std::optional(Ends{first->low, last->high}) : std::nullopt;
    }
    if (atom.op() == Op::Cast && is_signed(atom.arg(0).type()) &&
        bits(atom.type()) >= bits(atom.arg(0).type())) {
      const auto inner = ends(atom.arg(0));
      return inner ? std::optional(Ends{cast(atom.type(), inner->low), cast(atom.type(), inner->high)})
                   : std::nullopt;
    }
    const bool choice = atom.op() == Op::Select || atom.op() == Op::IfThenElse;
    if (!choice && !is_arithmetic(atom.op())) return std::nullopt;
    const Expr& left = atom.arg(choice ? 1 : 0);
    const Expr& right = atom.arg(choice ? 2 : 1);
    const auto a = ends(left);
    const auto b = ends(right);
    if (atom.op() == Op::FloorMod && !varies(right) && arith_.bounds(right).low >= 1)
      return remainder_ends(a, right);
    if (!a || !b) return std::nullopt;
    if (choice) return Ends{minimum(a->low, b->low), maximum(a->high, b->high)};

    const auto nonnegative = [&](const Ends& part) { return arith_.bounds(part.low).low >= 0; };
    const bool rises_with_both =
        atom.op() == Op::Min || atom.op() == Op::Max ||
        (atom.op() == Op::Mul && nonnegative(*a) && nonnegative(*b)) ||
        (atom.op() == Op::FloorDiv && !varies(right) && arith_.bounds(right).low >= 1);
    if (!rises_with_both) return std::nullopt;
    return Ends{fold_binary(atom.op(), a->low, b->low), fold_binary(atom.op(), a->high, b->high)};
  }

  Ends remainder_ends(const std::optional<Ends>& dividend, const Expr& divisor) const {
    if (dividend &&
        arith_.can_prove_equal(floordiv(dividend->low, divisor), floordiv(dividend->high, divisor))) {
      return {floormod(dividend->low, divisor), floormod(dividend->high, divisor)};
    }
    return {0, divisor - 1};
  }

  const Arith& arith_;
  const std::vector<VarRange>& relaxed_;
};

}  // namespace

std::optional<Range> Arith::relax(const Expr& expr, const std::vector<VarRange>& relaxed) const {
  const Type type = expr.type();
  Arith inside = *this;
  for (const VarRange& entry : relaxed) inside.bind(entry.var, entry.range);
  const auto ends = Relaxer(inside, relaxed).ends(inside.simplify(expr));
  if (!ends) return std::nullopt;
  // Cancel linearly first, since `simplify` leaves sums with loads alone.
  const Expr extent = LinearForm::of(ends->high - ends->low + 1).to_expr(type);
  return Range{simplify(cast(type, ends->low)), simplify(extent)};
}

Range Arith::hull(const Range& a, const Range& b) const {
  const auto pick = [&](Op op, const Expr& x, const Expr& y) {
    const LinearForm apart = LinearForm::of(x - y);
    if (!apart.terms.empty()) return simplify(make_binary(op, x, y));
    return (apart.constant <= 0) == (op == Op::Min) ? x : y;
  };
  const Expr low = pick(Op::Min, a.min, b.min);
  const Expr end = pick(Op::Max, a.min + a.extent, b.min + b.extent);
  return {low, simplify(LinearForm::of(end - low).to_expr(end.type()))};
}

}  // namespace tirproof::detail
