// Running a CUDA program, on a device or in the simulator.
#pragma once

#include <cstdint>
#include <optional>

#include "backends/cuda/program.h"
#include "backends/runtime/cuda_simulator.h"
#include "ir/core/tensor.h"

namespace tirproof {

/// Compiles for the first device, and runs there on the arguments in place. Throws a CudaUnavailable that
/// says which of the driver, a device and the toolkit is missing.
void run_on_cuda_device(const Function& function, Arguments& arguments,
                        const Safety& safety = {.in_bounds = true});

/// `program.source`, compiled once for the CPU by the host's C++ compiler.
class CudaSimulation {
public:
  explicit CudaSimulation(CudaProgram program);

  /// Runs on the arguments in place, and stops at the first fault. The seed picks the order of blocks and
  /// of threads.
  std::optional<SimulatorFault> run(Arguments& arguments, std::uint64_t seed = 0) const;

  /// Runs one block of each launch, and so leaves the results unfinished. Empty if that faults, or if a
  /// kernel uses nvcuda::wmma, which does not say what each lane touches.
  std::optional<MemoryTraffic> traffic(Arguments& arguments) const;

private:
  std::optional<SimulatorFault> simulate(Arguments& arguments, SimulatorOptions options) const;

  CudaProgram program_;
  SimulatedModule module_;
};

}  // namespace tirproof
