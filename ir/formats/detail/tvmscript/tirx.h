// The spelling of apache-tvm-tirx: `@T.function` and `T.Tensor`. A plain assignment there declares a new
// variable, as in TVM 0.20, and one with a type declares a variable that later assignments change.
#pragma once

#include <algorithm>

#include "ir/formats/evaluator/value.h"

namespace tirproof::detail::tvmscript {

/// For a Def that is TensorIR.
inline bool is_tirx(const python::Node& definition) {
  return std::ranges::any_of(definition.decorators(), [](const python::Node& decorator) {
    return python::without_call(decorator).text == "function";
  });
}

/// There a float literal is rounded to its type at once, where TVM keeps the value that was written. A bare
/// one is a float32 whatever it meets.
inline Value as_tirx_operand(const Value& value) {
  if (value.is(Is::Float)) return Value::of(make_float(value.real, Type::Float32));
  const bool is_literal = value.expr && value.expr.op() == Op::Float;
  return is_literal ? Value::of(make_float(value.expr.float_value(), value.expr.type())) : value;
}

}  // namespace tirproof::detail::tvmscript
