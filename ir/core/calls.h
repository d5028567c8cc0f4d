// The calls that the IR knows. Every reader makes, and every back end must take, exactly these pure ones.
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
};

inline constexpr PureCall kPureCalls[] = {
    {"exp", CallKind::Maths, 1},
    {"exp2", CallKind::Maths, 1},
    {"exp10", CallKind::Maths, 1},
    {"log", CallKind::Maths, 1},
    {"log2", CallKind::Maths, 1},
    {"log10", CallKind::Maths, 1},
    {"log1p", CallKind::Maths, 1},
    {"sqrt", CallKind::Maths, 1},
    {"rsqrt", CallKind::Maths, 1},
    {"sigmoid", CallKind::Maths, 1},
    {"erf", CallKind::Maths, 1},
    {"sin", CallKind::Maths, 1},
    {"cos", CallKind::Maths, 1},
    {"tan", CallKind::Maths, 1},
    {"asin", CallKind::Maths, 1},
    {"acos", CallKind::Maths, 1},
    {"atan", CallKind::Maths, 1},
    {"sinh", CallKind::Maths, 1},
    {"cosh", CallKind::Maths, 1},
    {"tanh", CallKind::Maths, 1},
    {"asinh", CallKind::Maths, 1},
    {"acosh", CallKind::Maths, 1},
    {"atanh", CallKind::Maths, 1},
    {"fabs", CallKind::Maths, 1},
    {"floor", CallKind::Maths, 1},
    {"ceil", CallKind::Maths, 1},
    {"trunc", CallKind::Maths, 1},
    {"round", CallKind::Maths, 1},
    {"nearbyint", CallKind::Maths, 1},
    {"pow", CallKind::Maths, 2},
    {"fmod", CallKind::Maths, 2},
    {"atan2", CallKind::Maths, 2},
    {"hypot", CallKind::Maths, 2},
    {"copysign", CallKind::Maths, 2},
    {"nextafter", CallKind::Maths, 2},
    {"ldexp", CallKind::Maths, 2},
    {"fma", CallKind::Maths, 3},
    {"isnan", CallKind::Test, 1},
    {"isinf", CallKind::Test, 1},
    {"isfinite", CallKind::Test, 1},
    {"bitwise_and", CallKind::Bits, 2},
    {"bitwise_or", CallKind::Bits, 2},
    {"bitwise_xor", CallKind::Bits, 2},
    {"bitwise_not", CallKind::Bits, 1},
    {"shift_left", CallKind::Bits, 2},
    {"shift_right", CallKind::Bits, 2},
    {"popcount", CallKind::Bits, 1},
    {"clz", CallKind::Bits, 1},
    {"reinterpret", CallKind::Reinterpret, 1},
};

/// Null for any other name. The other calls that a reader makes are these, with their arguments as printed:
///   call_pure_extern(String name, args...), call_extern(String name, args...): the call has the result's
///   type; tvm_storage_sync(String scope); tvm_fill_fragment, tvm_load_matrix_sync, tvm_mma_sync,
///   tvm_store_matrix_sync: of type Void; tvm_access_ptr(type_annotation, data, offset, extent, mask):
///   Handle; type_annotation(): of the type that it names.
const PureCall* find_pure_call(std::string_view name);

/// Brings the operands to one type, and gives the call its type. Not for `reinterpret`. Throws InputError.
Expr make_pure_call(std::string_view name, std::vector<Expr> args);

}  // namespace tirproof::detail
