// The members of `T` that stand for values.
#pragma once

#include "ir/formats/evaluator/evaluator.h"

namespace tirproof::detail::tvmscript {

/// Throws Unsupported for a function that is none of them, and InputError if it looks like a slip for one.
Value call_tir(Evaluator& evaluator, Call& call);
/// `x.astype(...)`, `A.access_ptr(...)`.
Value call_tir_method(const Value& base, Call& call);
[[noreturn]] void fail_on_unknown_function(const std::string& name);

/// The buffer, as yet unnamed, of T.Buffer(shape, dtype, ...) and of the calls that take the same arguments.
BufferNode describe_buffer(Evaluator& evaluator, Call call);

/// The operation of a node's constructor, such as "FloorDiv" or "LT", and the reverse.
std::optional<Op> operation_of_node(std::string_view name);
std::string_view node_name(Op op);

/// The largest or the lowest finite value.
Expr extreme_value(Type type, bool largest);

/// A call of one of TVM's operators, named without the dialect's prefix. `type` is that of the result, where
/// it is known. Throws Unsupported for one that the IR lacks.
Expr make_operator_call(std::string_view name, std::optional<Type> type, std::vector<Expr> args);

}  // namespace tirproof::detail::tvmscript
