// Whether two functions are one program.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "ir/core/function.h"

namespace tirproof::detail {

enum class FunctionAttributes : std::uint8_t { Compare, Ignore };

/// Equal trees, up to the names of the functions, variables and buffers, and up to positions. Unmodelled
/// functions are the same if their fingerprints are.
bool same_ir(const Function& a, const Function& b,
             FunctionAttributes attributes = FunctionAttributes::Compare);

/// The first difference, in words; none exactly when `same_ir`.
std::optional<std::string> first_difference(const Function& a, const Function& b,
                                            FunctionAttributes attributes = FunctionAttributes::Compare);

}  // namespace tirproof::detail
