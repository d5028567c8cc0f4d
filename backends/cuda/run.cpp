#include "backends/cuda/run.h"

#include <cstring>

#include "backends/cuda/loaded_program.h"

namespace tirproof {

void run_on_cuda_device(const Function& function, Arguments& arguments, const Safety& safety) {
  CudaDevice device;
  const CudaProgram program = lower_to_cuda(function, device.arch(), safety);
  const Cubin cubin = compile_cubin(program);
  const detail::cuda::DeviceArguments on_device(device, arguments);
  detail::cuda::LoadedProgram(program, cubin, arguments, on_device).enqueue();
  on_device.download(arguments);
}

CudaSimulation::CudaSimulation(CudaProgram program)
    : program_(std::move(program)), module_(program_.source) {}

std::optional<SimulatorFault> CudaSimulation::run(Arguments& arguments, std::uint64_t seed) const {
  return simulate(arguments, {.seed = seed});
}

std::optional<MemoryTraffic> CudaSimulation::traffic(Arguments& arguments) const {
  MemoryTraffic traffic;
  if (program_.source.find("nvcuda::wmma;") != std::string::npos ||
      simulate(arguments, {.traffic = &traffic}))
    return std::nullopt;
  return traffic;
}

std::optional<SimulatorFault> CudaSimulation::simulate(Arguments& arguments, SimulatorOptions options) const {
  const detail::cuda::LaunchPlan plan = detail::cuda::plan_launches(program_, arguments);
  std::vector<SimulatedArray>& arrays = options.global_memory;
  for (std::size_t i = 0; i < arguments.size(); ++i)
    arrays.push_back({program_.function.params[i].name(), arguments[i].data(), arguments[i].byte_size()});
  std::vector<Tensor> temporaries;
  temporaries.reserve(plan.temporary_bytes.size());
  for (const std::size_t size : plan.temporary_bytes) {
    const std::string& name = program_.temporaries[temporaries.size()]->name;
    void* data = temporaries.emplace_back(Type::UInt8, Shape{static_cast<std::int64_t>(size)}).data();
    // NaNs, so that a read of what was never written shows.
    if (size > 0) std::memset(data, 0xFF, size);
    arrays.push_back({name, data, size});
  }
  std::vector<std::uint64_t> addresses;
  for (const SimulatedArray& array : arrays)
    addresses.push_back(reinterpret_cast<std::uintptr_t>(array.data));

  for (const detail::cuda::PlannedLaunch& launch : plan.launches) {
    // The simulator keeps a fragment's elements as doubles.
    options.local_bytes = static_cast<std::size_t>(4 * launch.kernel->local_bytes);
    if (auto fault = module_.launch(launch.at(addresses), options)) return fault;
    ++options.seed;
  }
  return std::nullopt;
}

}  // namespace tirproof
