#include "harness/sweep/detail/oracles/targets.h"

#include <fmt/format.h>

#include <algorithm>

#include "backends/cuda/cubin.h"
#include "backends/cuda/run.h"
#include "backends/llvm/cpu.h"
#include "backends/runtime/cuda_device.h"
#include "harness/sweep/detail/cases/legality.h"
#include "harness/sweep/detail/oracles/fence.h"
#include "harness/sweep/runner.h"
#include "ir/interp/interpreter.h"

namespace tirproof::detail::sweep {
namespace {

Executable for_interpreter(const Function& function, bool) {
  return [function](Arguments& arguments) -> std::optional<std::string> {
    const std::optional<Fault> fault = interpret(function, arguments);
    return fault ? std::optional(fault->summary) : std::nullopt;
  };
}

Executable for_cpu(const Function& function, bool optimize) {
  if (has_thread_bindings(function.body)) return {};
  const CpuKernel kernel(function,
                         {.threads = optimize ? 3 : 1,
                          .contract = optimize,
                          .optimization = optimize ? Optimization::Full : Optimization::Quick,
                          // The fences stand in for its checks, so that it is the code of a proved kernel.
                          .safety = {.in_bounds = true}});
  return
      [function, kernel, against = Fence::Back](Arguments& arguments) mutable -> std::optional<std::string> {
        const Sizes by_name = sizes_of(function, arguments);
        std::vector<std::int64_t> sizes;
        for (const Var& size : function.sizes) sizes.push_back(evaluate_size(size, by_name));
        const FencedArguments fenced(arguments, against);
        against = against == Fence::Back ? Fence::Front : Fence::Back;
        kernel(fenced.addresses(), sizes);
        const std::optional<std::size_t> overrun = fenced.copy_back(arguments);
        if (!overrun) return std::nullopt;
        return fmt::format("it wrote outside {}", function.params[*overrun].name());
      };
}

/// Empty for what CUDA cannot express, such as a block past its limits. Any other failure is a finding.
std::optional<CudaProgram> cuda_program(const Function& function) {
  try {
    if (has_thread_bindings(function.body)) return lower_to_cuda(function);
  } catch (const InputError&) {
    return std::nullopt;
  } catch (const Unsupported&) {
    return std::nullopt;
  }
  return std::nullopt;
}

Executable for_cuda_simulator(const Function& function, bool) {
  std::optional<CudaProgram> program = cuda_program(function);
  if (!program) return {};
  return [simulation = CudaSimulation(std::move(*program)),
          seed = std::uint64_t{0}](Arguments& arguments) mutable {
    const std::optional<SimulatorFault> fault = simulation.run(arguments, seed++);
    return fault ? std::optional(fault->summary) : std::nullopt;
  };
}

// A process that has opened the driver cannot hand it on to the workers that it forks, so a child looks.
void require_cuda_device() {
  const auto look = []() -> std::string {
    try {
      compile_cubin({.arch = CudaDevice().arch()});
      return {};
    } catch (const InputError& error) {
      return error.cause();
    }
  };
  const std::string missing = run_apart(look, std::chrono::minutes(2)).output;
  if (!missing.empty()) throw InputError(missing);
}

std::shared_ptr<void> hold_cuda_context() { return std::make_shared<CudaDevice>(); }

Executable for_cuda_device(const Function& function, bool) {
  if (!cuda_program(function)) return {};
  return [function](Arguments& arguments) {
    run_on_cuda_device(function, arguments);
    return std::optional<std::string>();
  };
}

// The interpreter has every case first, and then `judge_tvm_build` the proved ones.
Executable for_tvm(const Function&, bool) { return {}; }

}  // namespace

const std::vector<Target>& targets() {
  static const std::vector<Target> all = {{"cpu", 25, for_cpu},
                                          {"interp", 25, for_interpreter},
                                          {"cuda-sim", 100, for_cuda_simulator},
                                          {"cuda", 100, for_cuda_device, /*rounds_like_interpreter=*/false,
                                           require_cuda_device, hold_cuda_context},
                                          {kTvmTarget, 0, for_tvm}};
  return all;
}

const Target& target_named(const std::string& name) {
  const auto found = std::ranges::find(targets(), name, &Target::name);
  if (found == targets().end()) throw InputError(fmt::format("a sweep has no target `{}`", name));
  return *found;
}

}  // namespace tirproof::detail::sweep
