// What types and attributes mean. All throw InputError at the place of the text.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/core/expr.h"
#include "ir/formats/detail/graph/syntax.h"

namespace tirproof::detail::graph {

/// The type of a tensor's elements, or of a scalar other than an index. Throws Unsupported for a float that
/// the IR lacks.
Type element_type(const TypeSyntax& type);
/// The same, but a signless integer, as `arith` has them, counts as signed.
Type scalar_type(const TypeSyntax& type);

const Literal& required_attribute(const Operation& op, std::string_view key);
std::int64_t integer_of(const Literal& literal);
std::vector<std::int64_t> integers_of(const Literal& literal);
/// A number, or a `dense` tensor that is filled with one.
Expr constant_of(const Literal& literal, Type type);
/// "(32,?)" as {32, kDynamic}.
std::vector<std::int64_t> strides_of(const Literal& literal);

}  // namespace tirproof::detail::graph
