// A function's arguments, as folders of .npy files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "ir/core/tensor.h"

namespace tirproof::detail::cli {

/// NAME.npy in `folder` for each parameter, or else noise. `folder` may be empty. Throws InputError.
Arguments load_arguments(const Function& function, const std::filesystem::path& folder, const Sizes& sizes,
                         std::uint64_t seed);

/// Where a parameter's file is. A `/` in its name becomes `_`.
std::filesystem::path npy_path(const std::filesystem::path& folder, const Param& param);

}  // namespace tirproof::detail::cli
