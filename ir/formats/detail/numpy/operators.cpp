// What Python's operators make of two numbers, of which one at least is not a constant of Python's.
#include "ir/formats/evaluator/operators.h"

#include <fmt/format.h>

#include <array>

#include "ir/core/calls.h"
#include "ir/formats/detail/numpy/numbers.h"

namespace tirproof::detail::numpy {
namespace {

using tvmscript::apply_operator;

bool is_logical(std::string_view symbol) { return symbol == "&" || symbol == "|" || symbol == "^"; }
bool is_shift(std::string_view symbol) { return symbol == "<<" || symbol == ">>"; }

[[noreturn]] void fail_on(std::string_view symbol, Type type) {
  throw Unsupported(fmt::format("`{}` on {}", symbol, to_string(type)));
}

}  // namespace

// NumPy's `//` and `%` on floats start from the exact remainder, and the IR's from a rounded quotient.
Expr Numbers::of_floats(std::string_view symbol, const Expr& a, const Expr& b) {
  const auto op = tvmscript::operation_of(symbol);
  if (!op || *op > Op::Div) fail_on(symbol, a.type());
  const Expr result = apply_operator(*op, a, b);
  if (op == Op::Add && result.op() != Op::Float && (result.same_as(a) || result.same_as(b)))
    inexact = "adding 0 turns -0 into 0";
  return result;
}

std::pair<Expr, Expr> Numbers::common(const Value& a, const Value& b) {
  const Type type = result_type(type_of(a), type_of(b)).alone();
  return {plainly_converted(a, type), plainly_converted(b, type)};
}

std::pair<Expr, Expr> Numbers::python_integers(const Value& a, const Value& b) {
  const Expr x = python_integer(a);
  const Expr y = python_integer(b);
  const Type type = std::max(x.type(), y.type());
  return {widened(x, type), widened(y, type)};
}

Value Numbers::binary(std::string_view symbol, const Value& a, const Value& b) {
  return apply(std::array{a, b}, [&](auto x) {
    if (x[0].is_number() && x[1].is_number()) return tvmscript::python_operation(symbol, x[0], x[1]);
    if (const auto op = tvmscript::operation_of(symbol); op && is_comparison(*op))
      return comparison(*op, x[0], x[1]);
    if (symbol == "**") return power(x[0], x[1]);
    return type_of(x[0]).weak && type_of(x[1]).weak ? of_python(symbol, x[0], x[1])
                                                    : of_numpy(symbol, x[0], x[1]);
  });
}

// Integers are compared by their values, whatever their types.
Value Numbers::comparison(Op op, const Value& a, const Value& b) {
  const NumberType left = type_of(a);
  const NumberType right = type_of(b);
  const NumberType type = result_type(left, right);
  const auto fits = [&](const Value& value) {
    if (!type_of(value).is_python_integer()) return holds(type.type, type_of(value).type);
    return ranges.of(expr_of(value)).within(type.type);
  };
  const bool has_float = is_float(left.type) || is_float(right.type);
  if (has_float && type.weak && !(fits(a) && fits(b)))
    throw Unsupported("a comparison of a float and so large an integer");
  if (has_float || (!type.weak && type.type != Type::Bool && is_integer(type.type) && fits(a) && fits(b))) {
    const auto [x, y] = common(a, b);
    return of(fold_binary(op, x, y), type.weak);
  }
  const Expr x = ranges.exact(python_integer(a), Over::UsualSizes);
  return of(fold_binary(op, x, ranges.exact(python_integer(b), Over::UsualSizes)), type.weak);
}

Value Numbers::power(const Value& a, const Value& b) {
  const NumberType type = result_type(type_of(a), type_of(b));
  if (type_of(a).type == Type::Bool) fail_on("**", Type::Bool);
  const bool is_small = b.is(Is::Int) && b.integer >= 1 && b.integer <= 4;
  const bool is_root_or_square = b.is_number() && (b.number() == 0.5 || b.number() == 2);
  if (is_float(type.type) && (is_small || is_root_or_square))
    inexact = "`pow` may round otherwise than a product or a square root";
  if (is_small) {
    Value product = a;
    for (int i = 1; i < b.integer; ++i) product = binary("*", product, a);
    visit(expr_of(product), [&](const Expr&) { evaluator_.spend(1); });
    return product;
  }
  if (!is_float(type.type)) throw Unsupported("this power of an integer");
  if (type.weak) assumptions.insert(kRaisesNothing);
  const auto [x, y] = common(a, b);
  if (!is_root_or_square) return of(make_pure_call("pow", {x, y}), type.weak);
  if (b.number() == 2) return of(make_binary(Op::Mul, x, x), type.weak);
  return of(make_pure_call("sqrt", {x}), type.weak);
}

Value Numbers::square(const Value& a) {
  if (type_of(a).type == Type::Bool) fail_on("**", Type::Bool);
  visit(a.expr, [&](const Expr&) { evaluator_.spend(1); });
  return binary("*", a, a);
}

Value Numbers::of_python(std::string_view symbol, const Value& a, const Value& b) {
  const Type type = result_type(type_of(a), type_of(b)).type;
  if (symbol == "/" || symbol == "//" || symbol == "%") {
    if (b.is_number() && b.number() == 0) throw Unsupported("a division by zero");
    const bool is_positive = type_of(b).is_python_integer() && ranges.of(expr_of(b)).low > 0;
    if (!b.is_number() && !is_positive) assumptions.insert(kRaisesNothing);
  }
  if (is_float(type) || symbol == "/") {
    const auto is_held = [&](const Value& value) { return ranges.of(expr_of(value)).within(Type::Float64); };
    if (!is_float(type) && !(is_held(a) && is_held(b))) inexact = "Python rounds a quotient of integers once";
    const Expr x = python_float(a);
    return of(of_floats(symbol, x, python_float(b)), true);
  }
  if (type == Type::Bool && is_logical(symbol))
    return of(apply_operator(symbol, expr_of(a), expr_of(b)), true);
  const auto [x, y] = python_integers(a, b);
  if (is_shift(symbol) && !is_within(y, {0, 63}))
    throw Unsupported("a shift by a count that may be negative or large");
  return of(apply_operator(symbol, x, y), true);
}

// NumPy's quotient and remainder by zero are zero.
Expr Numbers::unless_zero(Op op, const Expr& a, const Expr& b) {
  const Expr zero = make_int(0, a.type());
  if (b.is_int(0)) return zero;
  const Expr result = fold_binary(op, a, b);
  if (!ranges.wrapped(b).meets({0, 0})) return result;
  return make_choice(Op::IfThenElse, eq(b, zero), zero, result);
}

Value Numbers::of_numpy(std::string_view symbol, const Value& a, const Value& b) {
  const Type type = result_type(type_of(a), type_of(b)).type;
  if (symbol == "/" && !is_float(type)) {
    const Expr x = python_float(a);
    return of(of_floats(symbol, x, python_float(b)), false);
  }
  const auto [x, y] = common(a, b);
  if (is_float(type)) return of(of_floats(symbol, x, y), false);
  if (type == Type::Bool && !is_logical(symbol)) {
    if (symbol != "+" && symbol != "*") fail_on(symbol, type);
    return of(symbol == "+" ? logical_or(x, y) : logical_and(x, y), false);
  }
  if (symbol == "//" || symbol == "%") return of(unless_zero(*tvmscript::operation_of(symbol), x, y), false);
  const Bounds counts{0, bits(type) - 1.0L};
  if (!is_shift(symbol) || ranges.wrapped(y).within(counts)) return of(apply_operator(symbol, x, y), false);
  // By any other count NumPy shifts every bit out.
  const Expr last = make_int(bits(type) - 1, type);
  const Expr zero = make_int(0, type);
  const Expr empty = symbol == ">>" && is_signed(type) ? apply_operator(symbol, x, last) : zero;
  const Expr is_usual = is_signed(type) ? logical_and(ge(y, zero), le(y, last)) : le(y, last);
  if (is_usual.is_int(0)) return of(empty, false);
  return of(make_choice(Op::IfThenElse, is_usual, apply_operator(symbol, x, y), empty), false);
}

Value Numbers::remainder(const Value& a, const Value& b) {
  const auto [x, y] = common(a, b);
  if (x.type() == Type::Bool) fail_on("np.fmod", Type::Bool);
  return of(is_float(x.type()) ? make_pure_call("fmod", {x, y}) : unless_zero(Op::Mod, x, y), false);
}

Value Numbers::unary(std::string_view symbol, const Value& a) {
  return apply(std::span(&a, 1), [&](auto x) {
    const NumberType type = type_of(x[0]);
    const bool is_whole = type.weak && !is_float(type.type);
    const Expr expr = is_whole ? python_integer(x[0]) : expr_of(x[0]);
    if (symbol == "abs") return of(tvmscript::absolute(is_whole ? ranges.exact(expr) : expr), type.weak);
    if (symbol == "~" ? is_float(expr.type()) : expr.type() == Type::Bool) fail_on(symbol, expr.type());
    if (symbol == "+") return of(expr, type.weak);
    if (symbol == "-") return of(tvmscript::negated(expr), type.weak);
    if (expr.as_int() && is_whole) return Value::of_int(~expr.int_value());
    return of(make_pure_call("bitwise_not", {expr}), type.weak);
  });
}

Expr Numbers::extreme(Op op, const Expr& a, const Expr& b) {
  if (is_float(a.type())) assumptions.insert(kNoNaN);
  if (a.type() == Type::Bool) return op == Op::Max ? logical_or(a, b) : logical_and(a, b);
  return fold_binary(op, a, b);
}

Value Numbers::numpy_extreme(Op op, const Value& a, const Value& b) {
  const auto [x, y] = common(a, b);
  return of(extreme(op, x, y), false);
}

// It gives an operand as it is, so their comparison must be one that we can follow.
Value Numbers::python_extreme(Op op, const Value& a, const Value& b) {
  binary("<", a, b);
  return either(a, b, [&](const Expr& x, const Expr& y) { return extreme(op, x, y); });
}

}  // namespace tirproof::detail::numpy
