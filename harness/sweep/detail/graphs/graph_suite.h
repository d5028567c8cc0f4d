// Random tensor graphs: each is read, fused, proved and run, and held against values worked out beside it.
#pragma once

#include <memory>

#include "harness/sweep/detail/runner.h"

namespace tirproof::detail::sweep {

/// In the folder of a saved case.
constexpr const char* kGraphFile = "graph.mlir";

std::unique_ptr<Suite> graph_suite(const CaseOptions& options);

CaseResult replay_graph(const std::filesystem::path& folder, std::chrono::milliseconds timeout);

}  // namespace tirproof::detail::sweep
