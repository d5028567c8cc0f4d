// One simulated launch.
#pragma once

#include <optional>

#include "backends/runtime/cuda_simulator.h"
#include "backends/runtime/detail/cuda_machine.h"

namespace tirproof::detail::simulator {

/// Runs the blocks one after another, and in each the threads by turns: a thread runs until it must wait.
std::optional<SimulatorFault> run_grid(AttachEntry attach, KernelEntry kernel, const CudaLaunch& launch,
                                       const SimulatorOptions& options);

}  // namespace tirproof::detail::simulator
