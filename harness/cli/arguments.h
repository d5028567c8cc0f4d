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

}  // namespace tirproof::detail::cli
