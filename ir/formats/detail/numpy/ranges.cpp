#include "ir/formats/detail/numpy/ranges.h"

#include <algorithm>
#include <cmath>

#include "ir/core/calls.h"
#include "ir/formats/detail/numpy/types.h"
#include "support/error.h"

namespace tirproof::detail::numpy {
namespace {

constexpr long double kHuge = 0x1p200L;
constexpr long double kUsualSize = 0x1p30L;
/// No address space holds a longer array.
constexpr long double kLargestSize = 0x1p48L;
constexpr Over kOvers[] = {Over::SmallestSizes, Over::UsualSizes, Over::All, Over::NaturalElements};

Bounds spanning(std::initializer_list<long double> values) {
  return {std::clamp(std::min(values), -kHuge, kHuge), std::clamp(std::max(values), -kHuge, kHuge)};
}

Bounds negative(const Bounds& a) { return {-a.high, -a.low}; }
long double magnitude(const Bounds& a) { return std::max(-a.low, a.high); }

Bounds quotient(const Bounds& a, const Bounds& b) {
  if (b.low < 1) return {-magnitude(a), magnitude(a)};
  return spanning({std::floor(a.low / b.low), std::floor(a.low / b.high), std::floor(a.high / b.low),
                   std::floor(a.high / b.high)});
}

Bounds of_bits(std::string_view name, const Bounds& a, const Bounds& b) {
  if (name.starts_with("shift")) {
    const auto power = [](long double count) { return std::exp2(std::clamp(count, 0.0L, 200.0L)); };
    const Bounds factor{power(b.low), power(b.high)};
    return name == "shift_left" ? a * factor : quotient(a, factor);
  }
  if (name == "bitwise_and" && (a.low >= 0 || b.low >= 0))
    return {0, std::min(a.low >= 0 ? a.high : kHuge, b.low >= 0 ? b.high : kHuge)};
  const Bounds both = hull(a, b);
  const long double top = std::exp2(std::logb(std::max({-both.low - 1, both.high, 1.0L})) + 1);
  return {both.low >= 0 ? 0 : -top, top - 1};
}

bool is_operation(const Expr& expr) {
  if (expr.op() == Op::Call) return expr.name().starts_with("bitwise") || expr.name().starts_with("shift");
  return is_arithmetic(expr.op()) || expr.op() == Op::Select || expr.op() == Op::IfThenElse;
}

bool is_absolute(const Expr& expr) {
  const Expr& condition = expr.arg(0);
  const Expr& other = expr.arg(2);
  return condition.op() == Op::Ge && condition.arg(1).is_int(0) && equal(condition.arg(0), expr.arg(1)) &&
         other.op() == Op::Sub && other.arg(0).is_int(0) && equal(other.arg(1), expr.arg(1));
}

}  // namespace

Bounds Bounds::of(Type type) {
  if (is_float(type)) return {-std::exp2(1.0L * digits(type)), std::exp2(1.0L * digits(type))};
  if (type == Type::UInt64) return {0, 0x1p64L - 1};
  return {static_cast<long double>(min_value(type)), static_cast<long double>(max_value(type))};
}

Bounds hull(const Bounds& a, const Bounds& b) { return spanning({a.low, a.high, b.low, b.high}); }
Bounds operator+(const Bounds& a, const Bounds& b) { return spanning({a.low + b.low, a.high + b.high}); }
Bounds operator*(const Bounds& a, const Bounds& b) {
  return spanning({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
}

struct Ranges::Walk {
  const Ranges& ranges;
  Over over;
  /// Whether operations wrap, as they do under a cast.
  bool wraps = false;
  bool overflowed = false;
  /// Every value that must be held on the way.
  Bounds needed = {};

  Bounds of(const Expr& expr, bool modular = false) {
    if (is_float(expr.type())) return {-kHuge, kHuge};
    if (expr.type() == Type::Bool) return {0, 1};
    const bool is_ring = expr.op() >= Op::Add && expr.op() <= Op::Mul;
    const Bounds bounds = is_operation(expr) ? of_operation(expr, modular && is_ring) : of_leaf(expr);
    if (!modular) needed = hull(needed, bounds);
    if (bounds.within(expr.type()) || (!wraps && is_operation(expr))) return bounds;
    overflowed = true;
    return Bounds::of(expr.type());
  }

  Bounds of_leaf(const Expr& expr) {
    if (const auto value = expr.as_int()) {
      const long double exact = *value + (*value < 0 && expr.type() == Type::UInt64 ? 0x1p64L : 0);
      return {exact, exact};
    }
    if (expr.op() == Op::Cast) {
      if (is_float(expr.arg(0).type()) && expr.type() == Type::Int64) return Bounds::of(Type::Float64);
      Walk inner{ranges, over, true};
      const Bounds bounds = inner.of(expr.arg(0));
      overflowed |= inner.overflowed;
      return bounds;
    }
    if (const auto leaf = ranges.leaves_.find(expr); leaf != ranges.leaves_.end())
      return leaf->second.bounds[static_cast<std::size_t>(over)];
    Bounds bounds = Bounds::of(expr.type());
    if (over == Over::NaturalElements && ranges.arguments_.contains(expr.buffer())) bounds.low = 0;
    return bounds;
  }

  Bounds of_operation(const Expr& expr, bool modular) {
    if (expr.args().size() == 3) {
      const Bounds a = of(expr.arg(1));
      const Bounds either = hull(a, of(expr.arg(2)));
      return is_absolute(expr) && (!wraps || negative(a).within(expr.type())) ? Bounds{0, either.high}
                                                                              : either;
    }
    const Bounds a = of(expr.arg(0), modular);
    if (expr.args().size() == 1) {
      const long double ones = is_signed(expr.type()) ? -1 : Bounds::of(expr.type()).high;
      return negative(a) + Bounds{ones, ones};
    }
    const Bounds b = of(expr.arg(1), modular);
    switch (expr.op()) {
    case Op::Add: return a + b;
    case Op::Sub: return a + negative(b);
    case Op::Mul: return a * b;
    case Op::FloorDiv: return quotient(a, b);
    case Op::FloorMod: return {std::min(b.low + 1, 0.0L), std::max(b.high - 1, 0.0L)};
    case Op::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::Call:
      // A shift is defined only by less than its type's width.
      if (expr.name().starts_with("shift")) needed = hull(needed, of_bits("shift_left", {-1, -1}, b));
      return of_bits(expr.name(), a, b);
    default: return {-magnitude(a), magnitude(a)};
    }
  }
};

void Ranges::bind_parameter(const Var& var, bool is_size) {
  const Bounds type = Bounds::of(var.type());
  const Bounds all = is_size ? Bounds{1, std::min(type.high, kLargestSize)} : type;
  const Bounds usual{std::max(all.low, -kUsualSize), std::min(all.high, kUsualSize - 1)};
  leaves_[var] = {{Bounds{1, 1}, usual, all, all}, false};
}

void Ranges::bind_loop(const Var& var, const Range& range, const Bounds& known) {
  Leaf leaf{.from_data = depends_on_data(range.min) || depends_on_data(range.extent)};
  for (const Over over : kOvers) {
    const Bounds first = of(range.min, over);
    const long double low = std::max(first.low, known.low);
    const long double high =
        std::min({first.high + of(range.extent, over).high, Bounds::of(var.type()).high, known.high + 1}) - 1;
    leaf.bounds[static_cast<std::size_t>(over)] = {low, std::max(low, high)};
  }
  leaves_[var] = leaf;
}

void Ranges::bind_let(const Var& var, const Expr& value) {
  Leaf leaf{.from_data = true};
  for (const Over over : kOvers)
    leaf.bounds[static_cast<std::size_t>(over)] = Walk{*this, over, true}.of(value);
  leaves_[var] = leaf;
}

void Ranges::bind_data(const Expr& leaf, const Bounds& bounds) {
  leaves_[leaf] = {{bounds, bounds, bounds, bounds}, true};
}

void Ranges::forget_loads() {
  std::erase_if(leaves_, [](const auto& entry) { return entry.first.op() == Op::Load; });
}

Bounds Ranges::of(const Expr& expr, Over over) const { return Walk{*this, over}.of(expr); }
Bounds Ranges::wrapped(const Expr& expr, Over over) const { return Walk{*this, over, true}.of(expr); }

bool Ranges::depends_on_data(const Expr& expr) const {
  return any_node(expr, [&](const Expr& node) {
    const auto leaf = node.op() == Op::Var ? leaves_.find(node) : leaves_.end();
    return node.op() == Op::Load || (leaf != leaves_.end() && leaf->second.from_data);
  });
}

bool Ranges::may_wrap(const Expr& expr, Over over) const {
  if (is_integer(expr.type())) {
    Walk walk{*this, over, true};
    walk.of(expr);
    if (walk.overflowed) return true;
  }
  // A walk does not enter conditions.
  return any_node(expr, [&](const Expr& node) {
    if (!is_comparison(node.op()) || !is_integer(node.arg(0).type())) return false;
    Walk walk{*this, over, true};
    for (const Expr& side : node.args()) walk.of(side);
    return walk.overflowed;
  });
}

Expr Ranges::exact(const Expr& expr, Over over, bool modular) const {
  Walk walk{*this, over};
  walk.of(expr, modular);
  if (walk.needed.within(expr.type())) return expr;
  if (!walk.needed.within(Type::Int64) && over != Over::SmallestSizes)
    throw Unsupported("an integer of Python's that may need more than 64 bits");
  return widened(expr, Type::Int64);
}

Expr widened(const Expr& expr, Type type) {
  if (expr.type() == type) return expr;
  if (!is_operation(expr)) {
    const bool only_widens = expr.op() == Op::Cast && holds(expr.type(), expr.arg(0).type());
    return cast(type, only_widens ? expr.arg(0) : expr);
  }
  std::vector<Expr> args = expr.args();
  for (std::size_t i = args.size() == 3 ? 1 : 0; i < args.size(); ++i) args[i] = widened(args[i], type);
  return expr.op() == Op::Call ? make_pure_call(expr.name(), args) : with_args(expr, args);
}

}  // namespace tirproof::detail::numpy
