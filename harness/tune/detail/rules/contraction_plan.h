// The decisions for a contraction: a reduction whose term reads two or more operands along it, as products
// and convolutions do. All get the loop nest below, and differ in which loops play which part.
//
//   for batch, row block, column block:     parallel; padding is made here
//     for depth block:                      operands are packed here, and the next block is prefetched
//       for row tile, column tile:          the epilogue runs here, if there is one depth block
//         for depth:
//           for row, column:                the register tile: unrolled, and vectorized
#pragma once

#include "harness/tune/detail/space/space.h"

namespace tirproof::detail::tune {

/// Loops are positions in Stage::loops, and operands in Stage::reads.
using Position = std::size_t;

struct RegisterTile {
  std::optional<Position> row;
  std::optional<Position> column;
  /// The reduction loop that the lanes run along, each with a partial result. If absent they run along the
  /// columns.
  std::optional<Position> partial;
  std::int64_t rows = 1;
  /// A tile that holds the whole of the last row loop, as in a small image, may hold this many iterations of
  /// the one before it.
  std::int64_t outer_rows = 1;
  /// In elements.
  std::int64_t columns = 1;
  /// The columns may lie in several panels of the weights, each of which is then a stream of its own.
  std::int64_t panels = 1;
  /// The steps of the last depth loop slide along the rows, and so load the same vectors.
  bool has_window = false;
  /// In vectors.
  std::int64_t accumulators = 1;
  /// The number of partial results.
  std::int64_t partials = 1;
  /// The terms that one instruction adds to a lane. They come from the last reduction loop.
  std::int64_t step = 1;
};

/// An operand in panels: `[tiled // width, the other loops, tiled % width]`, so that a tile reads it in
/// order.
struct Packing {
  Position operand = 0;
  Position tiled = 0;
  std::int64_t width = 1;
  /// The caller lays the parameter out. Otherwise each block is copied.
  bool ahead = false;
};

struct ContractionPlan {
  RegisterTile tile;
  /// The operand that the rows of a tile share.
  Position weights = 0;
  /// Each outermost first. The row loops are those that the weights ignore, and end with the tile's.
  std::vector<Position> batch_loops;
  std::vector<Position> row_loops;
  std::vector<Position> depth_loops;

  /// How many threads the blocks are cut for.
  std::int64_t threads = 1;
  std::int64_t row_blocks = 1;
  std::int64_t column_blocks = 1;
  std::int64_t depth_blocks = 1;
  /// Whether the column blocks are outside the row blocks, and the column tiles outside the row tiles.
  bool column_blocks_first = false;
  bool column_tiles_first = false;
  std::vector<Packing> packings;
  /// The back end is to leave out the terms of an inlined padding.
  bool skips_padding = false;
  /// Whether a block of weights would keep its first reader waiting, unless it is prefetched.
  bool weights_are_far = false;
};

/// Asks `space` for each decision, with a guess from the machine's vectors, registers and caches.
ContractionPlan plan_contraction(Space& space, const Stage& stage);

/// Whether `value` is a choice whose condition may fail at the start or the end of the stage's loops.
bool is_padding(const Stage& stage, const Expr& value);
/// With fewer terms than this, the guards of an inlined padding cost more than the terms that they skip.
constexpr std::int64_t kDepthToSkipPadding = 25;

/// Whether `access` changes along the loop.
inline bool varies(const Stage::Access& access, Position loop) { return access.strides[loop] != 0; }

}  // namespace tirproof::detail::tune
