// The IR's scalar operations, on whole tiles.
#pragma once

#include "backends/tile/detail/builder.h"
#include "ir/core/combiner.h"

namespace tirproof::detail::tile {

/// What `expr` computes, in simpler terms, if Tile has no op for its root; else absent. The operands may
/// recur.
Expr expansion_of(const Expr& expr);

/// The root of `expr`, which has no expansion, on operands of one shape. Throws Unsupported.
Tile apply_operation(Builder& builder, const Expr& expr, const Tiles& operands);
Tile apply_cast(Builder& builder, Type from, Type to, const Tile& tile);
Tile apply_combiner(Builder& builder, graph::Combiner combiner, Type type, const Tile& a, const Tile& b);

}  // namespace tirproof::detail::tile
