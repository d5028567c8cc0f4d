// Random tensor graphs: each is read, fused, proved and run, and held against values worked out beside it.
#pragma once

#include <memory>

#include "harness/sweep/detail/graphs/graph_builder.h"
#include "harness/sweep/detail/runner.h"

namespace tirproof::detail::sweep {

/// In the folder of a saved case.
constexpr const char* kGraphFile = "graph.mlir";

/// Runs it on the interpreter, the Tile simulator, the CPU and the options' target. The result's `workload`
/// says whether the graph became one kernel, and its `applied` lists the ops. Throws only DeviceError.
CaseResult check_graph(Prover& prover, const GraphCase& graph, const CaseOptions& options);

std::unique_ptr<Suite> graph_suite(const CaseOptions& options);

CaseResult replay_graph(const std::filesystem::path& folder, std::chrono::milliseconds timeout);

}  // namespace tirproof::detail::sweep
