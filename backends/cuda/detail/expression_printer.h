// Expressions as CUDA C++.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ir/core/expr.h"

namespace tirproof::detail::cuda {

std::string_view type_name(Type type);

/// The name of a variable, or of the array that a Load reads.
using NameOf = std::function<std::string(const Expr&)>;

/// Its buffers have rank 1. Throws Unsupported, with no position, for what has no translation.
std::string print_expression(const Expr& expr, const NameOf& name_of);

}  // namespace tirproof::detail::cuda
