// What a number may be, and its conversions.
#include "ir/formats/detail/numpy/numbers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "ir/formats/detail/numpy/narrowing.h"

namespace tirproof::detail::numpy {
namespace {

constexpr std::ptrdiff_t kMostConstants = 3;
constexpr std::int64_t kFirstMixture = 2;

bool is_constant(const Expr& expr) { return expr.op() == Op::Int || expr.op() == Op::Float; }
bool alike(const NumberType& a, const NumberType& b) { return a == b; }

void add_option(std::vector<Option>& options, Option option) {
  if (option.constant && std::ranges::count(options, option) > 0) return;
  const auto is_alike = [&](const Option& other) { return alike(option, other); };
  const auto is_open = [&](const Option& other) { return is_alike(other) && !other.constant; };
  if (option.constant && std::ranges::none_of(options, is_open) &&
      std::ranges::count_if(options, is_alike) < kMostConstants) {
    return options.push_back(std::move(option));
  }
  option.constant = {};
  for (const Option& other : options) {
    if (!is_alike(other)) continue;
    option.bounds = hull(option.bounds, other.bounds);
    option.type = std::max(option.type, other.type);
  }
  std::erase_if(options, is_alike);
  options.push_back(std::move(option));
}

Type type_for(const Option& integer) {
  if (!integer.bounds.within(Type::Int64))
    throw Unsupported("an integer of Python's that may need more than 64 bits");
  return integer.bounds.within(Type::Int32) ? integer.type : Type::Int64;
}

}  // namespace

bool Option::operator==(const Option& other) const {
  return alike(*this, other) && bounds == other.bounds && equal(constant, other.constant);
}

bool Mixture::is_mixed() const {
  return std::ranges::any_of(options, [&](const Option& option) { return !alike(*this, option); });
}

Bounds Mixture::bounds() const {
  Bounds all = options[0].bounds;
  for (const Option& option : options) all = hull(all, option.bounds);
  return all;
}

bool Mixture::operator==(const Mixture& other) const {
  return type == other.type && weak == other.weak && std::ranges::is_permutation(options, other.options);
}

Mixture merged(std::vector<Option> options, std::span<const Option> more) {
  for (const Option& option : more) add_option(options, option);
  NumberType common = options[0];
  for (const Option& option : options) common = result_type(common, option);
  for (const Option& option : options) {
    if (!option.is_python_integer() || is_float(common.type)) continue;
    if (common.weak || !option.bounds.within(common.type))
      common.type = promoted(common.type, type_for(option));
  }
  return {common, std::move(options)};
}

void Numbers::reset() {
  arith = {};
  ranges = {};
  assumptions.clear();
  inexact = {};
}

Value Numbers::of(Expr expr, bool weak) {
  if (weak && expr.op() == Op::Float) return Value::of_real(expr.float_value());
  if (weak && expr.as_int())
    return expr.type() == Type::Bool ? Value::of_bool(!expr.is_int(0)) : Value::of_int(expr.int_value());
  Value value = Value::of(std::move(expr));
  value.integer = weak ? 1 : 0;
  return value;
}

Value Numbers::of(Expr expr, Mixture mixture) {
  if (mixture.options.size() == 1 && !mixture.options[0].constant && !mixture.is_mixed())
    return of(std::move(expr), mixture.weak);
  Value value = Value::of(std::move(expr));
  value.integer = keep(std::move(mixture));
  return value;
}

std::int64_t Numbers::keep(Mixture mixture) {
  mixtures_.push_back(std::move(mixture));
  return kFirstMixture + std::ssize(mixtures_) - 1;
}

Value Numbers::scalar(const Value& value) {
  if (value.array && value.array->rank() == 0) return Value::of(value.array->element({}));
  if (value.note == tvmscript::Note::Huge) throw Unsupported("an integer of 2^63 or more");
  if (value.is_number() || value.expr) return value;
  throw Unsupported(fmt::format("{} in the place of a number", describe(value)));
}

Expr Numbers::expr_of(const Value& value) {
  return value.is(Is::Float) ? make_float(value.real, Type::Float64) : to_expr(scalar(value));
}

NumberType Numbers::type_of(const Value& value) const {
  if (value.array) return {value.array->type};
  if (value.expr && value.integer >= kFirstMixture) return mixtures_[value.integer - kFirstMixture];
  return {expr_of(value).type(), !value.expr || value.integer != 0};
}

Option Numbers::option_of(const Value& value) const {
  const Expr expr = expr_of(value);
  Option option{type_of(value)};
  if (option.is_python_integer()) option.bounds = ranges.of(expr);
  if (is_constant(expr)) option.constant = expr;
  return option;
}

Mixture Numbers::mixture_of(const Value& value) const {
  if (value.expr && value.integer >= kFirstMixture) return mixtures_[value.integer - kFirstMixture];
  return {type_of(value), {option_of(value)}};
}

Value Numbers::sample(const Option& option) {
  if (option.constant) return of(option.constant, option.weak);
  const Var var = make_var("x", option.is_python_integer() ? type_for(option) : option.type);
  if (is_integer(option.type)) ranges.bind_data(var, option.weak ? option.bounds : Bounds::of(option.type));
  return of(var, option.weak);
}

Value Numbers::apply(std::span<const Value> operands, const Combine& combine) {
  std::vector<Value> plain;
  for (const Value& operand : operands) plain.push_back(scalar(operand));
  const auto is_mixed = [&](const Value& value) {
    return value.expr && value.integer >= kFirstMixture && mixture_of(value).is_mixed();
  };
  const auto first = std::ranges::find_if(plain, is_mixed);
  if (first == plain.end()) return combine(plain);

  const Mixture mixture = mixture_of(*first);
  const Expr expr = first->expr;
  const auto with = [&](const Value& value) {
    evaluator_.spend(8);
    *first = value;
    return perhaps([&] { return apply(plain, combine); });
  };
  const Value result = with(of(expr, mixture.weak));
  const NumberType type = type_of(result);
  const auto comparable = [&](const Value& value) {
    return normalized(cast(type.alone(), expr_of(value)), ranges);
  };
  std::vector<Option> options;
  for (const Option& option : mixture.options) {
    Value real = result;
    if (!alike(option, mixture)) {
      const ScopedValue only_tried(inexact, inexact);
      const Value given = sample(option);
      real = with(given);
      const Value taken = with(of(held_as(given, mixture), mixture.weak));
      if (type_of(taken) != type || !equal(comparable(real), comparable(taken)))
        throw Unsupported("an operation on a number whose type depends on how the function runs");
      if (!is_mixed(real)) real = of(normalized(expr_of(real), ranges), type_of(real).weak);
    }
    for (const Option& part : mixture_of(real).options) add_option(options, part);
  }
  return of(expr_of(result), {type, std::move(options)});
}

bool Numbers::is_within(const Expr& integer, const Bounds& limits) const {
  const Bounds bounds = ranges.of(integer);
  if (bounds.within(limits)) return true;
  if (has_load(integer) || ranges.may_wrap(integer, Over::UsualSizes)) return false;
  const Interval known = arith.bounds(integer);
  const Bounds both{
      known.low == Interval::kMin ? bounds.low : std::max<long double>(bounds.low, known.low),
      known.high == Interval::kMax ? bounds.high : std::min<long double>(bounds.high, known.high)};
  return both.within(limits);
}

void Numbers::require_within(const Expr& integer, const Bounds& limits) {
  if (is_within(integer, limits)) return;
  // An error that no choice of arguments avoids leaves nothing to prove.
  const Bounds least = ranges.of(integer, Over::SmallestSizes);
  if (ranges.depends_on_data(integer) ? !ranges.of(integer).meets(limits) : !least.within(limits)) {
    throw Unsupported(fmt::format("`{}`, where NumPy raises an error for a value outside {:.0f} to {:.0f},",
                                  to_string(integer), limits.low, limits.high));
  }
  assumptions.insert(kRaisesNothing);
}

Expr Numbers::plainly_converted(const Value& value, Type type) {
  const NumberType own = type_of(value);
  Expr expr = expr_of(value);
  if (type == Type::Bool) {
    if (own.is_python_integer()) expr = ranges.exact(expr, Over::UsualSizes);
    if (expr.op() == Op::Float) return make_bool(expr.float_value() != 0);
    return expr.type() == Type::Bool ? expr : ne(expr, make_int(0, expr.type()));
  }
  if (is_float(own.type) && is_integer(type)) {
    if (expr.op() != Op::Float) {
      assumptions.insert(kFloatsFit);
    } else if (const double whole = std::trunc(expr.float_value());
               Bounds{whole, whole}.within(type) && std::abs(whole) < 0x1p63) {
      return make_int(static_cast<std::int64_t>(whole), type);
    } else {
      throw Unsupported(fmt::format("{} as a value of {}", expr.float_value(), to_string(type)));
    }
  }
  if (own.is_python_integer()) {
    if (is_integer(type)) require_within(expr, Bounds::of(type));
    expr = ranges.exact(expr, Over::All, is_integer(type) && bits(type) <= bits(expr.type()));
    // `int(x)` of a float is cast once.
    if (is_integer(type) && expr.op() == Op::Cast && is_float(expr.arg(0).type())) expr = expr.arg(0);
  }
  if (own.weak && expr.op() == Op::Cast && holds(expr.type(), expr.arg(0).type())) expr = expr.arg(0);
  return cast(type, expr);
}

Expr Numbers::converted(const Value& value, Type type) {
  return apply(std::span(&value, 1), [&](auto x) { return of(plainly_converted(x[0], type), false); }).expr;
}

Expr Numbers::assigned(const Value& value, Type type) {
  const NumberType own = type_of(value);
  if (!value.array && is_signed(type) && is_integer(own.type) && !own.weak)
    require_within(make_cast(own.type, value.expr), Bounds::of(type));
  return converted(value, type);
}

Expr Numbers::held_as(const Value& value, const NumberType& type) {
  if (type_of(value) == type && !type.is_python_integer()) return expr_of(value);
  return type.is_python_integer() ? widened(python_integer(value), type.type) : converted(value, type.type);
}

Expr Numbers::condition(const Value& value) {
  const Expr holds = converted(value, Type::Bool);
  require_no_overflow(holds);
  return holds;
}

void Numbers::require_no_overflow(const Expr& expr) const {
  const auto overflows = [&](const Expr& node) {
    return is_arithmetic(node.op()) && is_signed(node.type()) && !ranges.depends_on_data(node) &&
           !ranges.of(node, Over::SmallestSizes).within(node.type());
  };
  if (any_node(expr, overflows)) throw Unsupported("an index or a condition that wraps whatever the data");
}

Expr Numbers::python_integer(const Value& value) {
  return expr_of(apply(std::span(&value, 1), [&](auto x) {
    const NumberType own = type_of(x[0]);
    if (own.is_python_integer()) return x[0];
    if (is_float(own.type)) return of(plainly_converted(x[0], Type::Int64), true);
    const Expr expr = expr_of(x[0]);
    if (own.type == Type::UInt64 && !fits_in(Type::Int64, expr, ranges))
      throw Unsupported("a uint64 as an integer of Python's");
    const Type type = holds(Type::Int32, own.type) ? Type::Int32 : Type::Int64;
    // The cast shows where NumPy's arithmetic, which wraps, begins.
    return of(expr.args().empty() || expr.op() == Op::Load ? cast(type, expr) : make_cast(type, expr), true);
  }));
}

Expr Numbers::python_float(const Value& value) { return converted(value, Type::Float64); }

Value Numbers::either(const Value& a, const Value& b,
                      const std::function<Expr(const Expr&, const Expr&)>& choose) {
  const Value x = scalar(a);
  const Value y = scalar(b);
  Mixture both = merged(mixture_of(x).options, mixture_of(y).options);
  // Its type is chosen where its value is needed.
  if (both.is_python_integer()) both.type = std::max({Type::Int32, type_of(x).type, type_of(y).type});
  const Expr first = held_as(x, both);
  const Expr chosen = choose(first, held_as(y, both));
  both.type = chosen.type();
  if (both.is_python_integer() && !both.is_mixed()) return of(chosen, true);
  return of(chosen, std::move(both));
}

}  // namespace tirproof::detail::numpy
