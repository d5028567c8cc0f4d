// The form of a fused graph, which fusion writes and the Tile back end reads. It is ordinary TensorIR:
//
//   function  := assertion* kernel+             the root allocates what one kernel leaves for the next
//   kernel    := parallel-loop* scope           the grid
//   scope     := block { tile buffers; (tile-op | steps)* }
//   steps     := serial-loop+ scope
//   tile-op   := block "tile_op" { lane-loop* [if mask:] let* store+ }
//
// A tile op computes a whole tile: each lane loop has a constant power of two as its extent. A tile buffer is
// indexed by lane variables alone. A store to one that leaves out some lanes accumulates along them.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ir/core/function.h"

namespace tirproof::detail::graph {

// Function attributes.
inline constexpr std::string_view kGraphAttribute = "tensor_graph";
inline constexpr std::string_view kTileSizeAttribute = "tile_size";
inline constexpr std::string_view kTiledAttribute = "tile_kernel";

/// A block annotation.
inline constexpr std::string_view kTileOpAnnotation = "tile_op";

/// Directly nested loops, outermost first, and what is inside them.
struct LoopNest {
  std::vector<const For*> loops;
  Stmt body;
};

LoopNest loop_nest(const Stmt& stmt);

/// Lets, which may load, and then stores.
struct StraightCode {
  std::vector<Let> lets;
  std::vector<Store> stores;

  /// Empty if the statement is anything else.
  static std::optional<StraightCode> of(Stmt stmt);
  Stmt to_stmt(const SourcePos& pos) const;
};

struct TileOp {
  std::vector<const For*> lanes;
  /// True if every lane runs.
  Expr mask;
  StraightCode code;

  /// Empty for a statement without the annotation. Throws Unsupported if it has the wrong form. The result
  /// points into the statement.
  static std::optional<TileOp> of(const Stmt& stmt);
};

}  // namespace tirproof::detail::graph
