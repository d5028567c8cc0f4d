// What stands before the kernels in the source.
#pragma once

#include <string>
#include <string_view>

namespace tirproof::detail::cuda {

/// The includes and the helper functions that `kernels` refers to.
std::string preamble_for(std::string_view kernels);

}  // namespace tirproof::detail::cuda
