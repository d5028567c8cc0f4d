// Constant bounds of integer expressions.
#include <algorithm>
#include <bit>

#include "ir/arith/arith.h"

namespace tirproof::detail {
namespace {

constexpr std::int64_t kMin = Interval::kMin;
constexpr std::int64_t kMax = Interval::kMax;

bool infinite(std::int64_t end) { return end == kMin || end == kMax; }

std::int64_t times(std::int64_t a, std::int64_t b) {
  if (a == 0 || b == 0) return 0;
  std::int64_t product = 0;
  const bool beyond = infinite(a) || infinite(b) || __builtin_mul_overflow(a, b, &product);
  return !beyond ? product : (a < 0) != (b < 0) ? kMin : kMax;
}

// Where it cannot tell, an end moves outwards, to `unbounded`.
std::int64_t plus(std::int64_t a, std::int64_t b, std::int64_t unbounded) {
  std::int64_t sum = 0;
  return infinite(a) || infinite(b) || __builtin_add_overflow(a, b, &sum) ? unbounded : sum;
}

Interval operator+(Interval a, Interval b) { return {plus(a.low, b.low, kMin), plus(a.high, b.high, kMax)}; }

Interval operator*(Interval a, Interval b) {
  const auto [low, high] =
      std::minmax({times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return {low, high};
}

Interval point(std::int64_t value) { return {value, value}; }
Interval meet(Interval a, Interval b) { return {std::max(a.low, b.low), std::min(a.high, b.high)}; }

Interval whole(Type type) {
  if (type == Type::Int32 || type == Type::Int64 || is_float(type) || type < Type::Bool) return {};
  // The upper half of uint64 is carried as negative numbers.
  return type == Type::UInt64 ? Interval{} : Interval{min_value(type), max_value(type)};
}

Interval wrapped(Interval value, Type type) {
  return value.low >= min_value(type) && value.high <= max_value(type) ? value : whole(type);
}

Interval quotient(Interval a, Interval divisor) {
  if (divisor.low < 1) return {};
  return {a.low == kMin ? kMin : floor_div(a.low, a.low < 0 ? divisor.low : divisor.high),
          a.high == kMax ? kMax : floor_div(a.high, a.high < 0 ? divisor.high : divisor.low)};
}

Interval remainder(Interval a, Interval divisor) {
  if (divisor.low < 1) return {};
  if (const Interval q = quotient(a, divisor);
      divisor.low == divisor.high && a.bounded() && q.low == q.high) {
    return {floor_mod(a.low, divisor.low), floor_mod(a.high, divisor.low)};
  }
  return {0, std::min(plus(divisor.high, -1, kMax), a.low >= 0 ? a.high : kMax)};
}

Interval bitwise(std::string_view name, Interval a, Interval b) {
  if (name == "bitwise_and" && (a.low >= 0 || b.low >= 0)) {
    return {0, std::min(a.low >= 0 ? a.high : kMax, b.low >= 0 ? b.high : kMax)};
  }
  if (a.low < 0 || b.low < 0) return {};
  if (name == "bitwise_xor" || name == "bitwise_or") {
    return {0, static_cast<std::int64_t>(
                   std::bit_ceil(static_cast<std::uint64_t>(std::max(a.high, b.high)) + 1) - 1)};
  }
  if (b.high > 62) return {};
  const Interval power{std::int64_t{1} << b.low, std::int64_t{1} << b.high};
  if (name == "shift_right") return quotient(a, power);
  return name == "shift_left" ? a * power : Interval{};
}

Interval binary(Op op, Interval a, Interval b) {
  switch (op) {
  case Op::Add: return a + b;
  case Op::Sub: return a + b * point(-1);
  case Op::Mul: return a * b;
  case Op::Div: return a.low >= 0 ? quotient(a, b) : Interval{};
  case Op::Mod: return a.low >= 0 ? remainder(a, b) : Interval{};
  case Op::FloorDiv: return quotient(a, b);
  case Op::FloorMod: return remainder(a, b);
  case Op::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
  default: return {std::max(a.low, b.low), std::max(a.high, b.high)};
  }
}

}  // namespace

void Arith::bind(const Var& var, const Range& range) {
  const Interval start = bounds(range.min);
  const Interval last =
      range.min.as_int() ? start + bounds(range.extent) + point(-1) : bounds(range.min + range.extent - 1);
  // Nothing runs in an empty range, but its ends must not cross.
  intervals_[var] = {start.low, std::max(start.low, last.high)};
  ranges_[var] = range;
}

void Arith::bind_size(const Var& var) { intervals_[var] = meet(bounds(var), {1, kMax}); }

void Arith::assume(const Expr& condition) {
  const auto learn = [&](const Expr& larger, const Expr& smaller, std::int64_t gap) {
    LinearForm fact = LinearForm::of(larger);
    fact.add(LinearForm::of(smaller), -1);
    fact.add({.constant = -gap});
    if (fact.terms.size() > 1) facts_.push_back(fact);
    if (fact.terms.size() != 1) return;
    const auto& [atom, coefficient] = fact.terms[0];
    const std::int64_t end = floor_div(fact.constant, std::abs(coefficient));
    const Interval both =
        meet(atom_bounds(atom), coefficient > 0 ? Interval{-end, kMax} : Interval{kMin, end});
    if (both.low <= both.high) intervals_[atom] = both;
  };
  for (const Expr& part : conjuncts(condition)) {
    // A store may change what a load reads.
    if (!is_comparison(part.op()) || !is_signed(part.arg(0).type()) || has_load(part)) continue;
    const Expr a = simplify(part.arg(0));
    const Expr b = simplify(part.arg(1));
    const Op op = part.op();
    if (op == Op::Lt || op == Op::Le || op == Op::Eq) learn(b, a, op == Op::Lt ? 1 : 0);
    if (op == Op::Gt || op == Op::Ge || op == Op::Eq) learn(a, b, op == Op::Gt ? 1 : 0);
  }
}

Interval Arith::atom_bounds(const Expr& atom) const {
  const Type type = atom.type();
  const auto known = intervals_.find(atom);
  Interval found = whole(type);
  if (is_arithmetic(atom.op())) {
    found = binary(atom.op(), bounds(atom.arg(0)), bounds(atom.arg(1)));
  } else if (atom.op() == Op::Cast && type != Type::Bool) {
    found = bounds(atom.arg(0));
    if (bits(type) <= bits(atom.arg(0).type())) found = wrapped(found, type);
  } else if (atom.op() == Op::Select || atom.op() == Op::IfThenElse) {
    const Interval a = bounds(atom.arg(1));
    const Interval b = bounds(atom.arg(2));
    found = {std::min(a.low, b.low), std::max(a.high, b.high)};
  } else if (atom.op() == Op::Call && atom.args().size() == 2) {
    found = bitwise(atom.name(), bounds(atom.arg(0)), bounds(atom.arg(1)));
  }
  if (type != Type::Int32 && type != Type::Int64) found = wrapped(found, type);
  if (known == intervals_.end()) return found;
  const Interval both = meet(found, known->second);
  return both.low <= both.high ? both : found;
}

Interval Arith::bounds(const Expr& expr) const {
  if (!is_integer(expr.type()) && expr.type() != Type::Bool) return {};
  return expr.op() == Op::Var ? atom_bounds(expr) : bounds(LinearForm::of(expr));
}

Interval Arith::bounds(const LinearForm& form) const {
  const auto sum_of = [&](const LinearForm& parts) {
    Interval sum = point(parts.constant);
    for (const auto& [atom, coefficient] : parts.terms) sum = sum + atom_bounds(atom) * point(coefficient);
    return sum;
  };
  Interval found = sum_of(form);
  // form = scale * fact + rest, and fact >= 0. The fact's atoms must all cancel or be variables, so that this
  // ends.
  for (const LinearForm& fact : facts_) {
    const auto usable = [&](const auto& term) {
      return term.atom.op() == Op::Var || form.coefficient_of(term.atom) != 0;
    };
    const auto shared = std::ranges::find_if(
        fact.terms, [&](const auto& term) { return form.coefficient_of(term.atom) != 0; });
    if (shared == fact.terms.end() || !std::ranges::all_of(fact.terms, usable)) continue;
    const std::int64_t scale = form.coefficient_of(shared->atom) / shared->coefficient;
    if (scale == 0) continue;
    LinearForm rest = form;
    rest.add(fact, -scale);
    const Interval both = meet(found, sum_of(rest) + (scale > 0 ? Interval{0, kMax} : Interval{kMin, 0}));
    if (both.low <= both.high) found = both;
  }
  return found;
}

}  // namespace tirproof::detail
