// Scalars, and every operation on them.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>

#include "ir/core/tensor.h"
#include "ir/core/visit.h"

namespace tirproof::detail::interp {

struct Value {
  static constexpr float kUnknown = std::numeric_limits<float>::infinity();

  /// An integer or Bool, or the bits of a double.
  std::int64_t bits = 0;
  /// How far it may be from the value that real arithmetic gives; kUnknown if it could be anything.
  float error = 0;
  /// Unless 0, it derives from the run's n-th read of an unwritten cell.
  std::uint32_t unwritten = 0;

  static Value of_real(double real) { return {std::bit_cast<std::int64_t>(real)}; }
  static Value unknown() { return {0, kUnknown}; }
  double real() const { return std::bit_cast<double>(bits); }
  bool known() const { return error < kUnknown; }
};

/// How a float result is rounded.
enum class Rounding : std::uint8_t {
  /// To its type, as a machine does.
  Machine,
  /// Not at all: it is a double, and `error` bounds what that loses.
  Real,
  /// To its type, as a function of the real result; `error` covers every way that it could fall.
  Significant,
};

Value element_of(const Tensor& tensor, std::int64_t index);
void set_element(Tensor& tensor, std::int64_t index, Value value);
double to_double(Type type, Value value);

/// True only if they differ whatever their errors hide. NaN equals NaN, and 0 equals -0.
bool surely_differ(Type type, Value a, Value b);

/// Any binary Op; `type` is that of the operands. Integers wrap, and a division by zero is unknown.
Value binary(Op op, Type type, Rounding rounding, Value a, Value b);
/// `b` is not 0 in a division.
std::int64_t integer_binary(Op op, Type type, std::int64_t a, std::int64_t b);
Value convert(Type from, Type to, Rounding rounding, Value value);

/// A pure call, resolved once.
struct Builtin {
  double (*maths)(double, double, double) = nullptr;
  Value (*other)(Type result, Type operand, Value a, Value b) = nullptr;

  explicit operator bool() const { return maths != nullptr || other != nullptr; }
};

/// Empty for a name that ir/core/calls.h lacks.
Builtin find_builtin(std::string_view name);
/// The builtin that a C or libdevice function such as `expf` or `__nv_tanh` is, if any.
Builtin find_c_function(std::string_view name, std::size_t arity);
Value call(const Builtin& builtin, Type result, Type operand, Rounding rounding, std::span<const Value> args);
/// Of an expression with no load. Unknown if `variables` lacks one that it uses.
Value constant_value(const Expr& expr, const ExprMap<Value>& variables);
/// One arbitrary pure function for each name.
Value call_arbitrary(std::string_view name, Type result, std::span<const Value> args);

}  // namespace tirproof::detail::interp
