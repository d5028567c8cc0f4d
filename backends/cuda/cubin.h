// Machine code for a GPU, made by NVRTC. It needs the CUDA Toolkit, but no device or driver.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backends/cuda/program.h"

namespace tirproof {

/// What the assembler reports of one kernel.
struct KernelResources {
  std::string kernel;
  int registers = 0;
  /// Static and dynamic. A dynamic part that depends on a symbolic size is left out.
  std::int64_t shared_bytes = 0;
  std::int64_t stack_bytes = 0;
  /// Stores and loads together.
  std::int64_t spill_bytes = 0;
  /// The share of a multiprocessor's warps that can be resident, calculated from the above.
  double occupancy = 0;
};

struct Cubin {
  std::string bytes;
  std::string ptx;
  /// In the order of the program's kernels.
  std::vector<KernelResources> resources;
};

/// Throws CudaUnavailable (backends/runtime/cuda_device.h) without the toolkit.
Cubin compile_cubin(const CudaProgram& program);

}  // namespace tirproof
