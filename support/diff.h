#pragma once

#include <string>
#include <string_view>

namespace tirproof::detail {

/// The changed lines, marked `-` and `+`, among two lines of context. A change of indentation alone is none,
/// so that a new loop does not mark its whole body.
std::string unified_diff(std::string_view before, std::string_view after);

}  // namespace tirproof::detail
