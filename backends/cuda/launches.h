// The host's part of a program, worked out for one set of arguments.
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "backends/cuda/program.h"
#include "backends/runtime/cuda_launch.h"
#include "ir/core/tensor.h"

namespace tirproof::detail::cuda {

struct PlannedLaunch {
  const CudaKernel* kernel = nullptr;
  std::array<unsigned, 3> grid{};
  std::size_t dynamic_shared_bytes = 0;
  /// The number of an array, or a scalar.
  std::vector<std::variant<std::size_t, Tensor>> arguments;

  /// `addresses` has one for each array. The result points into it, and into this.
  CudaLaunch at(std::span<const std::uint64_t> addresses) const;
};

/// Its arrays are the function's parameters and then the temporaries. It points into the program.
struct LaunchPlan {
  std::vector<std::size_t> temporary_bytes;
  std::vector<PlannedLaunch> launches;
};

/// Throws InputError if the arguments do not fit, break an assertion, or take a launch past a limit.
LaunchPlan plan_launches(const CudaProgram& program, const Arguments& arguments);

}  // namespace tirproof::detail::cuda
