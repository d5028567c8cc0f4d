// Changes to a function's sizes and parameters that reach every shape in it.
#pragma once

#include <utility>
#include <vector>

#include "ir/core/safety.h"
#include "ir/core/tensor.h"

namespace tirproof::detail {

/// Gives a parameter or size whose name is taken by an earlier one a suffix, as the printer would: `A_1`.
/// Files, sizes and assumptions go by name, and TVM does not keep names apart.
Function with_distinct_names(Function function);

/// The function with constants for some of its sizes, and what is left of its preconditions. A size that is a
/// scalar parameter stays one, and must then have that value. Throws InputError if a precondition cannot
/// hold.
std::pair<Function, std::vector<Precondition>> specialized(const Function& function,
                                                           std::vector<Precondition> preconditions,
                                                           const Sizes& sizes);

}  // namespace tirproof::detail
