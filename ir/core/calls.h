// The table of pure functions. Every reader makes, and every back end must take, exactly these.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ir/core/expr.h"

namespace tirproof::detail {

enum class CallKind : std::uint8_t {
  /// Floats of one type in, that type out. Each is the C function of its name, and besides: exp10(x) = 10^x,
  /// rsqrt(x) = 1 / sqrt(x), sigmoid(x) = 1 / (1 + exp(-x)); `round` and `nearbyint` take ties to even;
  /// ldexp(x, y) = x * 2^y. An integer's absolute value is read as a Select.
  Maths,
  /// A float in, Bool out.
  Test,
  /// Integers or Bools of one type in, that type out; clz gives int32. shift_right is arithmetic if signed.
  Bits,
  /// `reinterpret`: the operand's bits as the call's type, which is as wide.
  Reinterpret,
};

struct PureCall {
  std::string_view name;
  CallKind kind;
  int arity;
  /// The meaning of a maths function before rounding, unless it depends on the type.
  double (*maths)(double, double, double) = nullptr;
};

std::span<const PureCall> pure_calls();
/// Null for any other name. A reader also makes the calls of ir/gpu/intrinsics.h, and these:
///   call_pure_extern(String name, args...) and call_extern(String name, args...), of the result's type;
///   tvm_access_ptr(type_annotation, data, offset, extent, mask); type_annotation(), of the type that it
///   names.
const PureCall* find_pure_call(std::string_view name);

/// Brings the operands to one type, and gives the call its type. Not for `reinterpret`. Throws InputError.
Expr make_pure_call(std::string_view name, std::vector<Expr> args);

}  // namespace tirproof::detail
