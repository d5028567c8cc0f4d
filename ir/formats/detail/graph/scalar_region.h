// The body of reduce_ud: scalar ops of MLIR's `arith` dialect.
#pragma once

#include <vector>

#include "ir/core/stmt.h"
#include "ir/formats/detail/graph/syntax.h"

namespace tirproof::detail::graph {

/// A constant that may be written with either sign's range: 255 and -1 are the same byte.
Expr signless_constant(const Literal& literal, Type type);

/// One step of the reduction: it stores what the region yields to the cells that `accumulators` load.
Stmt region_update(const Operation& op, const std::vector<Expr>& accumulators,
                   const std::vector<Expr>& elements);

}  // namespace tirproof::detail::graph
