// Steps that are legal beyond doubt.
//
// If a primitive has a bug, the prover refutes its result and the compiled code differs from Eigen: all three
// oracles agree. What shows the bug is knowing that the step should have kept the program right.
#pragma once

#include <span>

#include "schedule/analysis/tree.h"
#include "schedule/schedule.h"

namespace tirproof::detail::sweep {

/// Whether the last of `history`, done correctly, keeps `before` right if it was right. It goes by the shape
/// of the program, and false means only that it cannot tell.
bool is_surely_legal(std::span<const Instruction> history, const Function& before);

/// Whether some block under the loop binds an axis of this kind to it.
bool feeds(const Stmt& loop, AxisKind kind);
/// Whether it feeds spatial axes only.
bool is_spatial(const Stmt& loop);
bool has_thread_bindings(const Stmt& stmt);

}  // namespace tirproof::detail::sweep
