// Blocks for the caches and the threads. A block of weights takes a quarter of the second cache, which leaves
// room for the next block as it arrives, and for the rows that stream past it.
#include "harness/tune/detail/rules/contraction_plan.h"

#include <algorithm>

#include "harness/tune/detail/rules/loops.h"
#include "harness/tune/detail/rules/packing.h"
#include "harness/tune/detail/rules/register_tile.h"
#include "ir/core/indices.h"

namespace tirproof::detail::tune {
namespace {

/// Copying an operand pays if this many tiles read each element.
constexpr std::int64_t kReuseToPack = 3;
/// Weights that are not packed are read along this many of their own rows at a time.
constexpr std::int64_t kStreams = 8;
/// Memory gives its full speed to runs of this length. With this many tiles of rows, that no longer matters.
constexpr std::int64_t kLongRowBytes = 512;
constexpr std::int64_t kManyRowTiles = 32;
/// A thread that is held up then delays little of the work.
constexpr std::int64_t kBlocksPerThread = 4;

/// 1, 2, 3, 4, 6, 8, 12... and `most`.
std::vector<std::int64_t> block_counts(std::int64_t most) {
  std::vector<std::int64_t> counts;
  for (std::int64_t power = 1; power < most; power *= 2) {
    counts.push_back(power);
    if (power > 1 && power / 2 * 3 < most) counts.push_back(power / 2 * 3);
  }
  counts.push_back(most);
  return counts;
}

class BlockPlanner {
public:
  BlockPlanner(Space& space, const Stage& stage)
      : space_(space),
        stage_(stage),
        plan_(plan_register_tile(space, stage)),
        weights_(stage.reads[plan_.weights]),
        depth_(iterations(plan_.depth_loops)),
        row_tiles_(count_row_tiles()),
        column_tiles_(ceil_quotient(extent(plan_.tile.column), plan_.tile.columns)) {}

  ContractionPlan plan() {
    // Most of a contraction's iterations cost a small part of an instruction.
    if (worth_threads(space_, stage_.iterations() / 4)) plan_.threads = space_.machine.threads;
    pack_weights();
    const auto pads = [&](const Expr& factor) { return is_padding(stage_, factor); };
    if (stage_.term.op() == Op::Mul && std::ranges::any_of(stage_.term.args(), pads) && !plan_.tile.partial &&
        !copies_weights())
      plan_.skips_padding = space_.choose_whether("skip_padding", depth_ >= kDepthToSkipPadding);
    // To skip, the back end first reads a whole block, with no other work to hide the wait.
    const Machine& machine = space_.machine;
    plan_.weights_are_far =
        weights_.bytes >
        (machine.one_stream_suffices ? machine.l3 / (plan_.skips_padding ? 8 : 2) : machine.l2);
    block_depth();
    block_columns_and_rows();
    pack_rows();
    return plan_;
  }

private:
  std::int64_t extent(std::optional<Position> loop) const { return loop ? stage_.loops[*loop].extent : 1; }

  std::int64_t iterations(const std::vector<Position>& loops) const {
    std::int64_t product = 1;
    for (const Position loop : loops) product *= extent(loop);
    return product;
  }

  std::int64_t count_row_tiles() const {
    const std::int64_t tiles = ceil_quotient(extent(plan_.tile.row), plan_.tile.rows);
    return ceil_quotient(iterations(plan_.row_loops) / extent(plan_.tile.row) * tiles, plan_.tile.outer_rows);
  }

  /// Whether a tile skips much of the weights from one step to the next.
  bool weights_are_scattered() const {
    return plan_.packings.empty() && !plan_.tile.partial &&
           depth_stride(stage_, weights_) > 2 * plan_.tile.columns;
  }
  bool copies_weights() const { return !plan_.packings.empty() && !plan_.packings[0].ahead; }
  std::int64_t panel_bytes() const {
    return ceil_quotient(depth_, plan_.depth_blocks) * plan_.tile.columns * bytes(weights_.buffer->type);
  }

  void pack_weights() {
    const RegisterTile& tile = plan_.tile;
    if (tile.partial || !varies(weights_, *tile.column) || !can_pack(stage_, weights_)) return;
    const bool needed = weights_.strides[*tile.column] != 1 || (tile.step > 1 && row_tiles_ > 1);
    if (!needed && tile.step == 1 && column_tiles_ == 1 && depth_stride(stage_, weights_) == tile.columns)
      return;
    const bool ahead = weights_.layout_free && std::ranges::all_of(weights_.buffer->shape, [](const Expr& e) {
                         return e.as_int().has_value();
                       });
    const bool pays =
        row_tiles_ >= (weights_.bytes > space_.machine.l3 / 4 ? 3 : 1) * kReuseToPack &&
        depth_ * depth_stride(stage_, weights_) * bytes(weights_.buffer->type) > space_.machine.l1;
    if (ahead && row_tiles_ == 1) choose_panels();
    if (ahead || needed || space_.choose_whether("pack_weights", pays))
      plan_.packings.push_back({plan_.weights, *tile.column, tile.columns / tile.panels, ahead});
  }

  /// Weights that are read once are as fast as they can be streamed.
  void choose_panels() {
    RegisterTile& tile = plan_.tile;
    const std::int64_t vectors = tile.accumulators / tile.rows / tile.outer_rows;
    if (weights_.bytes <= space_.machine.l2 || tile.columns >= extent(tile.column)) return;
    std::vector<std::int64_t> divisors;
    for (std::int64_t count = 1; count <= vectors; ++count)
      if (vectors % count == 0) divisors.push_back(count);
    tile.panels = space_.choose("panels", divisors, space_.machine.one_stream_suffices ? 1 : vectors);
  }

  void block_depth() {
    if (plan_.tile.partial) return;
    // Cutting the depth takes the results out of their registers, so one panel may have more than a block's
    // share.
    const bool next_arrives = copies_weights() || plan_.weights_are_far;
    const std::int64_t room = next_arrives ? space_.machine.l2 / 3 : space_.machine.l2 * 5 / 8;
    std::int64_t guess = row_tiles_ > 1 || copies_weights() ? ceil_quotient(panel_bytes(), room) : 1;
    const bool streams = weights_are_scattered() && weights_.bytes > space_.machine.l2 / 2;
    // A block that is copied from memory needs long rows, and so fewer of them.
    if (copies_weights() && weights_.bytes > space_.machine.l3 / 4 &&
        weights_.strides[*plan_.tile.column] == 1 && row_tiles_ < kManyRowTiles)
      guess = std::max(guess, ceil_quotient(depth_ * kLongRowBytes, space_.machine.l2 / 4));
    if (streams) guess = ceil_quotient(depth_, kStreams * row_tiles_);
    const std::int64_t most = std::max<std::int64_t>(depth_ / (streams ? kStreams / 2 : 64), 1);
    plan_.depth_blocks = space_.choose("depth_blocks", block_counts(most), std::min(guess, most));
  }

  void block_columns_and_rows() {
    const Machine& machine = space_.machine;
    const std::int64_t batches = iterations(plan_.batch_loops);
    const std::int64_t one_each = ceil_quotient(plan_.threads, batches);
    const std::int64_t several_each =
        plan_.threads > 1 ? ceil_quotient(kBlocksPerThread * plan_.threads, batches) : 1;
    // What one batch reads besides the weights, and writes.
    std::int64_t row_bytes = 0;
    for (const Stage::Access& operand : stage_.reads)
      row_bytes += &operand != &weights_ ? operand.bytes / batches : 0;

    const std::int64_t tiles_in_block = std::max<std::int64_t>(machine.l2 / 4 / panel_bytes(), 1);
    std::int64_t columns = ceil_quotient(column_tiles_, tiles_in_block);
    // Threads share the rows if those are many and the weights few, which keeps the rows of the result whole.
    if (columns > 1 || extent(plan_.tile.column) > iterations(plan_.row_loops))
      columns = std::max(columns, weights_are_scattered() ? one_each : several_each);
    plan_.column_blocks =
        space_.choose("column_blocks", block_counts(column_tiles_), std::min(columns, column_tiles_));

    // Rows that are read again stay in the last cache. Otherwise their padding stays in the second.
    const bool goes_over_weights = copies_weights() || plan_.skips_padding;
    const bool read_once = plan_.column_blocks == 1 && !goes_over_weights;
    std::int64_t rows = ceil_quotient(row_bytes, read_once ? machine.l2 / 8 : machine.l3 / 4);
    if (plan_.column_blocks < several_each && (plan_.column_blocks % one_each != 0))
      rows = std::max(rows, goes_over_weights ? one_each : several_each);
    plan_.row_blocks =
        space_.choose("row_blocks", block_counts(row_tiles_), std::clamp<std::int64_t>(rows, 1, row_tiles_));

    if (plan_.row_blocks > 1 && plan_.column_blocks > 1)
      plan_.column_blocks_first = space_.choose_whether("column_blocks_first", false);
    if (row_tiles_ > plan_.row_blocks && column_tiles_ > plan_.column_blocks)
      plan_.column_tiles_first = space_.choose_whether("column_tiles_first", false);
  }

  /// As in a product whose first operand is transposed, where each step would touch a new page.
  void pack_rows() {
    const RegisterTile& tile = plan_.tile;
    if (!tile.row || tile.partial) return;
    for (Position position = 0; position < stage_.reads.size(); ++position) {
      const Stage::Access& operand = stage_.reads[position];
      if (operand.strides[*tile.row] != 1 || varies(operand, *tile.column) ||
          depth_stride(stage_, operand) <= tile.rows || !can_pack(stage_, operand))
        continue;
      if (space_.choose_whether("pack_" + operand.buffer->name,
                                column_tiles_ >= kReuseToPack * plan_.column_blocks))
        plan_.packings.push_back({position, *tile.row, tile.rows, false});
    }
  }

  Space& space_;
  const Stage& stage_;
  ContractionPlan plan_;
  const Stage::Access& weights_;
  std::int64_t depth_;
  std::int64_t row_tiles_;
  std::int64_t column_tiles_;
};

}  // namespace

bool is_padding(const Stage& stage, const Expr& value) {
  if (value.op() != Op::IfThenElse) return false;
  const auto holds_at = [&](bool end) {
    return evaluate_integer(value.arg(0), [&](const Var& var) -> std::optional<std::int64_t> {
      for (const Stage::Loop& loop : stage.loops)
        if (loop.var.same_as(var)) return end ? loop.extent - 1 : 0;
      return {};
    });
  };
  return holds_at(false) != 1 || holds_at(true) != 1;
}

ContractionPlan plan_contraction(Space& space, const Stage& stage) {
  return BlockPlanner(space, stage).plan();
}

}  // namespace tirproof::detail::tune
