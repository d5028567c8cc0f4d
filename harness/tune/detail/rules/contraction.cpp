// The steps that carry out a ContractionPlan.
#include <algorithm>
#include <array>

#include "harness/tune/detail/rules/contraction_plan.h"
#include "harness/tune/detail/rules/loops.h"
#include "harness/tune/detail/rules/packing.h"
#include "harness/tune/detail/rules/register_tile.h"
#include "harness/tune/detail/rules/rules.h"
#include "ir/core/dot_product.h"
#include "ir/core/visit.h"
#include "support/error.h"

namespace tirproof::detail::tune {
namespace {

/// A reduction with no more terms than this is over before a loop would pay for itself.
constexpr std::int64_t kMostUnrolledDepth = 9;
/// A producer is worth a buffer if each of its elements is read more often than this.
constexpr std::int64_t kReuseToMaterialize = 25;
/// In steps of a tile: enough to cover the latency of memory.
constexpr std::int64_t kStreamDistance = 16;

struct SizedLoop {
  LoopRef ref;
  std::int64_t extent = 1;
  bool symbolic = false;
};
using SizedLoops = std::vector<SizedLoop>;

/// A loop or a nest, as the loops over its pieces and those within one.
struct Pieces {
  SizedLoops outer;
  SizedLoops inner;
};

SizedLoops in_order(std::initializer_list<SizedLoops> lists) {
  SizedLoops all;
  for (const SizedLoops& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

std::vector<LoopRef> refs_of(const SizedLoops& loops) {
  std::vector<LoopRef> refs;
  for (const SizedLoop& loop : loops) refs.push_back(loop.ref);
  return refs;
}

Pieces split_off(Schedule& schedule, const SizedLoop& loop, std::int64_t size) {
  if (size == 1) return {{loop}, {}};
  if (size == loop.extent && !loop.symbolic) return {{}, {loop}};
  const std::vector<LoopRef> parts = schedule.split(loop.ref, {{}, size});
  return {{{parts[0], ceil_quotient(loop.extent, size), loop.symbolic}}, {{parts[1], size}}};
}

/// Cuts a nest into `count` blocks, or into somewhat more if those are then equal.
Pieces cut_into_blocks(Schedule& schedule, const SizedLoops& nest, std::int64_t count) {
  Pieces blocks;
  for (const SizedLoop& loop : nest) {
    if (count == 1) {
      blocks.inner.push_back(loop);
      continue;
    }
    std::int64_t size = std::max<std::int64_t>(loop.extent / count, 1);
    while (loop.extent % size != 0) --size;
    if (2 * size * count <= loop.extent) size = ceil_quotient(loop.extent, count);
    const Pieces parts = split_off(schedule, loop, size);
    blocks = {in_order({blocks.outer, parts.outer}), parts.inner};
    count = ceil_quotient(count, loop.extent);
  }
  return blocks;
}

/// Whether the back end will leave out the terms of this padding, if it is inlined. It must lie across the
/// channels, so that a guard holds for whole steps of a tile, and the weights must need no copy.
bool can_skip(const Stage& stage, const Stage& padding) {
  return is_padding(padding, padding.value) && !uses(padding.value.arg(0), padding.loops.back().var) &&
         stage.term.op() == Op::Mul && stage.term.type() == Type::Float32 &&
         std::ranges::any_of(stage.reads, &Stage::Access::layout_free) &&
         stage.iterations() * bytes(stage.write.buffer->type) >= kDepthToSkipPadding * stage.write.bytes;
}

/// Inlines the producers that are not worth a buffer, and returns the stage as it then is.
Stage inline_producers(Space& space, Stage stage) {
  std::vector<Buffer> kept;
  for (Position next = 0; next < stage.reads.size();) {
    const Stage::Access read = stage.reads[next++];
    const std::optional<Stage> producer = space.producer(read);
    if (!producer || producer->reduces() || !space.only_consumer(*producer) ||
        std::ranges::count(kept, read.buffer) != 0)
      continue;
    const bool copies = producer->value.op() == Op::Load ||
                        (producer->value.op() == Op::IfThenElse && !is_padding(*producer, producer->value));
    const bool guess = copies || can_skip(stage, *producer) ||
                       stage.iterations() <= kReuseToMaterialize * producer->iterations();
    if (!space.choose_whether("inline_" + read.buffer->name, guess)) {
      kept.push_back(read.buffer);
      continue;
    }
    space.schedule.compute_inline(producer->block);
    const std::optional<Stage> changed = space.stage(stage.block);
    if (!changed) throw InternalError("inlining a producer moved its consumer");
    stage = *changed;
    next = 0;
  }
  return stage;
}

class ContractionSteps {
public:
  ContractionSteps(Space& space, const Stage& stage)
      : space_(space),
        schedule_(space.schedule),
        epilogue_(space.epilogue(stage)),
        stage_(inline_producers(space, stage)),
        plan_(plan_contraction(space, stage_)),
        block_(stage_.block) {}

  void take() {
    std::vector<BlockRef> producers;
    for (const Stage::Access& read : stage_.reads) {
      const std::optional<Stage> producer = space_.producer(read);
      if (producer && !producer->reduces() && follows_rows(read) && space_.only_consumer(*producer))
        producers.push_back(producer->block);
    }
    if (epilogue_) consumer_ = epilogue_->block;
    // Before any loop is split, since TVM may cache a block with a guard wrongly.
    if (!epilogue_ && needs_cache()) consumer_ = schedule_.cache_write(block_, 0, "local");
    make_nest();
    for (const Packing& packing : plan_.packings)
      pack(space_, block_, stage_, plan_, packing, refs_of(blocks_));
    for (const BlockRef& producer : producers) place_producer(producer);
    place_consumers();
    for (const SizedLoop& loop : plan_.threads > 1 ? shared_ : SizedLoops{})
      if (loop.extent > 1 || loop.symbolic) schedule_.parallel(loop.ref);
    take_out_init();
    for (std::size_t i = 0; i < tile_.size(); ++i) spell_out(tile_[i].ref, i + 1 == tile_.size());
    if (!step_.empty() && is_float(stage_.term.type())) schedule_.annotate(step_[0].ref, kDotProduct, 1);
    unroll_depth();
    prefetch();
    if (plan_.skips_padding && !blocks_.empty()) schedule_.annotate(blocks_.back().ref, "skip_padding", 1);
  }

private:
  SizedLoops loops_at(const std::vector<Position>& positions) const {
    SizedLoops found;
    for (const Position position : positions) found.push_back(loops_[position]);
    return found;
  }

  bool follows_rows(const Stage::Access& operand) const {
    return plan_.row_loops.empty() ||
           std::ranges::any_of(plan_.row_loops, [&](Position loop) { return varies(operand, loop); });
  }

  bool results_are_scattered() const {
    return !plan_.tile.partial && stage_.write.strides[*plan_.tile.column] != 1;
  }

  /// Without one, the zeros that a tile starts from would be stored too. And the back end skips padding only
  /// in a sum whose start it can see.
  bool needs_cache() const {
    return !plan_.tile.partial && (plan_.depth_blocks == 1 || plan_.skips_padding || results_are_scattered());
  }

  void spell_out(const LoopRef& loop, bool as_vectors) {
    as_vectors ? schedule_.vectorize(loop) : schedule_.unroll(loop);
  }

  /// The loops of `block` that lie inside `outer`.
  std::vector<LoopRef> own_loops(const BlockRef& block, const SizedLoops& outer) {
    const std::vector<LoopRef> all = schedule_.get_loops(block);
    return {all.begin() + std::ssize(outer), all.end()};
  }

  /// Turns the partial results into a block of their own, whose lanes are a spatial loop, which is returned.
  SizedLoop factor_out(Position partial) {
    SizedLoop words = loops_[partial];
    if (plan_.tile.step > 1)
      words = {schedule_.split(words.ref, {{}, plan_.tile.step})[0],
               ceil_quotient(words.extent, plan_.tile.step)};
    const std::vector<LoopRef> parts = schedule_.split(words.ref, {{}, plan_.tile.partials});
    total_ = block_;
    block_ = schedule_.rfactor(parts[1], static_cast<int>(stage_.write.indices.size()));
    std::vector<LoopRef> refs = schedule_.get_loops(block_);
    const LoopRef lane = refs[partial + 1];
    refs.erase(refs.begin() + static_cast<std::ptrdiff_t>(partial) + 1);
    if (plan_.tile.step > 1) {
      step_ = {{refs[partial + 1], plan_.tile.step}};
      refs.erase(refs.begin() + static_cast<std::ptrdiff_t>(partial) + 1);
    }
    for (Position i = 0; i < refs.size(); ++i) loops_[i].ref = refs[i];
    loops_[partial].extent = ceil_quotient(words.extent, plan_.tile.partials);
    return {lane, plan_.tile.partials};
  }

  void make_nest() {
    const RegisterTile& tile = plan_.tile;
    const std::vector<LoopRef> refs = schedule_.get_loops(block_);
    for (Position i = 0; i < refs.size(); ++i)
      loops_.push_back({refs[i], stage_.loops[i].extent, stage_.loops[i].symbolic});
    const SizedLoops lane = tile.partial ? SizedLoops{factor_out(*tile.partial)} : SizedLoops{};

    // Splits the last loop of a nest for the tile, and then the rest into blocks.
    const auto cut = [&](SizedLoops nest, std::int64_t in_tile, std::int64_t blocks, SizedLoops& tile_loops) {
      if (nest.empty()) return Pieces{};
      const Pieces last = split_off(schedule_, nest.back(), in_tile);
      nest.pop_back();
      tile_loops = in_order({tile_loops, last.inner});
      return cut_into_blocks(schedule_, in_order({nest, last.outer}), blocks);
    };
    const SizedLoops rows = loops_at(plan_.row_loops);
    if (tile.outer_rows > 1) {
      rows_ = cut({rows.begin(), rows.end() - 1}, tile.outer_rows, plan_.row_blocks, tile_);
      tile_.push_back(rows.back());
    } else {
      rows_ = cut(rows, tile.rows, plan_.row_blocks, tile_);
    }
    const Pieces columns =
        cut(tile.column ? loops_at({*tile.column}) : SizedLoops{}, tile.columns, plan_.column_blocks, tile_);
    if (tile.panels > 1) {
      const Pieces panels = split_off(schedule_, tile_.back(), tile.columns / tile.panels);
      tile_.pop_back();
      tile_ = in_order({tile_, panels.outer, panels.inner});
    }
    depth_ = cut(loops_at(plan_.depth_loops), tile.partial ? 1 : tile.step, plan_.depth_blocks, step_);
    tile_ = in_order({tile_, lane});

    const auto both = [](const SizedLoops& rows, const SizedLoops& others, bool others_first) {
      return others_first ? in_order({others, rows}) : in_order({rows, others});
    };
    shared_ =
        in_order({loops_at(plan_.batch_loops), both(rows_.outer, columns.outer, plan_.column_blocks_first)});
    blocks_ = in_order({shared_, depth_.outer});
    tiles_ = in_order({blocks_, both(rows_.inner, columns.inner, plan_.column_tiles_first)});
    schedule_.reorder(refs_of(in_order({tiles_, depth_.inner, tile_, step_})));
  }

  void take_out_init() {
    // TVM's init would lose the guard of the results along with the one that partial results share with their
    // terms.
    const std::vector<Expr> guards = conjuncts(schedule_.get(block_).as<Block>()->predicate);
    const auto is_on_lanes = [&](const Expr& guard) { return uses(guard, tile_.back().ref.var); };
    if (total_ && guards.size() > 1 && std::ranges::any_of(guards, is_on_lanes)) return;
    const BlockRef init =
        schedule_.decompose_reduction(block_, in_order({depth_.outer, depth_.inner, step_})[0].ref);
    const std::vector<LoopRef> loops = schedule_.get_loops(init);
    for (std::size_t i = loops.size() - tile_.size(); i < loops.size(); ++i)
      spell_out(loops[i], i + 1 == loops.size());
  }

  /// Under the blocks it would be made again for each block of columns, so then it is left to a later rule.
  void place_producer(const BlockRef& producer) {
    if (shared_.empty() || !space_.choose_whether("fuse_" + producer.name, plan_.column_blocks == 1)) return;
    schedule_.compute_at(producer, shared_.back().ref);
    const std::vector<LoopRef> loops = own_loops(producer, shared_);
    if (!loops.empty()) schedule_.vectorize(loops.back());
  }

  /// What follows the reduction goes where its results are complete.
  void place_consumers() {
    const SizedLoops& place = depth_.outer.empty() ? tiles_ : shared_;
    const auto placed = [&](const BlockRef& consumer) {
      if (!place.empty())
        schedule_.reverse_compute_at(consumer, place.back().ref, /*preserve_unit_loops=*/true);
      return own_loops(consumer, place);
    };
    if (total_) add_up(placed(*total_), place.size());
    if (!consumer_) return;
    const BlockRef& consumer = *consumer_;
    const std::vector<LoopRef> loops = placed(consumer);
    if (results_are_scattered()) put_last(schedule_, block_, stage_, *plan_.tile.column);
    const Stage copy = space_.placed(consumer, place.size());
    const Stmt product = schedule_.get(total_.value_or(block_));
    const Stage::Access& results =
        *std::ranges::find(copy.reads, product.as<Block>()->writes[0].buffer, &Stage::Access::buffer);
    const auto along = [&](const Stage::Access& access) {
      Position loop = 0;
      while (loop < loops.size() && (access.strides[loop] != 1 || copy.loops[loop].extent == 1)) ++loop;
      return loop;
    };
    const Position read = along(results);
    const Position written = along(copy.write);
    if (read != written && std::max(read, written) < loops.size())
      return transpose_in_squares(space_, loops, read, written);
    if (!depth_.outer.empty()) return schedule_loops(space_, consumer, place.size());
    // Unrolled, it can take the results from their registers.
    for (Position i = 0; i < loops.size(); ++i)
      if (copy.loops[i].extent > 1) spell_out(loops[i], i == written);
  }

  /// The loop over the partial results goes outside the columns, so that the sums of a tile are taken
  /// together.
  void add_up(const std::vector<LoopRef>& loops, std::size_t first_loop) {
    const Stage total = space_.placed(*total_, first_loop);
    std::optional<LoopRef> partials;
    std::optional<LoopRef> columns;
    for (Position i = 0; i < loops.size(); ++i)
      if (total.loops[i].extent > 1) (total.loops[i].reduces ? partials : columns) = loops[i];
    if (!partials || !columns) return;
    schedule_.reorder({*partials, *columns});
    schedule_.unroll(*partials);
    schedule_.vectorize(*columns);
  }

  /// The innermost depth loops, while they are short. Unrolled steps of a window share their loads, for which
  /// only a small tile has registers to spare.
  void unroll_depth() {
    std::vector<LoopRef> short_loops;
    std::int64_t steps = 1;
    for (auto loop = depth_.inner.rbegin(); loop != depth_.inner.rend(); ++loop) {
      steps *= loop->symbolic ? kMostUnrolledDepth + 1 : loop->extent;
      if (steps <= kMostUnrolledDepth && loop->extent > 1) short_loops.push_back(loop->ref);
    }
    const bool guess = (steps <= kMostUnrolledDepth || plan_.tile.has_window) &&
                       2 * plan_.tile.accumulators <= space_.machine.vector_registers;
    if (short_loops.empty() || !space_.choose_whether("unroll_depth", guess)) return;
    for (const LoopRef& loop : short_loops) schedule_.unroll(loop);
  }

  /// The hardware keeps up with one stream from the last cache. And without reuse, memory is busy anyway.
  bool pays_to_prefetch(const Stage::Access& operand, bool by_block) const {
    const Machine& machine = space_.machine;
    if (plan_.tile.rows == 1) return false;
    if (!by_block) {
      const std::int64_t reuse = stage_.iterations() / (operand.bytes / bytes(operand.buffer->type));
      return operand.bytes > machine.l2 / 2 && reuse > kReuseToMaterialize && !plan_.skips_padding;
    }
    const bool one_stream = operand.layout_free || depth_stride(stage_, operand) <= plan_.tile.columns;
    return plan_.weights_are_far || !one_stream;
  }

  /// The weights are fetched a block ahead, or some steps if they are streamed, and the other operands a tile
  /// of rows ahead. An operand that the second cache holds whole is left to the hardware.
  void prefetch() {
    const auto innermost = [](const SizedLoops& loops) -> const SizedLoop* {
      const auto found =
          std::find_if(loops.rbegin(), loops.rend(), [](const SizedLoop& loop) { return loop.extent > 1; });
      return found != loops.rend() ? &*found : nullptr;
    };
    std::array<Value::Dict, 2> wanted;
    const std::array<const SizedLoop*, 2> loops{innermost(blocks_), innermost(rows_.inner)};
    const auto ask = [&](const Stage::Access& access, std::size_t level, bool guess) {
      const std::string& name = access.buffer->name;
      if (!access.param || loops[level] == nullptr || access.bytes <= space_.machine.l2 / 4 ||
          std::ranges::count(wanted[level], name, &Value::Dict::value_type::first) != 0)
        return;
      if (space_.choose_whether("prefetch_" + name, guess)) wanted[level].emplace_back(name, 1);
    };
    for (Position operand = 0; operand < stage_.reads.size(); ++operand) {
      if (const SizedLoop* steps = innermost(depth_.inner);
          steps && operand == plan_.weights && plan_.tile.panels > 1) {
        const std::string& name = stage_.reads[operand].buffer->name;
        if (space_.choose_whether("prefetch_" + name, true))
          schedule_.annotate(steps->ref, "prefetch", Value::Dict{{name, kStreamDistance}});
        continue;
      }
      const bool is_packed = std::ranges::count(plan_.packings, operand, &Packing::operand) != 0;
      const bool by_block = operand == plan_.weights || is_packed || loops[1] == nullptr;
      ask(stage_.reads[operand], by_block ? 0 : 1, pays_to_prefetch(stage_.reads[operand], by_block));
    }
    if (!epilogue_) ask(stage_.write, 1, false);
    for (const std::size_t level : {0, 1})
      if (!wanted[level].empty()) schedule_.annotate(loops[level]->ref, "prefetch", wanted[level]);
  }

  Space& space_;
  Schedule& schedule_;
  const std::optional<Stage> epilogue_;
  const Stage stage_;
  const ContractionPlan plan_;
  /// The block that multiplies, and the one that adds up its partial results.
  BlockRef block_;
  std::optional<BlockRef> total_;
  /// The epilogue, or what copies the results out of their cache.
  std::optional<BlockRef> consumer_;
  /// By position.
  SizedLoops loops_;
  Pieces rows_;
  Pieces depth_;
  /// Each begins with the one before: the loops that threads share, those over blocks, and those over tiles.
  SizedLoops shared_;
  SizedLoops blocks_;
  SizedLoops tiles_;
  SizedLoops tile_;
  SizedLoops step_;
};

}  // namespace

bool is_contraction(const Stage& stage) {
  const auto is_operand = [&](const Stage::Access& read) {
    for (Position loop = 0; loop < stage.loops.size(); ++loop)
      if (stage.loops[loop].reduces && varies(read, loop)) return true;
    return false;
  };
  return stage.combiner && std::ranges::count_if(stage.reads, is_operand) >= 2;
}

bool schedule_contraction(Space& space, const Stage& stage) {
  if (!is_contraction(stage)) return false;
  ContractionSteps(space, stage).take();
  return true;
}

}  // namespace tirproof::detail::tune
