#include "ir/formats/evaluator/operators.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "ir/arith/arith.h"
#include "ir/core/calls.h"
#include "ir/core/comparison.h"
#include "ir/core/literals.h"
#include "ir/core/operators.h"
#include "ir/formats/evaluator/strings.h"
#include "ir/formats/evaluator/vectors.h"
#include "support/error.h"

namespace tirproof::detail::tvmscript {
namespace {

constexpr std::size_t kLongestSequence = 1 << 16;

[[noreturn]] void fail_to_apply(std::string_view symbol, const Value& a, const Value& b) {
  throw InputError(fmt::format("`{}` does not apply to {} and {}", symbol, describe(a), describe(b)));
}

// Whether CPython shares equal numbers, strings and tuples is its own affair.
bool is_identical(const Value& a, const Value& b) {
  if (a.is(Is::Symbol) || b.is(Is::Symbol)) return same_value(a, b);
  if (a.kind != b.kind) return false;
  if (!a || a.is(Is::Bool)) return a.integer == b.integer;
  if (a.is(Is::Buffer)) return a.buffer == b.buffer;
  if (a.parts && a.parts == b.parts) return true;
  if (a.is_mutable() || b.is_mutable() || a.is(Is::Function) || a.is(Is::Object)) return false;
  if (a.is(Is::Int) || a.is(Is::String)) {
    if (!same_value(a, b)) return false;
  }
  throw Unsupported(fmt::format("`is` on {}", describe(a)));
}

bool contains(const Value& whole, const Value& part) {
  if (whole.is(Is::String) && part.is(Is::String)) return whole.text.find(part.text) != std::string::npos;
  if (!whole.is(Is::Tuple) && !whole.is(Is::Dict)) throw Unsupported("`in`");
  const auto items = whole.items();
  for (std::size_t i = 0; i < items.size(); i += whole.is(Is::Dict) ? 2 : 1) {
    if (same_value(part, items[i])) return true;
  }
  return false;
}

std::optional<std::int64_t> integer_operation(std::string_view symbol, std::int64_t a, std::int64_t b) {
  if (symbol == "&") return a & b;
  if (symbol == "|") return a | b;
  if (symbol == "^") return a ^ b;
  if ((symbol == ">>" || symbol == "<<") && b < 0) throw Raised("a shift by a negative count");
  if (symbol == ">>") return a >> std::min<std::int64_t>(b, 63);
  if (symbol == "<<") {
    const auto factor = integer_operation("**", 2, b);
    return factor ? integer_operation("*", a, *factor) : std::nullopt;
  }
  if (symbol == "**") {
    std::optional<std::int64_t> power = 1;
    if (a >= -1 && a <= 1 && b > 2) b = 2 - b % 2;
    for (; b > 0 && power; --b) power = integer_operation("*", *power, a);
    return power;
  }
  return fold_binary(*operation_of(symbol), make_int(a, Type::Int64), make_int(b, Type::Int64)).as_int();
}

// Python works `//` out from the exact remainder, so 1.0 // 0.1 is 9.0.
double real_operation(Op op, double a, double b) {
  if (op == Op::Add) return a + b;
  if (op == Op::Sub) return a - b;
  if (op == Op::Mul) return a * b;
  if (op == Op::Div) return a / b;
  const double rest = std::fmod(a, b);
  const bool wraps = rest != 0 && (rest < 0) != (b < 0);
  if (op == Op::FloorMod) return wraps ? rest + b : rest == 0 ? std::copysign(0.0, b) : rest;
  const double quotient = (a - rest) / b - (wraps ? 1 : 0);
  if (quotient == 0) return std::copysign(0.0, a / b);
  return std::floor(quotient) + (quotient - std::floor(quotient) > 0.5 ? 1 : 0);
}

Value real_power(double base, double exponent) {
  const double power = std::pow(base, exponent);
  if (!std::isfinite(power) && std::isfinite(base) && std::isfinite(exponent))
    throw Unsupported(fmt::format("{} ** {}, which is no float,", base, exponent));
  return Value::of_real(power);
}

Value number_operation(std::string_view symbol, const Value& a, const Value& b) {
  const bool integers = !a.is(Is::Float) && !b.is(Is::Float);
  const auto op = operation_of(symbol);
  if (op && is_comparison(*op)) {
    // A long double holds every integer and every float exactly.
    const auto exact = [](const Value& x) {
      return x.is(Is::Float) ? static_cast<long double>(x.real) : static_cast<long double>(x.integer);
    };
    return Value::of_bool(compare(*op, exact(a), exact(b)));
  }
  if (op >= Op::Div && b.number() == 0) throw Raised("this divides by zero");
  if (symbol == "**" && (!integers || b.integer < 0)) return real_power(a.number(), b.number());
  if (integers && symbol != "/" && symbol != "@") {
    const auto result = integer_operation(symbol, a.integer, b.integer);
    if (!result) {
      throw Unsupported(
          fmt::format("{} {} {}, which has no 64-bit integer result,", a.integer, symbol, b.integer));
    }
    const bool is_logical =
        a.is(Is::Bool) && b.is(Is::Bool) && (symbol == "&" || symbol == "|" || symbol == "^");
    return is_logical ? Value::of_bool(*result != 0) : Value::of_int(*result);
  }
  if (!op) fail_to_apply(symbol, a, b);
  if (integers && std::max(std::abs(a.number()), std::abs(b.number())) >= 0x1p53)
    throw Unsupported("`/` on integers that no float holds");
  return Value::of_real(real_operation(*op, a.number(), b.number()));
}

Value order(std::string_view symbol, const Value& a, const Value& b) {
  if (a.is(Is::String)) return Value::of_bool(compare(*operation_of(symbol), a.text, b.text));
  const auto left = a.items();
  const auto right = b.items();
  const auto [x, y] = std::ranges::mismatch(left, right, same_value);
  if (x != left.end() && y != right.end()) return python_operation(symbol, *x, *y);
  return Value::of_bool(compare(*operation_of(symbol), left.size(), right.size()));
}

Value joined(const Value& a, std::int64_t copies, const Value& b) {
  const std::size_t size = a.text.size() + a.items().size();
  copies = size == 0 ? 0 : std::clamp<std::int64_t>(copies, 0, kLongestSequence + 1);
  if (size * copies + b.text.size() + b.items().size() > kLongestSequence) {
    throw InputError(
        fmt::format("a computed list or string is past the limit of {} items", kLongestSequence));
  }
  std::string text;
  std::vector<Value> items;
  for (std::int64_t copy = 0; copy <= copies; ++copy) {
    const Value& part = copy < copies ? a : b;
    text += part.text;
    items.insert(items.end(), part.items().begin(), part.items().end());
  }
  return a.is(Is::String) ? Value::of_text(text) : Value::of(std::move(items));
}

Expr fold_floats(const Expr& whole) {
  const Expr& a = whole.arg(0);
  const Expr& b = whole.arg(1);
  const Op op = whole.op();
  if (op > Op::Div) return whole;
  if (a.op() == Op::Float && b.op() == Op::Float && bits(whole.type()) >= 32) {
    if (op == Op::Div && b.float_value() == 0) return whole;
    return make_float(real_operation(op, a.float_value(), b.float_value()), whole.type());
  }
  const double neutral = op <= Op::Sub ? 0 : 1;
  if ((op == Op::Add || op == Op::Mul) && is_literal(a, neutral)) return b;
  return is_literal(b, neutral) ? a : whole;
}

std::string_view function_of(std::string_view symbol) {
  constexpr std::pair<std::string_view, std::string_view> kFunctions[] = {
      {"&", "bitwise_and"}, {"|", "bitwise_or"},   {"^", "bitwise_xor"},
      {"<<", "shift_left"}, {">>", "shift_right"}, {"**", "pow"}};
  for (const auto& [written, name] : kFunctions) {
    if (symbol == written) return name;
  }
  throw Unsupported(fmt::format("the operator `{}`", symbol));
}

}  // namespace

bool same_value(const Value& a, const Value& b) {
  require_known(a);
  require_known(b);
  if (a.is_number() && b.is_number()) {
    // In a list, Python takes a NaN for equal to itself.
    if (std::isnan(a.real) && std::isnan(b.real)) throw Unsupported("a comparison of lists with NaN");
    return number_operation("==", a, b).integer != 0;
  }
  if (a.is(Is::Symbol) || b.is(Is::Symbol)) {
    if (a.kind == b.kind && a.text == b.text) return true;
    throw Unsupported(a.is(Is::Symbol) ? a.text : b.text);
  }
  if (!a || !b) return a.kind == b.kind;
  if (a.expr || b.expr) {
    if (a.expr.same_as(b.expr) && a.expr.op() == Op::Var && a.node == b.node) return true;
    const auto is_whole = [](const Value& x) {
      return x.is(Is::Int) || (x.expr.as_int() && x.expr.type() != Type::UInt64 && x.node == nullptr);
    };
    if (is_whole(a) && is_whole(b)) return to_integer(a) == to_integer(b);
    throw Unsupported("a comparison of lists of expressions");
  }
  const auto is_opaque = [](const Value& x) { return x.array || x.is(Is::Iterator); };
  if (is_opaque(a) || is_opaque(b))
    throw Unsupported(fmt::format("comparing {}", describe(is_opaque(a) ? a : b)));
  if (a.kind != b.kind) return false;
  if (a.is(Is::Dict)) throw Unsupported("comparing dicts");
  if (!a.is(Is::Tuple))
    return a.text == b.text && a.buffer == b.buffer && a.node == b.node && a.parts == b.parts;
  if (!std::ranges::equal(a.items(), b.items(), same_value)) return false;
  // A shape is a tuple to us, whatever it is to TVM.
  if (a.is_mutable() != b.is_mutable()) throw Unsupported("comparing a list with a tuple");
  return true;
}

Value python_operation(std::string_view symbol, const Value& a, const Value& b) {
  require_known(a);
  require_known(b);
  if (symbol == "in" || symbol == "not in") return Value::of_bool(contains(b, a) == (symbol == "in"));
  if (symbol.starts_with("is")) return Value::of_bool(is_identical(a, b) == (symbol == "is"));
  if (a.is_number() && b.is_number()) return number_operation(symbol, a, b);
  if (a.is(Is::Symbol) || b.is(Is::Symbol)) throw Unsupported(a.is(Is::Symbol) ? a.text : b.text);
  if (symbol == "==" || symbol == "!=") return Value::of_bool(same_value(a, b) == (symbol == "=="));
  const auto is_sequence = [](const Value& value) { return value.is(Is::Tuple) || value.is(Is::String); };
  if (symbol == "*" && is_sequence(a) && b.is(Is::Int)) return joined(a, b.integer, {});
  if (symbol == "*" && is_sequence(b) && a.is(Is::Int)) return joined(b, a.integer, {});
  if (symbol == "%" && a.is(Is::String)) return Value::of_text(percent_format(a.text, b));
  if (is_sequence(a) && a.kind == b.kind) {
    const bool is_shape = std::ranges::any_of(a.items(), [](const Value& item) { return item.is(Is::Expr); });
    if (a.is_mutable() != b.is_mutable() && !is_shape)
      throw Unsupported(fmt::format("`{}` on a list and a tuple", symbol));
    if (symbol == "+") return joined(a, 1, b);
    if (const auto op = operation_of(symbol); op && is_comparison(*op)) return order(symbol, a, b);
  }
  if (a.parts || b.parts || a.expr || b.expr || a.is(Is::Bool) || b.is(Is::Bool))
    throw Unsupported(fmt::format("`{}` on {} and {}", symbol, describe(a), describe(b)));
  fail_to_apply(symbol, a, b);
}

std::optional<Op> operation_of(std::string_view symbol) {
  for (auto op = static_cast<int>(Op::Add); op <= static_cast<int>(Op::Or); ++op) {
    const auto infix = infix_operator(static_cast<Op>(op));
    if (infix && infix->symbol == symbol) return static_cast<Op>(op);
  }
  return std::nullopt;
}

Expr apply_operator(Op op, const Expr& a, const Expr& b) {
  if (is_float(a.type()) || is_float(b.type())) return fold_floats(make_binary(op, a, b));
  return fold_binary(op, a, b);
}

Expr apply_operator(std::string_view symbol, const Expr& a, const Expr& b) {
  if (const auto op = operation_of(symbol)) return apply_operator(*op, a, b);
  return make_pure_call(function_of(symbol), {a, b});
}

bool is_literal(const Expr& expr, double value) {
  return expr.op() == Op::Float && written_value(expr) == value;
}

std::pair<Expr, Expr> match_types(const Expr& a, const Expr& b) {
  if (a.type() == b.type()) return {a, b};
  const Type type = make_binary(Op::Add, a, b).type();
  return {cast_literal(type, a), cast_literal(type, b)};
}

Expr tvm_operator(Op op, const Expr& left, const Expr& right) {
  const auto [a, b] = match_types(left, right);
  const Type type = a.type();
  if (a.as_int() && b.as_int() && op <= Op::Mul && is_integer(type) && bits(type) < 64) {
    const auto x = static_cast<std::uint64_t>(a.int_value());
    const auto y = static_cast<std::uint64_t>(b.int_value());
    const std::uint64_t whole = op == Op::Add ? x + y : op == Op::Sub ? x - y : x * y;
    return make_int(wrap(type, static_cast<std::int64_t>(whole)), type);
  }
  // TVM broadcasts the zero, and then folds nothing.
  if ((is_literal(a, 0) && any_node(b, makes_vector)) || (is_literal(b, 0) && any_node(a, makes_vector)))
    return make_binary(op, a, b);
  if (a.op() == Op::Float && b.op() == Op::Float && (op == Op::Min || op == Op::Max))
    return (op == Op::Min ? written_value(b) < written_value(a) : written_value(a) < written_value(b)) ? b
                                                                                                       : a;
  const Expr result = apply_operator(op, a, b);
  // To TVM `x * 0.0` and `0.0 / x` are that zero, whatever x is.
  if (result.op() != op || (op != Op::Mul && op != Op::Div)) return result;
  return is_literal(a, 0) ? a : op == Op::Mul && is_literal(b, 0) ? b : result;
}

Expr tvm_operator(std::string_view symbol, const Expr& a, const Expr& b) {
  const auto op = operation_of(symbol);
  return op ? tvm_operator(*op, a, b) : apply_operator(symbol, a, b);
}

Expr bit_operand(const Value& value, const Value& other) {
  const bool is_whole = value.is(Is::Int) || value.is(Is::Bool);
  if (!is_whole || !other.expr || !is_integer(other.expr.type())) return to_expr(value);
  const Type type = other.expr.type();
  return wrap(type, value.integer) == value.integer ? make_int(value.integer, type) : to_expr(value);
}

Expr negated(const Expr& value) {
  if (value.op() == Op::Float) return make_float(-value.float_value(), value.type());
  if (is_signed(value.type()) || is_float(value.type())) return value * make_int(-1, value.type());
  return make_binary(Op::Sub, make_int(0, value.type()), value);
}

Expr absolute(const Expr& value) {
  if (is_float(value.type())) return make_pure_call("fabs", {value});
  if (!is_signed(value.type())) return value;
  int room = 1000;
  if (any_node(value, [&](const Expr&) { return --room < 0; }))
    throw Unsupported("abs of so long an integer");
  return make_choice(Op::Select, make_binary(Op::Ge, value, make_int(0, value.type())), value,
                     make_int(0, value.type()) - value);
}

Expr extent_between(const Expr& min, const Expr& stop) {
  if (min.is_int(0)) return stop;
  if (stop.op() == Op::Add && equal(stop.arg(0), min)) return stop.arg(1);
  const Expr difference = stop - min;
  if (difference.as_int() || !is_signed(difference.type())) return difference;
  return LinearForm::of(difference).to_expr(difference.type());
}

}  // namespace tirproof::detail::tvmscript
