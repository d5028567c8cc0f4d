#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tirproof::detail {

/// Without their ends.
std::vector<std::string_view> split_lines(std::string_view text);

/// The changed lines, marked `-` and `+`, among two lines of context. A change of indentation alone is none,
/// so that a new loop does not mark its whole body.
std::string unified_diff(std::string_view before, std::string_view after);

}  // namespace tirproof::detail
