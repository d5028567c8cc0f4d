// One kernel as CUDA C++.
#pragma once

#include <string>
#include <vector>

#include "backends/cuda/detail/kernel.h"
#include "backends/cuda/detail/memory_plan.h"

namespace tirproof::detail::cuda {

/// `code` has been through every pass, and `params` hold the flat buffers that it uses.
std::string print_kernel(const CudaKernel& kernel, const KernelCode& code, const std::vector<Param>& params,
                         const std::vector<SharedArray>& shared);

}  // namespace tirproof::detail::cuda
