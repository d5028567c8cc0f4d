#include "harness/tune/detail/rules/loops.h"

#include <algorithm>
#include <cstdlib>

#include "harness/tune/detail/rules/rules.h"
#include "ir/core/visit.h"

namespace tirproof::detail::tune {
namespace {

/// The back end loads lanes that lie this close together with what is between them, and picks them out.
constexpr std::int64_t kNearStride = 4;
constexpr std::int64_t kMostUnrolledTerms = 32;
constexpr std::int64_t kLeastSharedIterations = 1 << 15;
/// The back end streams no smaller result.
constexpr std::int64_t kStreamedBytes = 32 << 20;

std::vector<const Stage::Access*> accesses_of(const Stage& stage) {
  std::vector<const Stage::Access*> all{&stage.write};
  for (const auto* list : {&stage.other_writes, &stage.reads})
    for (const Stage::Access& access : *list) all.push_back(&access);
  return all;
}

std::int64_t terms_of(const Stage& stage) {
  std::int64_t terms = 1;
  for (const Stage::Loop& loop : stage.loops) terms *= loop.reduces ? loop.extent : 1;
  return terms;
}

/// The first of the loops that run on into `last`, and the product of their extents.
std::pair<std::size_t, std::int64_t> contiguous_run(const Stage& stage, std::size_t last,
                                                    std::int64_t lanes) {
  constexpr std::int64_t kEnoughVectors = 16;
  std::size_t first = last;
  std::int64_t extent = stage.loops[last].extent;
  const auto continues = [&](const Stage::Access* access) {
    return access->strides[last] && access->strides[first - 1] == *access->strides[last] * extent;
  };
  const bool reduces = stage.loops[last].reduces;
  while (first > 0 && (reduces || extent % lanes != 0) && extent < kEnoughVectors * lanes &&
         !stage.loops[first].symbolic && !stage.loops[first - 1].symbolic &&
         stage.loops[first - 1].reduces == reduces && std::ranges::all_of(accesses_of(stage), continues))
    extent *= stage.loops[--first].extent;
  return {first, extent};
}

/// Of one access by `lanes` lanes, in instructions.
double access_cost(const std::optional<std::int64_t>& stride, bool stores, double lanes) {
  if (stride == 0 || stride == 1) return 1;
  if (stores) return 2 * lanes;
  if (!stride) return lanes / 2;
  return std::abs(*stride) <= kNearStride ? 1.0 + static_cast<double>(std::abs(*stride)) : 1.5 * lanes;
}

/// One block's own loops, while they are split and put in order.
class Nest {
public:
  Nest(Space& space, const BlockRef& block, std::size_t first_loop)
      : space_(space), schedule_(space.schedule), first_loop_(first_loop) {
    describe(block);
    const std::optional<std::size_t> along = vector_loop(space.machine, stage_, Along::SpatialLoops);
    if (along && fuse_contiguous(space, stage_, loops_, *along).second != stage_.loops[*along].extent)
      describe(block);
  }

  void schedule() {
    along_ = vector_loop(space_.machine, stage_, Along::SpatialLoops);
    threads_ = first_loop_ == 0 && worth_threads(space_, stage_.iterations());
    if (along_ && stage_.reduces()) {
      tile_accumulators();
    } else if (along_ && !tile_transpose()) {
      tile_elementwise();
    }
    std::vector<LoopRef> order = outer_loops();
    order.insert(order.end(), tiles_.begin(), tiles_.end());
    const std::vector<LoopRef> shared = order;
    order.insert(order.end(), inner_tiles_.begin(), inner_tiles_.end());
    const std::vector<LoopRef> terms = reduce_loops();
    for (const auto* more : {&terms, &std::as_const(unrolled_), &std::as_const(vectorized_)})
      order.insert(order.end(), more->begin(), more->end());
    reorder(order);

    if (threads_)
      for (const LoopRef& loop : shared) schedule_.parallel(loop);
    if (transposed_ != nullptr) stage_transposed();
    for (const LoopRef& loop : unrolled_) schedule_.unroll(loop);
    for (const LoopRef& loop : vectorized_) schedule_.vectorize(loop);
    if (!terms.empty()) {
      // TVM's init would lose the guard of the results along with that of the terms.
      const Stmt block = schedule_.get(stage_.block);
      const bool guards_terms = std::ranges::any_of(terms, [&](const LoopRef& loop) {
        return conjuncts(block.as<Block>()->predicate).size() > 1 &&
               uses(block.as<Block>()->predicate, loop.var);
      });
      if (block.as<Block>()->init && !guards_terms)
        schedule_.decompose_reduction(stage_.block, terms.front());
      unroll_terms();
    } else if (along_ && transposed_ == nullptr && stage_.write.param &&
               stage_.write.bytes >= kStreamedBytes && choose("stream", {0, 1}, 1) != 0) {
      schedule_.annotate(stage_.block, "stream", 1);
    }
  }

private:
  void describe(const BlockRef& block) {
    stage_ = space_.placed(block, first_loop_);
    loops_ = schedule_.get_loops(block);
    loops_.erase(loops_.begin(), loops_.begin() + static_cast<std::ptrdiff_t>(first_loop_));
    lanes_ = vector_lanes(space_.machine, stage_);
  }

  std::int64_t choose(const char* name, std::vector<std::int64_t> candidates, std::int64_t guess) {
    return space_.choose(stage_.block.name + "." + name, std::move(candidates), guess);
  }

  bool is_live(std::size_t i) const { return stage_.loops[i].extent > 1 || stage_.loops[i].symbolic; }

  /// Adds the outer part, if there is one, to `outer`, and returns the inner.
  LoopRef tile(const LoopRef& loop, std::int64_t size, std::vector<LoopRef>& outer) {
    if (const auto extent = schedule_.get(loop).as<For>()->extent.as_int(); extent && *extent <= size)
      return loop;
    const std::vector<LoopRef> parts = schedule_.split(loop, {{}, size});
    outer.push_back(parts[0]);
    return parts[1];
  }

  /// The spatial loops that got no tiles, in the order in which the result lies in memory.
  std::vector<LoopRef> outer_loops() const {
    std::vector<std::size_t> kept;
    for (std::size_t i = 0; i < loops_.size(); ++i)
      if (is_live(i) && !stage_.loops[i].reduces && i != along_ && i != across_) kept.push_back(i);
    std::ranges::stable_sort(kept, std::greater(), [&](std::size_t i) {
      return std::abs(stage_.write.strides[i].value_or(INT64_MAX));
    });
    std::vector<LoopRef> loops;
    for (const std::size_t i : kept) loops.push_back(loops_[i]);
    return loops;
  }

  std::vector<LoopRef> reduce_loops() const {
    std::vector<LoopRef> loops;
    for (std::size_t i = 0; i < loops_.size(); ++i)
      if (stage_.loops[i].reduces) loops.push_back(loops_[i]);
    return loops;
  }

  /// Loops of one iteration, which `order` lacks, go outside.
  void reorder(const std::vector<LoopRef>& order) {
    std::vector<LoopRef> now = schedule_.get_loops(stage_.block);
    now.erase(now.begin(), now.begin() + static_cast<std::ptrdiff_t>(first_loop_));
    const auto node = [](const LoopRef& loop) { return loop.var.node(); };
    std::vector<LoopRef> wanted;
    std::ranges::copy_if(now, std::back_inserter(wanted), [&](const LoopRef& loop) {
      return std::ranges::count(order, node(loop), node) == 0;
    });
    wanted.insert(wanted.end(), order.begin(), order.end());
    wanted.erase(wanted.begin(), std::ranges::mismatch(wanted, now, {}, node, node).in1);
    if (!wanted.empty()) schedule_.reorder(wanted);
  }

  /// The longest tile of the vector loop that leaves each thread several.
  std::int64_t longest_shared_tile() const {
    const std::int64_t extent = stage_.loops[*along_].extent;
    const std::int64_t others = stage_.iterations() / extent / terms_of(stage_);
    const std::int64_t parts = (space_.machine.threads + others - 1) / others;
    return threads_ && others < 4 * space_.machine.threads ? (extent / parts / lanes_ + 1) * lanes_
                                                           : INT64_MAX;
  }

  void tile_elementwise() {
    const std::int64_t size = longest_shared_tile();
    vectorized_ = {size == INT64_MAX ? loops_[*along_]
                                     : tile(loops_[*along_], std::min(size, 256 * lanes_), tiles_)};
  }

  // An operand that lies across the vectors is copied in squares, which the back end transposes in registers.
  bool tile_transpose() {
    constexpr std::int64_t kColumns = 128;
    for (const Stage::Access& read : stage_.reads) {
      const auto across = std::ranges::find(read.strides, 1);
      if (std::abs(read.strides[*along_].value_or(0)) <= kNearStride || across == read.strides.end())
        continue;
      const auto i = static_cast<std::size_t>(across - read.strides.begin());
      if (stage_.loops[i].extent < kNearStride) continue;
      across_ = i;
      transposed_ = &read;
      break;
    }
    if (!across_) return false;
    const LoopRef rows = tile(loops_[*across_], choose("tile_rows", {16, 32, 64, 128, 256}, 64), tiles_);
    const LoopRef columns =
        tile(loops_[*along_], choose("tile_columns", {16, 32, 64, 128, 256}, kColumns), tiles_);
    vectorized_ = {tile(columns, choose("lanes", {lanes_ / 2, lanes_}, lanes_), inner_tiles_)};
    unrolled_ = {tile(rows, choose("strip", {kNearStride, lanes_ / 2, lanes_}, lanes_), inner_tiles_)};
    if (choose("rows_first", {0, 1}, stage_.loops[*along_].extent > kColumns ? 1 : 0) != 0)
      std::ranges::reverse(inner_tiles_);
    if (inner_tiles_.empty()) transposed_ = nullptr;
    return true;
  }

  void stage_transposed() {
    const BlockRef strip = schedule_.cache_read(stage_.block, transposed_->region, "local", {stage_.block});
    schedule_.compute_at(strip, inner_tiles_.back(), /*preserve_unit_loops=*/true);
    const std::vector<LoopRef> loops = schedule_.get_loops(strip);
    for (std::size_t i = loops.size() - transposed_->indices.size(); i + 1 < loops.size(); ++i)
      if (!schedule_.get(loops[i]).as<For>()->extent.is_int(1)) schedule_.unroll(loops[i]);
    schedule_.vectorize(loops.back());
  }

  // A few vectors of results stay in registers for the whole sum, unless that would walk down the columns of
  // an operand that no cache holds. Rows that share a vector operand are computed together.
  void tile_accumulators() {
    constexpr std::int64_t kMostVectors = 8, kRowOfResults = 256;
    bool streams = false;
    for (const Stage::Access& read : stage_.reads) {
      if (read.strides[*along_] == 0) continue;
      streams |= read.bytes > space_.machine.l2 && terms_of(stage_) > kMostUnrolledTerms;
      for (std::size_t i = 0; i < loops_.size(); ++i)
        if (is_live(i) && !stage_.loops[i].reduces && read.strides[i] == 0) across_ = i;
    }
    const Stage::Loop& loop = stage_.loops[*along_];
    const std::int64_t guess = across_ ? space_.machine.vector_registers / 8 : streams ? kRowOfResults : 4;
    const bool fits = !loop.symbolic && loop.extent <= (across_ ? 1 : kMostVectors) * lanes_;
    const std::int64_t vectors =
        fits ? kMostVectors : choose("vectors", {1, 2, 4, 8, 64, kRowOfResults}, guess);
    vectorized_ = {tile(loops_[*along_], std::min(vectors * lanes_, longest_shared_tile()), tiles_)};
    if (across_) unrolled_ = {tile(loops_[*across_], choose("rows", {1, 2, 3, 4, 6}, 4), tiles_)};
  }

  void unroll_terms() {
    if (terms_of(stage_) == 1 || terms_of(stage_) > kMostUnrolledTerms ||
        std::ranges::any_of(stage_.loops,
                            [](const Stage::Loop& loop) { return loop.reduces && loop.symbolic; }))
      return;
    for (std::size_t i = 0; i < loops_.size(); ++i)
      if (stage_.loops[i].reduces && is_live(i)) schedule_.unroll(loops_[i]);
  }

  Space& space_;
  Schedule& schedule_;
  const std::size_t first_loop_;
  Stage stage_;
  std::vector<LoopRef> loops_;
  std::int64_t lanes_ = 1;
  bool threads_ = false;
  /// The loops that get tiles: the vectors lie along one, and the other is unrolled.
  std::optional<std::size_t> along_, across_;
  const Stage::Access* transposed_ = nullptr;
  /// From the outside in. The loops of a reduction come before the unrolled ones.
  std::vector<LoopRef> tiles_, inner_tiles_, unrolled_, vectorized_;
};

}  // namespace

std::int64_t instructions(const Expr& expr, const Var& var) {
  constexpr std::int64_t kCall = 12, kDivision = 6;
  if (!uses(expr, var) || expr.op() == Op::Var) return 0;
  if (expr.op() == Op::Load) return 1;
  // The back end cuts the loop where the guard of a padding changes.
  if (expr.op() == Op::IfThenElse && !has_load(expr.arg(0)))
    return std::max(instructions(expr.arg(1), var), instructions(expr.arg(2), var));
  std::int64_t sum = expr.op() == Op::Call ? kCall : expr.op() == Op::Div ? kDivision : 1;
  for (const Expr& arg : expr.args()) sum += instructions(arg, var);
  return sum;
}

std::int64_t vector_lanes(const Machine& machine, const Stage& stage) {
  std::int64_t lanes = machine.lanes(stage.write.buffer->type);
  // Narrow floats are computed as float32.
  visit(stage.value, [&](const Expr& node) {
    if (is_float(node.type()))
      lanes = std::min({lanes, machine.lanes(node.type()), machine.lanes(Type::Float32)});
  });
  return lanes;
}

std::optional<std::size_t> vector_loop(const Machine& machine, const Stage& stage, Along along) {
  constexpr double kFoldingLanes = 12;
  const std::int64_t lanes = vector_lanes(machine, stage);
  const auto terms = static_cast<double>(terms_of(stage));
  double work = 1;
  for (const Stage::Loop& loop : stage.loops)
    work = std::max(work, static_cast<double>(instructions(stage.value, loop.var)));
  std::optional<std::size_t> best;
  double least = work + 2;
  for (std::size_t i = 0; i < stage.loops.size(); ++i) {
    const std::int64_t extent = contiguous_run(stage, i, lanes).second;
    if (stage.loops[i].extent < 2 || (stage.loops[i].reduces && along == Along::SpatialLoops)) continue;
    const std::int64_t vectors = (extent + lanes - 1) / lanes;
    const double busy = static_cast<double>(extent) / static_cast<double>(vectors);
    double cost = work + access_cost(stage.write.strides[i], /*stores=*/true, busy) / terms;
    for (const Stage::Access& read : stage.reads)
      cost += access_cost(read.strides[i], /*stores=*/false, busy);
    cost = cost / busy + (stage.loops[i].reduces ? kFoldingLanes / terms : 0);
    if (cost > least) continue;
    least = cost;
    best = i;
  }
  return best;
}

std::pair<LoopRef, std::int64_t> fuse_contiguous(Space& space, const Stage& stage,
                                                 const std::vector<LoopRef>& loops, std::size_t last) {
  const auto [first, extent] = contiguous_run(stage, last, vector_lanes(space.machine, stage));
  if (extent == stage.loops[last].extent) return {loops[last], extent};
  return {space.schedule.fuse({&loops[first], &loops[last] + 1}), extent};
}

bool worth_threads(Space& space, std::int64_t iterations) {
  return space.machine.threads > 1 && space.choose_whether("threads", iterations >= kLeastSharedIterations);
}

void schedule_loops(Space& space, const BlockRef& block, std::size_t first_loop) {
  Nest(space, block, first_loop).schedule();
}

bool schedule_alone(Space& space, const Stage& stage) {
  schedule_loops(space, stage.block, 0);
  return true;
}

}  // namespace tirproof::detail::tune
