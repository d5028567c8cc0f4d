// What `emit` makes for a GPU, beyond the source.
#pragma once

#include <filesystem>
#include <string>

#include "backends/cuda/cubin.h"
#include "harness/check/kernel.h"
#include "ir/core/tensor.h"

namespace tirproof::detail {

/// A line for each kernel: its launch shape and what it takes of a multiprocessor.
std::string describe_kernels(const CudaProgram& program, const Cubin& cubin);

/// On noise, with the results that the program gave before it was scheduled. Returns what to tell the user.
std::string write_bundle(const check::Kernel& kernel, const CudaProgram& program, const Sizes& sizes,
                         const std::filesystem::path& folder);

}  // namespace tirproof::detail
