// One attempt at a verdict on a pair of functions: which engines run, and in what order.
#pragma once

#include "verify/detail/logic/solver.h"
#include "verify/prove.h"

namespace tirproof::detail::proof {

/// Tests turn one off, so that the other has to stand alone.
struct Engines {
  bool equations = true;
  bool execution = true;
  bool counterexamples = true;
};

Verdict attempt(SolverContext& solver, const Function& before, const Function& after,
                const ProveOptions& options, Engines engines = {});

}  // namespace tirproof::detail::proof
