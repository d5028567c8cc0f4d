#include "harness/sweep/detail/graphs/graph_judge.h"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <utility>

#include "backends/cuda/run.h"
#include "backends/llvm/cpu.h"
#include "backends/runtime/cuda_device.h"
#include "backends/tile/cubin.h"
#include "backends/tile/run.h"
#include "harness/sweep/detail/oracles/targets.h"
#include "ir/formats/graph.h"
#include "support/error.h"

namespace tirproof::detail::sweep {
namespace {

/// Well within a case's own limit, so that a hard proof is unknown and no hang.
constexpr std::chrono::seconds kProofTime{20};

std::optional<std::string> first_mismatch(const GraphCase& graph, const Arguments& arguments) {
  for (std::size_t r = 0; r < graph.expected.size(); ++r) {
    for (std::int64_t i = 0; i < graph.expected[r].size(); ++i) {
      const Real got = real_at(arguments[graph.inputs.size() + r], i);
      const Real wanted = real_at(graph.expected[r], i);
      const double doubt = graph.doubts[r].get(i);
      const bool both_nan = std::isnan(got) && std::isnan(wanted);
      if (got == wanted || both_nan || std::isinf(doubt) || std::abs(got - wanted) <= doubt) continue;
      return fmt::format("element {} of result{} is {}, and should be within {:.3g} of {}", i, r,
                         static_cast<double>(got), doubt, static_cast<double>(wanted));
    }
  }
  return std::nullopt;
}

class Judge {
public:
  Judge(Prover& prover, const GraphCase& graph, const GraphSweep& options)
      : prover_(prover), graph_(graph), options_(options) {}

  CaseResult judge() {
    try {
      all_stages();
    } catch (const DeviceError&) {
      throw;
    } catch (const Error& error) {
      result_.finding = {property_, error.what()};
    }
    return std::move(result_);
  }

private:
  void all_stages() {
    const Function unfused = read_graphs(graph_.text).function();
    if (!agrees("wrong-reading", target_named("interp").compile(unfused, false))) return;

    property_ = "wrong-fusion";
    const FusedGraph fused = fuse_graph(unfused, graph_.options);
    result_.workload = fused.splits.empty() ? "graph" : "graph-split";
    const Verdict verdict =
        prover_.prove(unfused, fused.function, {.timeout = kProofTime, .lowering = Lowering::Tirproof});
    result_.verdict = to_string(verdict.outcome);
    result_.note = verdict.outcome == Outcome::Proved ? to_string(verdict.equivalence) : verdict.reason;
    if (verdict.counterexample) {
      result_.finding = {property_, "refuted: " + verdict.counterexample->fault.summary};
    } else {
      run_everywhere(fused.function);
    }
  }

  // The simulator checks every access, so it goes before the CPU, which may crash on a kernel that is not
  // proved.
  void run_everywhere(const Function& kernel) {
    result_.ran_on = options_.cuda_simulator ? "tile-sim, cpu and cuda-sim" : "tile-sim and cpu";
    const Executable tile = [&](Arguments& arguments) {
      return simulate_tile(lower_to_tile(kernel), arguments, options_.seed);
    };
    const Executable cpu = [&](Arguments& arguments) {
      CpuKernel(kernel, {.threads = 1, .contract = false, .optimization = Optimization::Quick})(arguments);
      return std::nullopt;
    };
    const Executable cuda = [&](Arguments& arguments) {
      const auto fault = CudaSimulation(lower_to_cuda(kernel)).run(arguments, options_.seed);
      return fault ? std::optional(fault->summary) : std::nullopt;
    };
    if (!agrees("wrong-tile", tile) || !agrees("wrong-cpu", cpu)) return;
    if (options_.cuda_simulator && !agrees("wrong-cuda", cuda)) return;
    if (options_.device) return run_on_device(kernel);
    if (!options_.assemble) return;
    property_ = "rejected-tile";
    for (const char* arch : {"sm_80", "sm_100"}) assemble_tile(lower_to_tile(kernel), arch);
  }

  void run_on_device(const Function& kernel) {
    result_.ran_on = options_.assemble ? "tile-sim, cpu, cuda and tile" : "tile-sim, cpu and cuda";
    const Executable cuda = [&](Arguments& arguments) {
      run_on_cuda_device(kernel, arguments);
      return std::nullopt;
    };
    const Executable tile = [&](Arguments& arguments) {
      TileDeviceRun(lower_to_tile(kernel), arguments).run(arguments);
      return std::nullopt;
    };
    if (agrees("wrong-cuda", cuda) && options_.assemble) agrees("wrong-tile-cubin", tile);
  }

  bool agrees(std::string property, const Executable& run) {
    constexpr int kFiller = 0x55;
    property_ = std::move(property);
    Arguments arguments = graph_.inputs;
    for (const Tensor& expected : graph_.expected) {
      Tensor& result = arguments.emplace_back(expected.type(), expected.shape());
      std::memset(result.data(), kFiller, result.byte_size());
    }
    auto error = run(arguments);
    if (!error) error = first_mismatch(graph_, arguments);
    if (error) result_.finding = {property_, *error};
    return !error;
  }

  Prover& prover_;
  const GraphCase& graph_;
  const GraphSweep& options_;
  CaseResult result_{
      .workload = "graph", .shape = fmt::format("{} ops", graph_.ops.size()), .applied = graph_.ops};
  /// What an error at this point would be a failure of.
  std::string property_ = "wrong-reading";
};

}  // namespace

CaseResult judge_graph(Prover& prover, const GraphCase& graph, const GraphSweep& options) {
  return Judge(prover, graph, options).judge();
}

}  // namespace tirproof::detail::sweep
