#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>
#include <nlohmann/json.hpp>

#include "backends/cuda/run.h"
#include "backends/llvm/cpu.h"
#include "backends/tile/run.h"
#include "harness/check/functions.h"
#include "harness/check/json.h"
#include "harness/check/safety.h"
#include "harness/check/text.h"
#include "harness/cli/arguments.h"
#include "harness/cli/kernel.h"
#include "harness/cli/safety.h"
#include "ir/core/signature.h"
#include "ir/formats/npy.h"
#include "ir/formats/npy_folder.h"
#include "ir/interp/interpreter.h"

namespace tirproof::detail::cli {
namespace {

/// What stopped a run.
struct Failure {
  std::string kind;
  /// Whole lines.
  std::string text;
};

Failure failure_of(const Fault& fault) {
  return {to_string(fault.kind), fault.summary + "\n" + check::counterexample_details({.fault = fault})};
}

class Run : public Command {
public:
  Usage usage() override {
    return {"Run a program on .npy files or on noise",
            "tirproof run mm_relu.py --schedule schedule.py --inputs in --outputs out",
            joined({kernel_.arguments(),
                    {{"--target",
                      &target_,
                      "Where to run; cpu by default",
                      false,
                      {"cpu", "interp", "cuda", "cuda-sim", "tile", "tile-sim"}},
                     {"--inputs", &inputs_,
                      "A folder with NAME.npy for each parameter; a missing one gets noise"},
                     {"--outputs", &outputs_, "Save each parameter that is written to this folder"},
                     size_flag(sizes_),
                     {"--seed", &seed_, "Of the noise, and of a simulator's order of threads"},
                     library_flag(libraries_),
                     jobs_flag(jobs_),
                     json_flag(json_)}})};
  }

  Exit run() override {
    const Kernel kernel = kernel_.load(target_ == "interp"           ? Fusing::None
                                       : target_.starts_with("tile") ? Fusing::All
                                                                     : Fusing::Graphs);
    LoadedArguments loaded = load(kernel);
    Arguments& arguments = loaded.values;
    Outputs outputs = kernel_.outputs();
    for (const auto& file : loaded.inputs) outputs.add_input(file);
    for (const std::string& library : libraries_) outputs.add_input(library);
    for (const std::string& name : loaded.unused)
      fmt::print(stderr, "warning: {} is not used: it is named for no parameter\n",
                 (std::filesystem::path(inputs_) / name).string());
    if (!loaded.noise.empty())
      fmt::print(stderr, "note: noise stands in for {}\n", fmt::join(loaded.noise, ", "));
    const auto start = std::chrono::steady_clock::now();
    const std::optional<Failure> failure = execute(kernel, arguments);
    Json json = {{"format", 1},
                 {"target", target_},
                 {"seconds", seconds_since(start)},
                 {"noise", loaded.noise},
                 {"unused", loaded.unused}};
    if (failure) {
      json["fault"] = failure->kind;
      json["summary"] = failure->text;
      if (!json_) fmt::print("{} fault: {}", failure->kind, failure->text);
    } else {
      json["outputs"] = save(kernel.function, arguments, outputs);
    }
    if (json_) fmt::print("{}\n", json_line(json));
    return failure ? Exit::Failed : Exit::Passed;
  }

private:
  std::optional<Failure> execute(const Kernel& kernel, Arguments& arguments) const {
    try {
      require_preconditions(kernel, arguments);
      if (target_ == "interp") {
        const auto fault = interpret(
            describe_external_calls(kernel.function, kernel.options.intrinsics).function, arguments);
        return fault ? std::optional(failure_of(*fault)) : std::nullopt;
      }
      const SafetyResult found = examine(kernel, integers_of(kernel.function, arguments));
      std::optional<Fault> fault = found.fault ? std::optional(found.fault->fault) : std::nullopt;
      // The search chose its own data, and these may be harmless.
      if (fault && check::is_steered_by_data(kernel.function))
        fault = interpreted_fault(kernel, arguments, fault);
      if (fault) return failure_of(*fault);
      return run_compiled(kernel, {.in_bounds = found.safety.in_bounds}, arguments);
    } catch (const KernelFault& stop) {
      const std::string text = stop.cause() + "\n";
      if (stop.kind() == KernelFault::Kind::Assumption) return Failure{"assumption", text};
      // The interpreter can name the element. The kernel may have changed the arguments.
      const auto fault = interpreted_fault(kernel, load(kernel).values, std::nullopt);
      return fault && fault->kind == FaultKind::Bounds ? failure_of(*fault) : Failure{"bounds", text};
    }
  }

  std::optional<Failure> run_compiled(const Kernel& kernel, const Safety& safety,
                                      Arguments& arguments) const {
    const Function& function = kernel.function;
    const auto seed = static_cast<std::uint64_t>(seed_);
    if (target_ == "cuda-sim") {
      const auto fault = CudaSimulation(lower_to_cuda(function, "sm_90", safety)).run(arguments, seed);
      return fault ? std::optional(Failure{to_string(fault->kind), fault->summary + "\n"}) : std::nullopt;
    }
    if (target_ == "cuda") {
      run_on_cuda_device(function, arguments, safety);
      return std::nullopt;
    }
    const CpuOptions cpu{.threads = job_count(jobs_), .libraries = libraries_, .safety = safety};
    if (target_.starts_with("tile")) {
      const TileProgram program = lower_to_tile(function);
      // Tile code cannot stop at an index, so the CPU goes first.
      if (Arguments copy; !safety.in_bounds && !kernel.unchecked) CpuKernel(function, cpu)(copy = arguments);
      if (target_ == "tile") {
        TileDeviceRun(program, arguments).run(arguments);
        return std::nullopt;
      }
      const auto fault = simulate_tile(program, arguments, seed);
      return fault ? std::optional(Failure{"tile", *fault + "\n"}) : std::nullopt;
    }
    const CpuKernel compiled(function, cpu);
    const CrashGuard guard;
    compiled(arguments);
    return std::nullopt;
  }

  LoadedArguments load(const Kernel& kernel) const {
    return load_arguments(kernel.function, inputs_, parse_sizes(sizes_), static_cast<std::uint64_t>(seed_),
                          preconditions_of(kernel.function, kernel.options.assumptions));
  }

  std::vector<std::string> save(const Function& function, const Arguments& arguments,
                                Outputs& outputs) const {
    const std::vector<bool> written = written_params(function);
    std::vector<std::string> names;
    std::string lines;
    for (std::size_t i = 0; i < written.size(); ++i) {
      if (!written[i]) continue;
      const Param& param = function.params[i];
      names.push_back(param.name());
      if (!outputs_.empty()) outputs.add_side(npy_path(outputs_, param), encode_npy(arguments[i]));
      lines += fmt::format(
          "{}: {}[{}] {}\n", param.name(), to_string(param.type()), fmt::join(arguments[i].shape(), ", "),
          outputs_.empty() ? preview(arguments[i]) : "in " + npy_path(outputs_, param).string());
    }
    outputs.write();
    if (!json_) fmt::print("{}", lines);
    return names;
  }

  static std::string preview(const Tensor& tensor) {
    constexpr std::int64_t kShown = 8;
    std::vector<double> first;
    for (std::int64_t i = 0; i < std::min(tensor.size(), kShown); ++i) first.push_back(tensor.get(i));
    return fmt::format("= {:g}{}", fmt::join(first, ", "), tensor.size() > kShown ? ", ..." : "");
  }

  KernelFlags kernel_;
  std::string target_ = "cpu";
  std::string inputs_;
  std::string outputs_;
  std::vector<std::string> sizes_;
  std::int64_t seed_ = 0;
  std::vector<std::string> libraries_;
  std::int64_t jobs_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<Run>(); }

}  // namespace tirproof::detail::cli
