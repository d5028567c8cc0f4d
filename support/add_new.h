#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace tirproof::detail {

/// Appends those of `lines` that are not yet there.
inline void add_new(std::vector<std::string>& to, const std::vector<std::string>& lines) {
  for (const std::string& line : lines) {
    if (std::ranges::find(to, line) == to.end()) to.push_back(line);
  }
}

}  // namespace tirproof::detail
