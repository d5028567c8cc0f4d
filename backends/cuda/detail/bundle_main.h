// A bundle's main.cu, which is the same for every program.
#pragma once

#include <string_view>

namespace tirproof::detail::cuda {

/// It includes case.h for the tables of arrays and launches.
std::string_view bundle_main();

}  // namespace tirproof::detail::cuda
