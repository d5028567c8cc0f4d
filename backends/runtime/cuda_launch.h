// One launch of a kernel, as a device and the simulator both take it.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

namespace tirproof {

struct CudaLaunch {
  std::string kernel;
  std::array<unsigned, 3> grid{1, 1, 1};
  std::array<unsigned, 3> block{1, 1, 1};
  std::size_t dynamic_shared_bytes = 0;
  /// The address of each argument's value, as cuLaunchKernel takes them.
  std::vector<void*> arguments;
};

}  // namespace tirproof
