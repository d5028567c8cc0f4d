// Wrapping statements in a new block, for `blockize` and `tensorize`.
#pragma once

#include "schedule/steps/primitive.h"

namespace tirproof::detail::sched {

/// Wraps a loop of `call.function`, and returns the new block.
Stmt blockize_loop(Call& call, const Site& loop, bool preserve_unit_iters);

}  // namespace tirproof::detail::sched
