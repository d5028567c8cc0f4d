// Whether everything that handles one graph gets it right.
#pragma once

#include "harness/sweep/detail/graphs/graph_builder.h"
#include "harness/sweep/sweep.h"
#include "verify/prove.h"

namespace tirproof::detail::sweep {

/// Runs it on the interpreter, the Tile simulator, the CPU and the options' target. The result's `workload`
/// says whether the graph became one kernel, and its `applied` lists the ops. Throws only DeviceError.
CaseResult check_graph(Prover& prover, const GraphCase& graph, const CaseOptions& options);

}  // namespace tirproof::detail::sweep
