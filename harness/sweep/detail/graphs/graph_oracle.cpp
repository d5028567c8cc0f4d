// Whether everything that handles one graph gets it right.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backends/runtime/cuda_device.h"
#include "backends/tile/cubin.h"
#include "harness/sweep/detail/cases/references.h"
#include "harness/sweep/detail/graphs/graph_suite.h"
#include "ir/formats/graph.h"

namespace tirproof::detail::sweep {
namespace {

/// Well within a case's own limit, so that a hard proof is unknown and no hang.
constexpr std::chrono::seconds kProofTime{20};

std::optional<std::string> first_mismatch(const GraphCase& graph, const Arguments& arguments) {
  for (std::size_t r = 0; r < graph.expected.size(); ++r) {
    for (std::int64_t i = 0; i < graph.expected[r].size(); ++i) {
      const Real got = real_at(arguments[graph.inputs.size() + r], i);
      const Real wanted = real_at(graph.expected[r], i);
      const double tolerance = graph.tolerances[r].get(i);
      if (std::isinf(tolerance) || is_within(got, wanted, tolerance)) continue;
      return fmt::format("element {} of result{} is {}, and should be within {:.3g} of {}", i, r,
                         static_cast<double>(got), tolerance, static_cast<double>(wanted));
    }
  }
  return std::nullopt;
}

struct Run {
  const Target* target;
  /// The finding if it disagrees.
  std::string property;
};

// The Tile simulator checks every access, so it goes before the CPU, which may crash on a kernel that is not
// proved.
std::vector<Run> runs_for(const CaseOptions& options) {
  std::vector<Run> runs;
  for (const Target* target : {&target_named("tile-sim"), &target_named("cpu"), options.target}) {
    if (std::ranges::count(runs, target, &Run::target) == 0)
      runs.push_back({target, "wrong-" + (target->simulates.empty() ? target->name : target->simulates)});
  }
  if (options.assemble && options.target->open_device != nullptr)
    runs.push_back({&target_named("tile"), "wrong-tile-cubin"});
  return runs;
}

}  // namespace

CaseResult check_graph(Prover& prover, const GraphCase& graph, const CaseOptions& options) {
  CaseResult result{
      .workload = "graph", .shape = fmt::format("{} ops", graph.ops.size()), .applied = graph.ops};
  // What an error at this point would be a failure of.
  std::string property = "wrong-reading";
  const auto agrees = [&](const Target& target, const Function& function) {
    constexpr int kFiller = 0x55;
    Arguments arguments = graph.inputs;
    for (const Tensor& expected : graph.expected) {
      Tensor& output = arguments.emplace_back(expected.type(), expected.shape());
      std::memset(output.data(), kFiller, output.byte_size());
    }
    // Native code keeps its checks, since nothing else guards this process.
    const CompileOptions quick{
        .safety = {.in_bounds = !target.is_native}, .threads = 1, .optimize = false, .seed = options.seed};
    const std::optional<RunFailure> failure = target.compile(function, quick)(arguments);
    const std::optional<std::string> error = failure ? failure->summary : first_mismatch(graph, arguments);
    if (error) result.finding = {property, *error};
    return !error;
  };
  try {
    const Function unfused = read_graphs(graph.text).function();
    if (!agrees(target_named("interp"), unfused)) return result;

    property = "wrong-fusion";
    const FusedGraph fused = fuse_graph(unfused, graph.options);
    result.workload = fused.splits.empty() ? "graph" : "graph-split";
    const Verdict verdict =
        prover.prove(unfused, fused.function, {.timeout = kProofTime, .lowering = Lowering::Tirproof});
    result.verdict = to_string(verdict.outcome);
    result.note = verdict.outcome == Outcome::Proved ? to_string(verdict.equivalence) : verdict.reason;
    if (verdict.counterexample) {
      result.finding = {property, "refuted: " + verdict.counterexample->fault.summary};
      return result;
    }

    const std::vector<Run> runs = runs_for(options);
    for (std::size_t i = 0; i < runs.size(); ++i)
      result.ran_on += (i == 0 ? "" : i + 1 < runs.size() ? ", " : " and ") + runs[i].target->name;
    for (const Run& run : runs) {
      property = run.property;
      if (!agrees(*run.target, fused.function)) return result;
    }
    if (!options.assemble || options.target->open_device != nullptr) return result;
    property = "rejected-tile";
    for (const char* arch : {"sm_80", "sm_100"}) assemble_tile(lower_to_tile(fused.function), arch);
  } catch (const DeviceError&) {
    throw;
  } catch (const Error& error) {
    result.finding = {property, error.what()};
  }
  return result;
}

}  // namespace tirproof::detail::sweep
