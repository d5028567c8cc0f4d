// Whether everything that handles one graph gets it right.
#pragma once

#include "harness/sweep/detail/graphs/graph_draft.h"
#include "harness/sweep/graph_campaign.h"
#include "verify/prove.h"

namespace tirproof::detail::sweep {

/// Its `workload` says whether the graph became one kernel, and its `applied` lists the ops.
CaseResult judge_graph(Prover& prover, const GraphCase& graph, const GraphSweep& options);

}  // namespace tirproof::detail::sweep
