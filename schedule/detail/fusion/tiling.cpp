// Tiles start at one element, unless the user gives their sizes, and are doubled one dimension at a time
// while the estimated lanes and bytes stay within their targets. Any choice gives a right kernel.
#include "schedule/detail/fusion/tiling.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <string>
#include <string_view>

#include "schedule/detail/fusion/cost.h"
#include "support/error.h"

namespace tirproof::detail::graph {
namespace {

// Symbolic sizes are taken to be large when tiles are chosen, and small when a kernel would be refused.
constexpr std::int64_t kLargeSize = 4096;
constexpr std::int64_t kSmallSize = 64;

// What the heuristic aims at. The bytes fit both a first-level cache and a GPU's static shared memory.
constexpr double kTargetLanes = 2048;
constexpr double kFewLanes = 256;
constexpr double kTargetBytes = 40 << 10;
constexpr double kTargetGrid = 128;
constexpr std::int64_t kMatrixTile = 64;
// The largest tiles of a kernel that reduces.
constexpr std::int64_t kResultTile = 128;
constexpr std::int64_t kReduceTile = 64;
constexpr std::int64_t kLongReduceTile = 256;

constexpr std::int64_t kMaxTile = 1 << 20;
// A kernel is refused if it does this many times the work of the separate ops, unless that is still little.
constexpr double kMaxRepetition = 16;
constexpr double kLittleWork = 1 << 27;

void check_size(std::int64_t size, std::string_view source, const SourcePos& pos = {}) {
  if (size < 1 || !std::has_single_bit(static_cast<std::uint64_t>(size))) {
    throw InputError(
        fmt::format("{} must be a positive power of two, such as 16 or 128, not {}", source, size), pos);
  }
  if (size > kMaxTile)
    throw InputError(fmt::format("{} {} is past the limit of {}", source, size, kMaxTile), pos);
}

AxisList joined(AxisList first, const AxisList& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class Tiler {
public:
  Tiler(Plan& plan, const Request& request)
      : plan_(plan), request_(request), cost_(plan, kLargeSize), limits_(plan.dimensions.size(), kMaxTile) {}

  void run() {
    for (const std::int64_t size : request_.options.tile_sizes) check_size(size, "--tile-size");
    if (const auto size = request_.options.reduction_tile_size) check_size(*size, "--reduction-tile-size");
    set_limits();
    if (!request_.options.tile_sizes.empty()) {
      if (!take_sizes(request_.options.tile_sizes)) fail_on_count();
    } else if (!request_.attribute.empty()) {
      for (const std::int64_t size : request_.attribute) check_size(size, "tile_size", request_.pos);
      if (!take_sizes(request_.attribute)) take_merged_sizes(request_.attribute);
    }
    for (TileValue& value : plan_.values) prepare_reduction(value);
    grow_tiles();
    for (TileValue& value : plan_.values) {
      if (value.partial_axis && !wants_partial_results(value)) value.partial_axis.reset();
    }
    check_tiles();
    choose_serial_dimensions();
    check_repetition();
  }

private:
  std::int64_t covering_tile(std::size_t dimension) const {
    const double extent = std::min(cost_.extent(dimension), static_cast<double>(kMaxTile));
    return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(std::max(extent, 1.0))));
  }

  void fix(std::size_t dimension, std::int64_t size) {
    plan_.dimensions[dimension].tile = limits_[dimension] = size;
  }
  void limit(std::size_t dimension, std::int64_t size) {
    limits_[dimension] = std::min(limits_[dimension], size);
  }

  // Whether a reduction's result is broadcast along this dimension of the results, as in softmax.
  bool is_reduced(std::size_t dimension) const {
    return std::ranges::any_of(plan_.values, [&](const TileValue& value) {
      return !value.reduce_axes.empty() && !plan_.depends_on(value.axes, dimension);
    });
  }

  void set_limits() {
    const bool reduces = plan_.dimensions.size() > plan_.result_rank;
    for (std::size_t d = 0; d < plan_.dimensions.size(); ++d) {
      limit(d, covering_tile(d));
      if (reduces)
        limit(d, d < plan_.result_rank          ? kResultTile
                 : cost_.extent(d) > kLargeSize ? kLongReduceTile
                                                : kReduceTile);
    }
    eager_.resize(plan_.dimensions.size());
    for (std::size_t d = 0; d < eager_.size(); ++d)
      eager_[d] = plan_.dimensions[d].contiguous || d >= plan_.result_rank;
    for (const TileValue& value : plan_.values) {
      if (!value.stage->contraction) continue;
      const std::size_t batch = value.axes.size() - std::min<std::size_t>(value.axes.size(), 2);
      for (std::size_t i = batch; i < value.axes.size(); ++i) {
        limit(plan_.axes[value.axes[i]].dimension, kMatrixTile);
        eager_[plan_.axes[value.axes[i]].dimension] = true;
      }
      limit(plan_.axes[value.reduce_axes[0]].dimension, kMatrixTile / 2);
    }
  }

  // Sizes may be given for the dimensions longer than 1, for all, or for those that no reduction spans.
  bool take_sizes(const std::vector<std::int64_t>& sizes) {
    std::vector<std::size_t> all;
    std::vector<std::size_t> unreduced;
    for (std::size_t d = 0; d < plan_.result_rank; ++d) {
      all.push_back(d);
      if (!is_reduced(d)) unreduced.push_back(d);
    }
    for (const auto* dimensions : {&all, &unreduced}) {
      if (dimensions->size() != sizes.size()) continue;
      for (std::size_t i = 0; i < sizes.size(); ++i) fix((*dimensions)[i], sizes[i]);
      return true;
    }
    if (sizes.size() != plan_.leading_shape.size()) return all.empty() && sizes.size() == 1;
    for (std::size_t place = 0, d = 0; place < sizes.size(); ++place) {
      if (!plan_.leading_shape[place].is_int(1)) fix(d++, sizes[place]);
    }
    return true;
  }

  [[noreturn]] void fail_on_count() const {
    std::vector<std::string> extents;
    for (const Expr& extent : plan_.leading_shape) extents.push_back(to_string(extent));
    throw InputError(
        fmt::format("--tile-size is given {} time{}, but the result of shape ({}) has {} non-reduction "
                    "dimension{}; give it once for each",
                    request_.options.tile_sizes.size(), request_.options.tile_sizes.size() == 1 ? "" : "s",
                    fmt::join(extents, ", "), plan_.result_rank, plan_.result_rank == 1 ? "" : "s"));
  }

  // Gives the innermost dimension as much of `elements` as it can use, then the next, and so on.
  void share(std::int64_t elements, const std::vector<std::size_t>& dimensions) {
    for (auto d = dimensions.rbegin(); d != dimensions.rend(); ++d) {
      fix(*d, dimensions.size() == 1 ? elements : std::min(elements, covering_tile(*d)));
      elements /= plan_.dimensions[*d].tile;
    }
  }

  // NVIDIA's compiler counts dimensions after it has merged or split them, so only the tile's volume carries
  // over.
  void take_merged_sizes(const std::vector<std::int64_t>& sizes) {
    std::int64_t elements = 1;
    for (const std::int64_t size : sizes) elements = std::min(elements * size, kMaxTile);
    std::vector<std::size_t> dimensions;
    for (std::size_t d = 0; d < plan_.result_rank; ++d) dimensions.push_back(d);
    share(elements, dimensions);
  }

  void prepare_reduction(TileValue& value) {
    const Stage& stage = *value.stage;
    std::vector<std::size_t> dimensions;
    for (const std::size_t axis : value.reduce_axes) dimensions.push_back(plan_.axes[axis].dimension);
    if (!stage.combiner) return share(1, dimensions);
    if (const auto size = request_.options.reduction_tile_size) share(*size, dimensions);
    const bool starts_neutral =
        equal(stage.initial_values[0], identity_of(*stage.combiner, stage.outputs[0]->type));
    if (request_.options.keep_order || stage.contraction || !starts_neutral ||
        *stage.combiner > Combiner::Max)
      return;
    for (const std::size_t axis : value.reduce_axes) {
      if (plan_.dimension_of(axis).contiguous) value.partial_axis = axis;
    }
  }

  // Partial results turn a sum along contiguous memory into vector work, if each lane gets several terms.
  bool wants_partial_results(const TileValue& value) const {
    const std::size_t dimension = plan_.axes[*value.partial_axis].dimension;
    return plan_.dimensions[dimension].tile > 1 && cost_.tile_count(dimension) > 1;
  }

  // The largest tile that has this dimension. A contraction never holds all its products at once.
  double widest_tile(std::size_t dimension) const {
    double widest = 0;
    const auto count = [&](const AxisList& axes, double share) {
      if (plan_.depends_on(axes, dimension)) widest = std::max(widest, cost_.lanes(axes) * share);
    };
    const bool multiplies = std::ranges::any_of(plan_.stages, &Stage::contraction);
    const double share = multiplies ? 0.5 : 1;
    for (const TileValue& value : plan_.values) {
      count(value.stage->contraction ? value.axes : joined(value.axes, value.reduce_axes), share);
    }
    for (const ResultTile& result : plan_.results) count(result.axes, share);
    return widest;
  }

  double grid_size() const {
    double blocks = 1;
    for (std::size_t d = 0; d < plan_.result_rank; ++d) blocks *= is_reduced(d) ? 1 : cost_.tile_count(d);
    return blocks;
  }

  bool try_doubling(std::size_t dimension) {
    std::int64_t& tile = plan_.dimensions[dimension].tile;
    if (tile >= limits_[dimension]) return false;
    const double bytes_before = cost_.bytes();
    tile *= 2;
    const double widest = widest_tile(dimension);
    const bool fits = widest <= kTargetLanes && cost_.bytes() <= std::max(kTargetBytes, bytes_before);
    if (fits && (eager_[dimension] || widest <= kFewLanes || grid_size() >= kTargetGrid)) return true;
    tile /= 2;
    limits_[dimension] = tile;
    return false;
  }

  // The dimensions that memory or a matrix product favours grow first, in turns; then the others, from the
  // innermost, while the grid stays large.
  void grow_tiles() {
    for (bool grew = true; grew;) {
      grew = false;
      for (std::size_t d = plan_.dimensions.size(); d-- > 0;) grew |= eager_[d] && try_doubling(d);
    }
    for (std::size_t d = plan_.result_rank; d-- > 0;) {
      while (try_doubling(d)) continue;
    }
  }

  void check_tiles() const {
    const auto check = [&](const AxisList& axes, const std::string& name, const SourcePos& pos) {
      if (cost_.lanes(axes) <= kMaxTile) return;
      throw InputError(
          fmt::format("a tile of {} would have {} elements, past the limit of {}; choose smaller tile sizes",
                      name, cost_.lanes(axes), kMaxTile),
          pos);
    };
    for (const TileValue& value : plan_.values) {
      const Stage& stage = *value.stage;
      check(stage.contraction ? value.axes : joined(value.axes, value.reduce_axes), "%" + stage.name,
            stage.pos);
    }
    for (const ResultTile& result : plan_.results) check(result.axes, result.buffer->name, result.pos);
  }

  // A dimension leaves the grid if that saves a quarter of the work.
  void choose_serial_dimensions() {
    for (std::size_t d = plan_.result_rank; d-- > 0;) {
      const double before = cost_.work();
      plan_.dimensions[d].role = Dimension::Role::Serial;
      if (cost_.work() > 0.75 * before) plan_.dimensions[d].role = Dimension::Role::Grid;
    }
  }

  void check_repetition() const {
    const Cost cost(plan_, kSmallSize);
    if (cost.work() <= std::max(kLittleWork, kMaxRepetition * cost.unfused_work())) return;
    const TileValue* worst = nullptr;
    for (const TileValue& value : plan_.values) {
      const bool repeated = cost.work(value) > kMaxRepetition * cost.unfused_work(*value.stage);
      if (repeated && !value.reduce_axes.empty() && (!worst || cost.work(value) > cost.work(*worst)))
        worst = &value;
    }
    if (!worst) return;
    throw Unfusable{
        static_cast<std::size_t>(worst->stage - plan_.pipeline->stages.data()),
        fmt::format("is a reduction that many tiles need, and they cannot share it: it would be computed "
                    "{:.0f} times over",
                    cost.work(*worst) / cost.unfused_work(*worst->stage))};
  }

  Plan& plan_;
  const Request& request_;
  const Cost cost_;
  /// By dimension: how far the heuristic may go, and whether it starts with it.
  std::vector<std::int64_t> limits_;
  std::vector<bool> eager_;
};

}  // namespace

void choose_tiling(Plan& plan, const Request& request) { Tiler(plan, request).run(); }

}  // namespace tirproof::detail::graph
