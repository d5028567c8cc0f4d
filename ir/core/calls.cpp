#include "ir/core/calls.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "support/error.h"

namespace tirproof::detail {
namespace {

template <double (*Function)(double)>
double unary(double x, double /*unused*/, double /*unused*/) {
  return Function(x);
}

template <double (*Function)(double, double)>
double dyadic(double x, double y, double /*unused*/) {
  return Function(x, y);
}

double power_of_ten(double x) { return std::pow(10.0, x); }
double reciprocal_root(double x) { return 1 / std::sqrt(x); }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double scale_by_power_of_two(double x, double y) { return x * std::exp2(y); }

using enum CallKind;

constexpr PureCall kPureCalls[] = {
    {"exp", Maths, 1, unary<std::exp>},
    {"exp2", Maths, 1, unary<std::exp2>},
    {"exp10", Maths, 1, unary<power_of_ten>},
    {"log", Maths, 1, unary<std::log>},
    {"log2", Maths, 1, unary<std::log2>},
    {"log10", Maths, 1, unary<std::log10>},
    {"log1p", Maths, 1, unary<std::log1p>},
    {"sqrt", Maths, 1, unary<std::sqrt>},
    {"rsqrt", Maths, 1, unary<reciprocal_root>},
    {"sigmoid", Maths, 1, unary<sigmoid>},
    {"erf", Maths, 1, unary<std::erf>},
    {"sin", Maths, 1, unary<std::sin>},
    {"cos", Maths, 1, unary<std::cos>},
    {"tan", Maths, 1, unary<std::tan>},
    {"asin", Maths, 1, unary<std::asin>},
    {"acos", Maths, 1, unary<std::acos>},
    {"atan", Maths, 1, unary<std::atan>},
    {"sinh", Maths, 1, unary<std::sinh>},
    {"cosh", Maths, 1, unary<std::cosh>},
    {"tanh", Maths, 1, unary<std::tanh>},
    {"asinh", Maths, 1, unary<std::asinh>},
    {"acosh", Maths, 1, unary<std::acosh>},
    {"atanh", Maths, 1, unary<std::atanh>},
    {"fabs", Maths, 1, unary<std::fabs>},
    {"floor", Maths, 1, unary<std::floor>},
    {"ceil", Maths, 1, unary<std::ceil>},
    {"trunc", Maths, 1, unary<std::trunc>},
    {"round", Maths, 1, unary<std::nearbyint>},
    {"nearbyint", Maths, 1, unary<std::nearbyint>},
    {"pow", Maths, 2, dyadic<std::pow>},
    {"fmod", Maths, 2, dyadic<std::fmod>},
    {"atan2", Maths, 2, dyadic<std::atan2>},
    {"hypot", Maths, 2, dyadic<std::hypot>},
    {"copysign", Maths, 2, dyadic<std::copysign>},
    {"nextafter", Maths, 2},
    {"ldexp", Maths, 2, dyadic<scale_by_power_of_two>},
    {"fma", Maths, 3, [](double x, double y, double z) { return std::fma(x, y, z); }},
    {"isnan", Test, 1},
    {"isinf", Test, 1},
    {"isfinite", Test, 1},
    {"bitwise_and", Bits, 2},
    {"bitwise_or", Bits, 2},
    {"bitwise_xor", Bits, 2},
    {"bitwise_not", Bits, 1},
    {"shift_left", Bits, 2},
    {"shift_right", Bits, 2},
    {"popcount", Bits, 1},
    {"clz", Bits, 1},
    {"reinterpret", Reinterpret, 1},
};

}  // namespace

std::span<const PureCall> pure_calls() { return kPureCalls; }

const PureCall* find_pure_call(std::string_view name) {
  const auto* found = std::ranges::find(kPureCalls, name, &PureCall::name);
  return found == std::end(kPureCalls) ? nullptr : found;
}

Expr make_pure_call(std::string_view name, std::vector<Expr> args) {
  const PureCall* call = find_pure_call(name);
  if (call == nullptr || call->kind == CallKind::Reinterpret) {
    throw InputError(fmt::format("{} is not a maths or bit function", name));
  }
  if (std::cmp_not_equal(args.size(), call->arity)) {
    throw InputError(fmt::format("{} takes {} argument{}, not {}", name, call->arity,
                                 call->arity == 1 ? "" : "s", args.size()));
  }
  Expr widest = args[0];
  for (const Expr& arg : args) {
    if (arg.type() != widest.type()) widest = make_binary(Op::Max, widest, arg).arg(0);
  }
  const Type type = widest.type();
  const bool wants_integers = call->kind == CallKind::Bits;
  if (wants_integers ? !is_integer(type) && type != Type::Bool : !is_float(type)) {
    throw InputError(
        fmt::format("{} takes {}, not {}", name, wants_integers ? "integers" : "floats", to_string(type)));
  }
  for (Expr& arg : args) arg = cast(type, arg);
  const Type result = call->kind == CallKind::Test ? Type::Bool : name == "clz" ? Type::Int32 : type;
  return make_call(std::string(name), result, std::move(args));
}

}  // namespace tirproof::detail
