// What Python's operators make of numbers and expressions. The printer asks too, to learn what text would
// be read as.
#pragma once

#include <optional>
#include <string_view>

#include "ir/formats/evaluator/value.h"

namespace tirproof::detail::tvmscript {

// Each throws with no position.

/// `a symbol b` for values that hold no expression, exactly as Python computes it.
Value python_operation(std::string_view symbol, const Value& a, const Value& b);

/// Whether Python finds the two equal as items of lists.
bool same_value(const Value& a, const Value& b);

/// The operation that a symbol such as "//" or "<=" stands for.
std::optional<Op> operation_of(std::string_view symbol);

/// `a symbol b`, with constants and identities folded. It covers the bit operators and `**` too.
Expr apply_operator(std::string_view symbol, const Expr& a, const Expr& b);
Expr apply_operator(Op op, const Expr& a, const Expr& b);
/// The same as TVM's parser folds it: literals keep their written values, integers wrap, and `x * 0.0` is
/// zero.
Expr tvm_operator(std::string_view symbol, const Expr& a, const Expr& b);
Expr tvm_operator(Op op, const Expr& a, const Expr& b);
/// Both in the type that TVM gives an operation on them.
std::pair<Expr, Expr> match_types(const Expr& a, const Expr& b);
/// Whether it is a float that was written as `value`.
bool is_literal(const Expr& expr, double value);
/// An operand of `&`, `|`, `^` or a shift, where a Python integer takes the type of the other operand.
Expr bit_operand(const Value& value, const Value& other);

Expr negated(const Expr& value);
Expr absolute(const Expr& value);

/// `stop - min`, which is `extent` itself when `stop` is written as `min + extent`.
Expr extent_between(const Expr& min, const Expr& stop);

}  // namespace tirproof::detail::tvmscript
