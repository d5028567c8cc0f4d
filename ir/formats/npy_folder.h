// A folder of arguments, which holds one .npy file for each.
#pragma once

#include <algorithm>
#include <filesystem>
#include <string>

#include "ir/core/function.h"

namespace tirproof::detail {

inline std::filesystem::path npy_path(const std::filesystem::path& folder, const Param& param) {
  std::string name = param.name();
  std::ranges::replace(name, '/', '_');
  return folder / (name + ".npy");
}

}  // namespace tirproof::detail
