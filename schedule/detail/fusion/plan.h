// One kernel before it is written out.
//
// Layouts are propagated backwards from the results: every value is asked for at indices that are expressions
// of the kernel's axes. Whatever the map, the value's tile is then indexed by the axes themselves, so a
// reshape or a concatenation needs no data to cross between tiles. The price is that a value may be computed
// more than once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/core/visit.h"
#include "schedule/detail/fusion/pipeline.h"

namespace tirproof::detail::graph {

/// A loop over tiles.
struct Dimension {
  enum class Role : std::uint8_t {
    Grid,
    /// A dimension of the results that one tile block walks, so that what does not depend on it is done once.
    Serial,
    Reduce,
  };

  std::string name;
  Role role = Role::Grid;
  /// Results of different shapes share dimensions; the loop covers the longest.
  std::vector<Expr> extents;
  std::int64_t tile = 1;
  /// Whether some access to global memory is contiguous along it.
  bool contiguous = false;
};

/// Position `tile index * tile size + lane` along a dimension; it counts only below `extent`.
struct KernelAxis {
  Var var;
  Expr extent;
  std::size_t dimension;
};

using AxisList = std::vector<std::size_t>;

/// A stage's values at some indices, kept as a tile. All else is inlined.
struct TileValue {
  const Stage* stage = nullptr;
  /// The axes that it depends on, in the order of its elements.
  AxisList axes;
  AxisList reduce_axes;
  /// Where the indices are in range, for a value that is wanted only in a part of a concatenation.
  Expr guard;
  /// What stands for each output in expressions, its own included.
  std::vector<Var> symbols;
  std::vector<Let> lets;
  /// For each output; a reduction's is its next value.
  std::vector<Expr> values;
  /// The reduce axis whose lanes each keep a partial result, if any.
  std::optional<std::size_t> partial_axis;
};

struct ResultTile {
  Buffer buffer;
  std::vector<Expr> indices;
  AxisList axes;
  Expr value;
  SourcePos pos;
};

struct Plan {
  const Pipeline* pipeline = nullptr;
  Type index_type = Type::Int32;
  /// Those of the results come first, and those of a reduction after all that it depends on.
  std::vector<Dimension> dimensions;
  std::size_t result_rank = 0;
  /// The shape of the result that gave the dimensions.
  std::vector<Expr> leading_shape;
  std::vector<KernelAxis> axes;
  ExprMap<std::size_t> axis_of;
  /// Each comes after those that it uses.
  std::vector<TileValue> values;
  std::vector<ResultTile> results;
  /// The stages that it computes.
  std::vector<const Stage*> stages;

  const Dimension& dimension_of(std::size_t axis) const { return dimensions[axes[axis].dimension]; }
  bool depends_on(const AxisList& list, std::size_t dimension) const;
  /// The innermost loop that the axes need, if it is not the grid's.
  std::optional<std::size_t> innermost_loop(const AxisList& list) const;
  Expr tile_count(std::size_t dimension) const;
};

/// Thrown where a stage must have a kernel of its own.
struct Unfusable {
  std::size_t stage;
  /// Continues a sentence that starts with the stage's name.
  std::string reason;
};

/// Plans the kernel that writes `outputs`, with tiles of one element. Stages that are `in_memory` are loaded.
Plan propagate_layouts(const Pipeline& pipeline, const std::vector<Buffer>& outputs,
                       const std::function<bool(std::size_t stage)>& in_memory);

/// In the form of ir/gpu/tile_kernel.h.
Stmt write_kernel(const Plan& plan);

}  // namespace tirproof::detail::graph
