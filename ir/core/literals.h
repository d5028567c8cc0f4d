// Float literals as TVM has them. It keeps the double that was written, and rounds it to the literal's type
// only as it generates code. Whatever it folds before that starts from the double, so `T.float16(0.1)` cast
// to float32 is the float32 nearest to 0.1.
#pragma once

#include "ir/core/stmt.h"

namespace tirproof::detail {

/// As `make_float`, and it remembers `value`. Literals that were written differently are not `equal`.
Expr make_literal(double value, Type type);
/// Of an Op::Float. It is `float_value()` unless `make_literal` had to round.
double written_value(const Expr& literal);

/// As `cast`, but a constant is converted from its written value.
Expr cast_literal(Type type, const Expr& value);

/// Folds each cast, comparison and product of literals to which TVM's lowering gives another value than
/// running it would. Throws Unsupported where that depends on how much TVM's simplifier can decide.
Stmt fold_literals(const Stmt& body);

}  // namespace tirproof::detail
