// What Python's operators make of numbers and expressions. The printer asks too, to learn what text would
// be read as.
#pragma once

#include <optional>
#include <string_view>

#include "ir/formats/detail/tvmscript/value.h"

namespace tirproof::detail::tvmscript {

// Each throws with no position.

/// `a symbol b` for values that hold no expression, exactly as Python computes it.
Value python_operation(std::string_view symbol, const Value& a, const Value& b);

/// The operation that a symbol such as "//" or "<=" stands for.
std::optional<Op> operation_of(std::string_view symbol);

/// `a symbol b`, folded as TVM's parser folds it. It covers the bit operators and `**` too.
Expr apply_operator(std::string_view symbol, const Expr& a, const Expr& b);
Expr apply_operator(Op op, const Expr& a, const Expr& b);
/// An operand of `&`, `|`, `^` or a shift, where a Python integer takes the type of the other operand.
Expr bit_operand(const Value& value, const Value& other);

Expr negated(const Expr& value);
Expr absolute(const Expr& value);

/// `stop - min`, which is `extent` itself when `stop` is written as `min + extent`.
Expr extent_between(const Expr& min, const Expr& stop);

}  // namespace tirproof::detail::tvmscript
