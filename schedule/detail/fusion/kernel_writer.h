// A plan as TensorIR, in the form of ir/gpu/tile_kernel.h.
#pragma once

#include "schedule/detail/fusion/plan.h"

namespace tirproof::detail::graph {

Stmt write_kernel(const Plan& plan);

}  // namespace tirproof::detail::graph
