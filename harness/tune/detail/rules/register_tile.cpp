// The lanes may run along any loop. For each, a model finds the best tile and its cost, in units of one
// multiply-add of vectors; the guess is the cheapest. A step of the tile takes as long as the slowest of its
// multiply-adds, its loads, the latency of one accumulator, and the stream of weights from the second cache.
#include "harness/tune/detail/rules/register_tile.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "harness/tune/detail/rules/packing.h"
#include "ir/core/dot_product.h"
#include "ir/core/visit.h"
#include "support/error.h"

namespace tirproof::detail::tune {
namespace {

/// Two units with a latency of four cycles, and some slack.
constexpr double kAccumulatorsInFlight = 10;
constexpr double kStreamedVectorCost = 4;
/// A load takes no multiply-add's place, but it takes a slot of the decoder.
constexpr double kLoadOverhead = 0.1;
constexpr double kLoopOverhead = 0.3;
/// A tile that does not divide its loop needs a second copy of the code, and unequal blocks.
constexpr double kRaggedRows = 1.015;
constexpr double kRaggedColumns = 1.02;
/// A tile that takes nearly all registers leaves none to load the next step into.
constexpr double kCrowded = 1.02;
/// For each element: to move it alone, in a square that is transposed, and in a vector.
constexpr double kScalarCost = 2;
constexpr double kTransposeCost = 0.7;
constexpr double kCopyCost = 0.25;
constexpr std::int64_t kEnoughAccumulators = 12;
constexpr std::int64_t kMostRows = 16;
constexpr std::int64_t kMostVectors = 8;
constexpr std::size_t kMostStreams = 4;
/// Addresses a page apart share a set of the first cache, which has eight ways or more. One is for the
/// weights.
constexpr std::int64_t kPageBytes = 4096;
constexpr std::int64_t kRowsInSet = 7;

/// The reduction loop whose terms a dot product takes together: the last, unless that is short, as a filter's
/// window is.
Position word_loop(const Stage& stage) {
  static constexpr std::int64_t kLongEnough = 16;
  const auto length = [](const Stage::Loop& loop) {
    return loop.reduces ? std::min(loop.extent, kLongEnough) : 0;
  };
  return static_cast<Position>(stage.loops.rend() - std::ranges::max_element(stage.loops.rbegin(),
                                                                             stage.loops.rend(), {},
                                                                             length)) -
         1;
}

/// The terms that one instruction adds to a lane, with the lanes along `vector`. A dot product pays if the
/// lanes share a word, or if none need be put together.
std::int64_t reduction_step(const Stage& stage, const Machine& machine, Position vector) {
  if (stage.combiner != Op::Add) return 1;
  const std::vector<Expr> factors = dot_product_factors(stage.term);
  if (factors.empty() || (is_float(stage.term.type()) && !machine.bfloat16_dot)) return 1;
  const std::int64_t step = bits(stage.term.type()) / bits(factors[0].type());
  const Position words = word_loop(stage);
  const auto is_shared = [&](const Stage::Access& operand) { return !varies(operand, vector); };
  const auto is_in_words = [&](const Stage::Access& operand) { return operand.strides[words] == 1; };
  const bool pays = stage.loops[vector].reduces
                        ? vector == words && std::ranges::all_of(stage.reads, is_in_words)
                        : std::ranges::any_of(stage.reads, is_shared);
  return pays && stage.loops[words].extent >= step ? step : 1;
}

/// For a grouped convolution, whose input follows `loop // n`: n. Otherwise 1.
std::int64_t group_size(const Stage::Access& access, const Var& loop) {
  std::int64_t size = 1;
  for (const Expr& index : access.indices) {
    visit(index, [&](const Expr& node) {
      if (node.op() == Op::FloorDiv && node.arg(0).same_as(loop)) size = node.arg(1).as_int().value_or(1);
    });
  }
  return std::max<std::int64_t>(size, 1);
}

std::vector<std::int64_t> up_to(std::int64_t most) {
  std::vector<std::int64_t> counts(std::max<std::int64_t>(most, 1));
  std::iota(counts.begin(), counts.end(), 1);
  return counts;
}

class TileModel {
public:
  /// The lanes run along `vector`.
  TileModel(const Stage& stage, const Machine& machine, Position vector)
      : stage_(stage), machine_(machine), vector_(vector), lanes_(machine.lanes(computed_type(stage))) {
    RegisterTile& tile = plan_.tile;
    if (stage.loops[vector].reduces) {
      tile.partial = vector;
      tile.column = column_of_largest_operand();
    } else {
      tile.column = vector;
      // Narrower vectors within one group are quicker than shuffling the inputs of several.
      for (const Stage::Access& operand : stage.reads) {
        const std::int64_t group = group_size(operand, stage.loops[vector].var);
        if (group >= lanes_ / 4 && group > 1 && lanes_ % group == 0) lanes_ = group;
      }
    }
    tile.step = reduction_step(stage, machine, vector);
    plan_.weights = most_reused_operand();
    for (Position loop = 0; loop < stage.loops.size(); ++loop) {
      if (loop == tile.column) continue;
      const bool is_row = !varies(stage.reads[plan_.weights], loop) && stage.loops[loop].extent > 1;
      (stage.loops[loop].reduces ? plan_.depth_loops
       : is_row                  ? plan_.row_loops
                                 : plan_.batch_loops)
          .push_back(loop);
    }
    if (tile.step > 1)
      std::ranges::stable_partition(plan_.depth_loops,
                                    [words = word_loop(stage)](Position loop) { return loop != words; });
    if (!plan_.row_loops.empty()) tile.row = plan_.row_loops.back();
  }

  std::vector<std::int64_t> vector_counts() const {
    const bool narrow = lanes_ < machine_.lanes(computed_type(stage_));
    return up_to(std::min(narrow ? 1 : kMostVectors, ceil_quotient(extent(plan_.tile.column), unit())));
  }

  std::vector<std::int64_t> row_counts(std::int64_t vectors) const {
    return up_to(std::min(most_rows(vectors), extent(plan_.tile.row)));
  }

  std::vector<std::int64_t> outer_row_counts(std::int64_t rows, std::int64_t vectors) const {
    const std::vector<Position>& loops = plan_.row_loops;
    if (loops.size() < 2 || rows < extent(loops.back()) || stage_.loops[loops.back()].symbolic) return {1};
    return up_to(std::min(most_rows(vectors) / rows, extent(loops[loops.size() - 2])));
  }

  std::int64_t best_rows(std::int64_t vectors) const {
    return std::ranges::min(row_counts(vectors), {}, [&](std::int64_t rows) { return cost(rows, vectors); });
  }

  std::int64_t best_vectors() const {
    // The rows of a window share its loads, and the columns share nothing.
    if (window() > 1) return 1;
    std::vector<std::int64_t> counts = vector_counts();
    // Then each column is a stream of its own from memory, and such a prefetcher follows a few best.
    if (plan_.tile.partial && !plan_.tile.row && machine_.one_stream_suffices)
      counts.resize(std::min(counts.size(), kMostStreams));
    return std::ranges::min(counts, {}, [&](std::int64_t count) { return cost(best_rows(count), count); });
  }

  double least_cost() const { return cost(best_rows(best_vectors()), best_vectors()); }

  ContractionPlan plan(std::int64_t outer_rows, std::int64_t rows, std::int64_t vectors) const {
    ContractionPlan result = plan_;
    RegisterTile& tile = result.tile;
    tile.rows = rows;
    tile.has_window = window() > 1;
    tile.outer_rows = outer_rows;
    tile.accumulators = outer_rows * rows * vectors;
    tile.columns = vectors * unit();
    if (tile.column && !stage_.loops[*tile.column].symbolic)
      tile.columns = std::min(tile.columns, extent(tile.column));
    // With no tile to speak of, more partial results hide the latency.
    if (tile.partial)
      tile.partials =
          std::min(lanes_ * std::max<std::int64_t>(4 / tile.accumulators, 1), extent(vector_) / tile.step);
    return result;
  }

private:
  /// Narrow floats are computed as float32.
  static Type computed_type(const Stage& stage) {
    const Type type = stage.write.buffer->type;
    return is_float(type) && bits(type) < 32 ? Type::Float32 : type;
  }

  std::int64_t extent(std::optional<Position> loop) const { return loop ? stage_.loops[*loop].extent : 1; }
  /// The columns that one accumulator holds.
  std::int64_t unit() const { return plan_.tile.partial ? 1 : lanes_; }

  /// Beside the accumulators there is room for a row of weights, for one value of another operand, and for
  /// any window.
  std::int64_t most_rows(std::int64_t vectors) const {
    // Bytes that no instruction takes are widened, to two vectors each.
    const int copies = plan_.tile.step == 4 && !machine_.byte_dot ? 2 : 1;
    return std::min(kMostRows,
                    (machine_.vector_registers - 2 * copies + 1) / vectors / (window() > 1 ? 3 : 1) - copies);
  }

  /// Where every operand is loaded in vectors, as in a depthwise convolution, a window that slides along the
  /// rows stays in registers. This is the number of its steps, or 1.
  std::int64_t window() const {
    const Position last = plan_.depth_loops.back();
    const auto in_vectors = [&](const Stage::Access& operand) { return operand.strides[vector_] == 1; };
    const auto slides = [&](const Stage::Access& operand) {
      return plan_.tile.row && varies(operand, last) &&
             std::ranges::any_of(operand.indices, [&](const Expr& index) {
               return uses(index, stage_.loops[last].var) && uses(index, stage_.loops[*plan_.tile.row].var);
             });
    };
    return std::ranges::all_of(stage_.reads, in_vectors) && std::ranges::any_of(stage_.reads, slides)
               ? extent(last)
               : 1;
  }

  std::optional<Position> column_of_largest_operand() const {
    const Stage::Access& largest = *std::ranges::max_element(stage_.reads, {}, &Stage::Access::bytes);
    std::optional<Position> column;
    for (Position loop = 0; loop < stage_.loops.size(); ++loop)
      if (!stage_.loops[loop].reduces && extent(loop) > 1 && varies(largest, loop)) column = loop;
    return column;
  }

  /// Of those that vary along the columns and the depth, the one that the most results share; then the
  /// largest.
  Position most_reused_operand() const {
    const auto rank = [&](const Stage::Access& operand) {
      std::int64_t reuse = 1;
      bool along_depth = false;
      for (Position loop = 0; loop < stage_.loops.size(); ++loop) {
        along_depth |= stage_.loops[loop].reduces && varies(operand, loop);
        if (!stage_.loops[loop].reduces && !varies(operand, loop)) reuse *= extent(loop);
      }
      const auto column = plan_.tile.column;
      return std::tuple(along_depth, column && varies(operand, *column), reuse, operand.bytes);
    };
    return static_cast<Position>(std::ranges::max_element(stage_.reads, {}, rank) - stage_.reads.begin());
  }

  bool is_packed(Position operand) const {
    const Stage::Access& access = stage_.reads[operand];
    return operand == plan_.weights && !plan_.tile.partial && varies(access, vector_) &&
           can_pack(stage_, access);
  }

  /// Lanes that are near each other are loaded together and shuffled.
  double load_cost(Position operand) const {
    const Stage::Access& access = stage_.reads[operand];
    if (is_packed(operand)) return 1;
    const std::int64_t group = group_size(access, stage_.loops[vector_].var);
    if (group > 1) return group % lanes_ == 0 ? 1 : 4;
    const std::int64_t stride = std::abs(access.strides[vector_].value_or(lanes_));
    return stride <= 1 ? 1 : kScalarCost * static_cast<double>(stride <= 4 ? stride : lanes_);
  }

  double step_cost(std::int64_t rows, std::int64_t vectors) const {
    const RegisterTile& tile = plan_.tile;
    double loads = 0;
    for (Position operand = 0; operand < stage_.reads.size(); ++operand) {
      const Stage::Access& access = stage_.reads[operand];
      const std::int64_t down = tile.row && varies(access, *tile.row) ? rows : 1;
      const std::int64_t across =
          tile.column && varies(access, *tile.column)
              ? std::min(vectors,
                         ceil_quotient(vectors * unit(), group_size(access, stage_.loops[*tile.column].var)))
              : 1;
      const std::int64_t pitch =
          down > 1 ? access.strides[*tile.row].value_or(1) * bytes(access.buffer->type) : 1;
      const bool conflicts = down > kRowsInSet * (kPageBytes / std::gcd(pitch, kPageBytes));
      const std::int64_t fresh = ceil_quotient(down + window() - 1, window());
      loads +=
          static_cast<double>(fresh * across) * load_cost(operand) * (conflicts ? kStreamedVectorCost : 1);
    }
    const double stream = kStreamedVectorCost * static_cast<double>(vectors + (tile.partial ? rows - 1 : 0));
    return std::max({static_cast<double>(rows * vectors), loads, kAccumulatorsInFlight, stream}) +
           kLoadOverhead * (loads + static_cast<double>(vectors) / 2) + kLoopOverhead;
  }

  /// Packing the operands, and adding up or transposing the results.
  double cost_outside_tiles() const {
    const auto elements = [](const Stage::Access& access) {
      return static_cast<double>(access.bytes) / bytes(access.buffer->type);
    };
    double cost = elements(stage_.write) * (plan_.tile.partial                   ? static_cast<double>(lanes_)
                                            : stage_.write.strides[vector_] != 1 ? 2 * kTransposeCost
                                                                                 : 0);
    for (Position operand = 0; operand < stage_.reads.size(); ++operand) {
      const Stage::Access& access = stage_.reads[operand];
      if (is_packed(operand)) {
        cost += elements(access) / static_cast<double>(plan_.tile.step) *
                (access.layout_free             ? 0
                 : access.strides[vector_] == 1 ? kCopyCost
                                                : kTransposeCost);
      } else if (!varies(access, vector_) && depth_stride(stage_, access) > lanes_) {
        cost += elements(access) * kTransposeCost;
      }
    }
    return cost;
  }

  double cost(std::int64_t rows, std::int64_t vectors) const {
    const std::int64_t height = extent(plan_.tile.row);
    const std::int64_t width = ceil_quotient(extent(plan_.tile.column), unit());
    double step = 0;
    for (const auto& [down, high] : {std::pair(height / rows, rows), {1, height % rows}}) {
      for (const auto& [across, wide] : {std::pair(width / vectors, vectors), {1, width % vectors}})
        if (high > 0 && wide > 0) step += static_cast<double>(down * across) * step_cost(high, wide);
    }
    step *= (height % rows != 0 ? kRaggedRows : 1) * (width % vectors != 0 ? kRaggedColumns : 1);
    step *= 4 * rows * vectors > 3 * machine_.vector_registers ? kCrowded : 1;
    double steps = plan_.tile.partial ? static_cast<double>(ceil_quotient(extent(vector_), lanes_)) : 1;
    for (Position loop = 0; loop < stage_.loops.size(); ++loop) {
      if (loop != plan_.tile.row && loop != plan_.tile.column && loop != vector_)
        steps *= static_cast<double>(extent(loop));
    }
    return step * steps / static_cast<double>(plan_.tile.step) + cost_outside_tiles();
  }

  const Stage& stage_;
  const Machine& machine_;
  Position vector_;
  std::int64_t lanes_;
  ContractionPlan plan_;
};

}  // namespace

std::int64_t depth_stride(const Stage& stage, const Stage::Access& operand) {
  std::int64_t stride = 0;
  for (Position loop = 0; loop < stage.loops.size(); ++loop) {
    if (stage.loops[loop].reduces && stage.loops[loop].extent > 1 && varies(operand, loop))
      stride = std::abs(operand.strides[loop].value_or(0));
  }
  return stride;
}

ContractionPlan plan_register_tile(Space& space, const Stage& stage) {
  Machine machine = space.machine;
  // That instruction rounds in its own way.
  machine.bfloat16_dot &= !space.exact;
  const auto model_of = [&](std::int64_t loop) {
    return TileModel(stage, machine, static_cast<Position>(loop));
  };
  const bool keeps_order = space.exact && is_float(stage.write.buffer->type);
  std::vector<double> costs;
  for (std::int64_t loop = 0; loop < std::ssize(stage.loops); ++loop)
    costs.push_back(keeps_order && stage.loops[loop].reduces ? HUGE_VAL : model_of(loop).least_cost());
  const auto cheapest = std::ranges::min_element(costs);
  if (*cheapest == HUGE_VAL) throw Unsupported("vectors would change the order of the sum");
  // The model is rough, but not by this factor.
  constexpr double kWorthTrying = 2.5;
  std::vector<std::int64_t> loops;
  for (std::int64_t loop = 0; loop < std::ssize(costs); ++loop)
    if (costs[loop] <= kWorthTrying * *cheapest) loops.push_back(loop);

  const TileModel model = model_of(space.choose("vector_loop", loops, cheapest - costs.begin()));
  const std::int64_t vectors = space.choose("vectors", model.vector_counts(), model.best_vectors());
  const std::int64_t rows = space.choose("rows", model.row_counts(vectors), model.best_rows(vectors));
  const std::vector<std::int64_t> outer = model.outer_row_counts(rows, vectors);
  const std::int64_t enough = std::min(ceil_quotient(kEnoughAccumulators, rows * vectors), outer.back());
  return model.plan(space.choose("outer_rows", outer, enough), rows, vectors);
}

}  // namespace tirproof::detail::tune
