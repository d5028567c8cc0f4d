// Where a kernel's arrays go.
#pragma once

#include <vector>

#include "backends/cuda/architecture.h"
#include "backends/cuda/program.h"

namespace tirproof::detail::cuda {

struct SharedArray {
  Buffer buffer;
  /// In dynamic shared memory, in bytes; absent for a static array.
  Expr offset;
};

/// Lays out the flat buffers that `body` allocates, and sets the kernel's three counts of bytes. Throws
/// InputError past a limit of the architecture.
std::vector<SharedArray> plan_memory(const Stmt& body, const Architecture& arch, CudaKernel& kernel);

}  // namespace tirproof::detail::cuda
