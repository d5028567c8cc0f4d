#include "ir/formats/detail/tvmscript/operators.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "ir/core/detail/arith.h"
#include "ir/core/detail/calls.h"
#include "ir/core/detail/comparison.h"
#include "ir/core/detail/operators.h"
#include "ir/core/error.h"

namespace tirproof::detail::tvmscript {
namespace {

constexpr std::size_t kLongestSequence = 1 << 16;

[[noreturn]] void fail_to_apply(std::string_view symbol, const Value& a, const Value& b) {
  throw InputError(fmt::format("`{}` does not apply to {} and {}", symbol, describe(a), describe(b)));
}

bool same_value(const Value& a, const Value& b) {
  if (a.is_number() && b.is_number()) return python_operation("==", a, b).integer != 0;
  if (a.expr || b.expr) {
    if (equal(a.expr, b.expr)) return true;
    if (a && b) throw Unsupported("a comparison of lists of expressions");
  }
  return a.kind == b.kind && a.text == b.text && a.buffer == b.buffer && a.node == b.node &&
         a.array == b.array && std::ranges::equal(a.items(), b.items(), same_value);
}

std::int64_t integer_operation(std::string_view symbol, std::int64_t a, std::int64_t b) {
  if (symbol == "&") return a & b;
  if (symbol == "|") return a | b;
  if (symbol == "^") return a ^ b;
  if ((symbol == ">>" || symbol == "<<") && b < 0) throw InputError("a shift by a negative count");
  if (symbol == ">>") return a >> std::min<std::int64_t>(b, 63);
  if (symbol == "<<") return integer_operation("*", a, integer_operation("**", 2, b));
  if (symbol == "**") {
    std::int64_t power = 1;
    if (a >= -1 && a <= 1 && b > 2) b = 2 - b % 2;
    for (; b > 0; --b) power = integer_operation("*", power, a);
    return power;
  }
  const auto result = fold_binary(*operation_of(symbol), make_int(a, Type::Int64), make_int(b, Type::Int64));
  if (!result.as_int()) throw InputError("this integer does not fit in 64 bits");
  return result.int_value();
}

double real_operation(Op op, double a, double b) {
  switch (op) {
  case Op::Add: return a + b;
  case Op::Sub: return a - b;
  case Op::Mul: return a * b;
  case Op::Div: return a / b;
  case Op::Min: return std::min(a, b);
  case Op::Max: return std::max(a, b);
  case Op::FloorDiv: return std::floor(a / b);
  default: return a - std::floor(a / b) * b;
  }
}

Value number_operation(std::string_view symbol, const Value& a, const Value& b) {
  const bool integers = !a.is(Is::Float) && !b.is(Is::Float);
  const auto op = operation_of(symbol);
  if (op && is_comparison(*op)) {
    return Value::of_bool(integers ? compare(*op, a.integer, b.integer)
                                   : compare(*op, a.number(), b.number()));
  }
  if (op >= Op::Div && b.number() == 0) throw InputError("this divides by zero");
  if (symbol == "**" && (!integers || b.integer < 0)) return Value::of_real(std::pow(a.number(), b.number()));
  if (integers && symbol != "/" && symbol != "@") {
    return Value::of_int(integer_operation(symbol, a.integer, b.integer));
  }
  if (!op) fail_to_apply(symbol, a, b);
  return Value::of_real(real_operation(*op, a.number(), b.number()));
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

// Unlike TVM this keeps `x * 0.0`, which is not zero for every x, and which may hold a faulty access.
Expr fold_floats(const Expr& whole) {
  const Expr& a = whole.arg(0);
  const Expr& b = whole.arg(1);
  const Op op = whole.op();
  const auto is = [](const Expr& operand, double value) {
    return operand.op() == Op::Float && operand.float_value() == value;
  };
  if (op > Op::Div) return whole;
  if (a.op() == Op::Float && b.op() == Op::Float && bits(whole.type()) >= 32) {
    if (op == Op::Div && is(b, 0)) return whole;
    return make_float(real_operation(op, a.float_value(), b.float_value()), whole.type());
  }
  const double neutral = op <= Op::Sub ? 0 : 1;
  if ((op == Op::Add || op == Op::Mul) && is(a, neutral)) return b;
  return is(b, neutral) ? a : whole;
}

}  // namespace

Value python_operation(std::string_view symbol, const Value& a, const Value& b) {
  if (symbol == "in" || symbol == "not in") {
    if (!b.is(Is::Tuple)) throw Unsupported("`in`");
    const bool found = std::ranges::any_of(b.items(), [&](const Value& item) { return same_value(a, item); });
    return Value::of_bool(found == (symbol == "in"));
  }
  if (symbol.starts_with("is")) return Value::of_bool(same_value(a, b) == (symbol == "is"));
  if (a.is_number() && b.is_number()) return number_operation(symbol, a, b);
  if (a.is(Is::Symbol) || b.is(Is::Symbol)) throw Unsupported(a.is(Is::Symbol) ? a.text : b.text);
  if (symbol == "==" || symbol == "!=") return Value::of_bool(same_value(a, b) == (symbol == "=="));
  const auto is_sequence = [](const Value& value) { return value.is(Is::Tuple) || value.is(Is::String); };
  if (symbol == "+" && is_sequence(a) && a.kind == b.kind) return joined(a, 1, b);
  if (symbol == "*" && is_sequence(a) && b.is(Is::Int)) return joined(a, b.integer, {});
  if (symbol == "*" && is_sequence(b) && a.is(Is::Int)) return joined(b, a.integer, {});
  if (symbol == "%" && a.is(Is::String)) throw Unsupported("formatting with `%`");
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
  const std::string_view name = symbol == "&"    ? "bitwise_and"
                                : symbol == "|"  ? "bitwise_or"
                                : symbol == "^"  ? "bitwise_xor"
                                : symbol == "<<" ? "shift_left"
                                : symbol == ">>" ? "shift_right"
                                : symbol == "**" ? "pow"
                                                 : "";
  if (name.empty()) throw Unsupported(fmt::format("the operator `{}`", symbol));
  return make_pure_call(name, {a, b});
}

Expr bit_operand(const Value& value, const Value& other) {
  if (!value.is(Is::Int) || !other.expr || !is_integer(other.expr.type())) return to_expr(value);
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
