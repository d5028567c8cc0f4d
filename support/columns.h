// Plain tables for a terminal.
#pragma once

#include <string>
#include <vector>

namespace tirproof::detail {

/// A line for each row, with its cells padded so that the columns line up.
std::string aligned(const std::vector<std::vector<std::string>>& rows);

}  // namespace tirproof::detail
