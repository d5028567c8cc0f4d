// The IR's operations on values in registers, with the interpreter's results.
#pragma once

#include <vector>

#include "backends/llvm/detail/builder.h"
#include "backends/llvm/target.h"
#include "ir/core/expr.h"

namespace tirproof::detail::cpu {

/// `type` is that of the operands. No division traps.
Value emit_binary(Builder& b, Op op, Type type, Value x, Value y);
Value emit_cast(Builder& b, Type from, Type to, Value value);
/// Rounds a float32 or a float64 once, to a float `type`.
Value round_float(Builder& b, Type type, Value value);

Value to_memory(Builder& b, Type type, Value value);
Value from_memory(Builder& b, Type type, Value stored);

/// One of `pure_calls()`.
Value emit_pure_call(Builder& b, const Target& target, const Expr& call, const std::vector<Value>& args);

}  // namespace tirproof::detail::cpu
