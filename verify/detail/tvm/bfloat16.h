// bfloat16 as TVM computes it on a target that lacks the type.
#pragma once

#include <optional>

#include "ir/core/function.h"

namespace tirproof::detail::proof {

/// Every operation, variable and intermediate is float32, and a cast to bfloat16 does not round. Only a store
/// to a parameter does, and a use of the value's bits or address. None if the function has no bfloat16.
std::optional<Function> with_bfloat16_widened(const Function& function);

}  // namespace tirproof::detail::proof
