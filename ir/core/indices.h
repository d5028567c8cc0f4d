// The values of integer expressions, and the offsets of elements.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "ir/core/expr.h"

namespace tirproof::detail {

/// The value of integer arithmetic, comparisons, logic and choices. Empty for anything else, if `value_of`
/// is, and after an overflow or a division by zero.
std::optional<std::int64_t> evaluate_integer(
    const Expr& expr, const std::function<std::optional<std::int64_t>(const Var&)>& value_of);

// Both count the elements of a compact, row-major buffer, and are computed in `type`.

Expr flat_index(const Buffer& buffer, const std::vector<Expr>& indices, Type type = Type::Int64);
Expr compact_stride(const Buffer& buffer, std::size_t axis, Type type = Type::Int64);

}  // namespace tirproof::detail
