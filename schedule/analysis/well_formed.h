// The last look at a step's result.
#pragma once

#include <cstddef>

#include "ir/core/function.h"

namespace tirproof::detail::sched {

/// Inlining can double a program at each step, so a schedule needs limits.
constexpr std::size_t kMaxExprNodes = 1'000'000;
constexpr int kMaxStmtDepth = 200;
constexpr int kMaxExprDepth = 1000;

/// Refuses a function that uses a variable or a buffer outside its scope, or is past the limits. A loop
/// variable or a block that is defined twice is an InternalError.
void require_well_formed(const Function& function);

}  // namespace tirproof::detail::sched
