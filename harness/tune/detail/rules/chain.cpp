// Two contractions with a reduction between them, as in attention, are computed together for a tile of rows
// at a time, so that what passes between them never leaves the caches. The lanes run along the rows. So each
// lane does what one row did, in the same order: nothing is summed across lanes, and the proof is exact.
//
//   for batch, tile of rows:           parallel; operands whose rows are apart are transposed here
//     for tile of keys:                the first contraction, its scale and the maximum
//     for key:                         each further pass: the exponentials and their sum
//     for block of keys:               the last elementwise stage, and the second contraction
#include <algorithm>
#include <numeric>

#include "harness/tune/detail/rules/loops.h"
#include "harness/tune/detail/rules/packing.h"
#include "harness/tune/detail/rules/rules.h"
#include "ir/core/search.h"

namespace tirproof::detail::tune {
namespace {

/// With fewer accumulators, a tile waits for each multiply-add.
constexpr std::int64_t kAmpleAccumulators = 16;
/// With more multiply-adds for each element that passes between them, as round the norm of a transformer,
/// two contractions gain more from packed operands than from fusion.
constexpr std::int64_t kMostTermsToFuse = 512;
/// The place in a loop's body that `compute_at` reads as the earliest.
constexpr int kFirst = -2;

struct Link {
  Stage stage;
  /// The variables of its loops over the batches, and last that over the rows.
  std::vector<Var> shared;
};

struct Chain {
  /// In the program's order, from the first contraction to the second.
  std::vector<Link> links;
  /// What follows the second, and may read the other links too.
  std::optional<Link> epilogue;
};

std::size_t loop_of(const Stage& stage, const Var& var) {
  for (std::size_t i = 0; i < stage.loops.size(); ++i)
    if (stage.loops[i].var.same_as(var)) return i;
  throw InputError("a link of the chain writes one row only");
}

/// The first dimension whose index uses `var`; the rank if there is none.
std::size_t dimension_using(const Stage::Access& access, const Var& var) {
  return std::ranges::find_if(access.indices, [&](const Expr& index) { return uses(index, var); }) -
         access.indices.begin();
}

bool rows_are_last(const Link& link) { return link.stage.write.indices.back().same_as(link.shared.back()); }

/// The index that `to` has where `from` has each of `vars`. Nothing unless each is an index by itself, in
/// both.
std::vector<Var> counterparts(const std::vector<Var>& vars, const Stage::Access& from,
                              const Stage::Access& to) {
  std::vector<Var> found;
  for (const Var& var : vars) {
    const std::size_t at = dimension_using(from, var);
    if (at == from.indices.size() || !from.indices[at].same_as(var) || to.indices[at].op() != Op::Var)
      return {};
    found.push_back(to.indices[at]);
  }
  return found;
}

const Stage::Access* read_of(const Stage& reader, const Stage& writer) {
  const auto found = std::ranges::find(reader.reads, writer.write.buffer, &Stage::Access::buffer);
  return found != reader.reads.end() ? &*found : nullptr;
}

/// The spatial loops that `operand` follows. The longest of those that another operand ignores is put last.
std::vector<Var> batches_and_rows(const Stage& contraction, const Stage::Access& operand) {
  std::vector<Var> vars;
  const Stage::Loop* row = nullptr;
  for (std::size_t i = 0; i < contraction.loops.size(); ++i) {
    const Stage::Loop& loop = contraction.loops[i];
    if (loop.reduces || operand.strides[i] == 0) continue;
    vars.push_back(loop.var);
    const auto ignores = [&](const Stage::Access& read) { return read.strides[i] == 0; };
    if (std::ranges::any_of(contraction.reads, ignores) && (row == nullptr || loop.extent >= row->extent))
      row = &loop;
  }
  if (row == nullptr) return {};
  std::ranges::stable_partition(vars, [&](const Var& var) { return !var.same_as(row->var); });
  return vars;
}

/// Goes back from `second` through the stages that only the chain reads, one row for each of its own.
std::optional<Chain> find_chain(Space& space, const Stage& second, const Stage::Access& operand) {
  Chain chain{.links = {{second, batches_and_rows(second, operand)}}};
  if (counterparts(chain.links[0].shared, second.write, second.write).empty()) return {};
  std::vector<Link> readers = chain.links;
  if (const std::optional<Stage> after = space.epilogue(second)) {
    Link link{*after, counterparts(chain.links[0].shared, second.write, *read_of(*after, second))};
    if (!link.shared.empty()) readers.push_back(chain.epilogue.emplace(std::move(link)));
  }
  const std::vector<Stage> stages = space.stages();
  for (auto stage = stages.rbegin(); stage != stages.rend(); ++stage) {
    if (stage->block.id == second.block.id || stage->write.param || !stage->other_writes.empty()) continue;
    std::vector<std::vector<Var>> views;
    for (const Link& reader : readers) {
      if (const Stage::Access* read = read_of(reader.stage, *stage))
        views.push_back(counterparts(reader.shared, *read, stage->write));
    }
    const auto differs = [&](const std::vector<Var>& view) { return view.empty() || !equal(view, views[0]); };
    if (views.empty() || views.size() != space.readers(*stage).size() || std::ranges::any_of(views, differs))
      continue;
    readers.push_back(*chain.links.insert(chain.links.begin(), {*stage, views[0]}));
    if (!is_contraction(*stage)) continue;
    const auto reduces = [](const Link& link) { return link.stage.reduces(); };
    return std::ranges::count_if(chain.links, reduces) > 2 ? std::optional(chain) : std::nullopt;
  }
  return {};
}

class ChainSteps {
public:
  ChainSteps(Space& space, const Chain& chain)
      : space_(space), schedule_(space.schedule), chain_(chain), lanes_(space.machine.lanes(Type::Float32)) {}

  void take() {
    const std::vector<Link>& links = chain_.links;
    const Link& second = links.back();
    const Link result = chain_.epilogue ? *chain_.epilogue
                                        : copy_link(schedule_.cache_write(second.stage.block, 0, "local"),
                                                    second, second.stage.write);
    for (const Link& link : links) copy_operands(link);
    tile_rows();
    const LoopRef block_of_keys = tile_second();
    schedule_.reverse_compute_at(result.stage.block, tiles_.back());

    std::vector<Link> in_passes(links.begin(), links.end() - 1);
    const Link& last = links[links.size() - 2];
    if (!last.stage.reduces() && space_.readers(last.stage).size() == 1 &&
        read_of(second.stage, last.stage)) {
      schedule_.compute_at(last.stage.block, block_of_keys);
      put_rows_inside(last, depth_of(last, block_of_keys));
      in_passes.pop_back();
    }
    for (auto link = in_passes.rbegin(); link != in_passes.rend(); ++link)
      schedule_.compute_at(link->stage.block, tiles_.back());
    for (const Link& copy : copies_)
      schedule_.compute_at(copy.stage.block, tiles_.back(), /*preserve_unit_loops=*/false, kFirst);
    arrange_passes(in_passes);

    for (const Link& copy : copies_) transpose(copy, /*to_lanes=*/true);
    transpose(result, /*to_lanes=*/false);
    for (const Link& link : links) {
      put_rows_last(link);
      schedule_.vectorize(schedule_.get_loops(link.stage.block).back());
    }
    for (const LoopRef& loop : unrolled_) schedule_.unroll(loop);
    if (worth_threads(space_, second.stage.iterations()))
      for (const LoopRef& loop : tiles_) schedule_.parallel(loop);
    for (const Link& link : links) take_init_out(link);
    prefetch(result);
  }

private:
  void tile_rows() {
    const auto& [stage, shared] = chain_.links.back();
    const std::vector<LoopRef> loops = schedule_.get_loops(stage.block);
    for (const Var& var : shared) tiles_.push_back(loops[loop_of(stage, var)]);
    const std::int64_t most = (stage.loops[loop_of(stage, shared.back())].extent + lanes_ - 1) / lanes_;
    vectors_ = space_.choose("vectors", {1, 2, 3, 4, 6},
                             std::min<std::int64_t>(space_.machine.vector_registers / 8, most));
    tiles_.back() = schedule_.split(tiles_.back(), {{}, vectors_ * lanes_})[0];
    std::vector<LoopRef> order = tiles_;
    for (const LoopRef& loop : schedule_.get_loops(stage.block)) {
      const auto is_same = [&](const LoopRef& other) { return other.var.same_as(loop.var); };
      if (std::ranges::none_of(tiles_, is_same)) order.push_back(loop);
    }
    schedule_.reorder(order);
  }

  /// The loops of one link, from some depth on.
  struct OwnLoops {
    std::vector<LoopRef> spatial, reducing;
    LoopRef rows;
  };

  OwnLoops own_loops(const Link& link, std::size_t depth) {
    const Stage placed = space_.placed(link.stage.block, depth);
    const Expr& row = placed.write.indices[dimension_using(link.stage.write, link.shared.back())];
    const std::vector<LoopRef> loops = schedule_.get_loops(link.stage.block);
    OwnLoops own;
    for (std::size_t i = 0; i < placed.loops.size(); ++i) {
      if (uses(row, placed.loops[i].var)) {
        own.rows = loops[depth + i];
      } else {
        (placed.loops[i].reduces ? own.reducing : own.spatial).push_back(loops[depth + i]);
      }
    }
    if (!own.rows.var) throw InputError("a link of the chain has no loop over the rows");
    return own;
  }

  std::size_t depth_of(const Link& link, const LoopRef& outer) {
    const std::vector<LoopRef> loops = schedule_.get_loops(link.stage.block);
    return std::ranges::find(loops, outer.var.node(), [](const LoopRef& loop) { return loop.var.node(); }) -
           loops.begin() + 1;
  }

  /// Returns the loops round the rows, outermost first.
  std::vector<LoopRef> put_rows_inside(const Link& link, std::size_t depth) {
    const OwnLoops own = own_loops(link, depth);
    std::vector<LoopRef> order = own.spatial;
    order.insert(order.end(), own.reducing.begin(), own.reducing.end());
    order.push_back(own.rows);
    if (order.size() > 1) schedule_.reorder(order);
    order.pop_back();
    return order;
  }

  /// Orders a contraction as `outer, tile, reduction, column, row`, where the last two are kept in registers.
  /// Returns the loop over tiles.
  LoopRef tile_registers(const Link& link, OwnLoops own, std::vector<LoopRef> outer) {
    if (own.spatial.empty()) throw InputError("the contraction has one result for each row");
    const std::int64_t room = (space_.machine.vector_registers - 1) / vectors_ - 1;
    std::vector<std::int64_t> heights(room);
    std::iota(heights.begin(), heights.end(), 1);
    std::int64_t guess = room;
    const std::int64_t extent = space_.size(schedule_.get(own.spatial.back()).as<For>()->extent);
    for (const std::int64_t height : heights)
      if (extent % height == 0 && height * vectors_ >= kAmpleAccumulators) guess = height;
    const std::vector<LoopRef> parts = schedule_.split(
        own.spatial.back(), {{}, space_.choose(link.stage.block.name + ".columns", heights, guess)});
    own.spatial.back() = parts[0];
    for (const auto& more : {own.spatial, own.reducing, std::vector{parts[1], own.rows}})
      outer.insert(outer.end(), more.begin(), more.end());
    schedule_.reorder(outer);
    unrolled_.push_back(parts[1]);
    return parts[0];
  }

  /// A block of its operand stays in the first cache while each tile of columns passes over it.
  LoopRef tile_second() {
    const Link& link = chain_.links.back();
    OwnLoops own = own_loops(link, tiles_.size());
    const std::int64_t fits = space_.machine.l1 / 2 / (vectors_ * space_.machine.vector_bits / 8);
    const std::int64_t extent = space_.size(schedule_.get(own.reducing[0]).as<For>()->extent);
    const std::int64_t keys = space_.choose("keys", {16, 32, 64, 128, 256}, std::min(fits, extent));
    const std::vector<LoopRef> parts = schedule_.split(own.reducing[0], {{}, keys});
    own.reducing[0] = parts[1];
    tile_registers(link, own, {parts[0]});
    return parts[0];
  }

  /// `copy` is a new cache of what `link` accesses.
  Link copy_link(const BlockRef& copy, const Link& link, const Stage::Access& access) {
    const Stage stage = space_.placed(copy, 0);
    return {stage, {stage.write.indices[dimension_using(access, link.shared.back())]}};
  }

  /// Those whose rows lie apart, so that the copies can be transposed.
  void copy_operands(const Link& link) {
    for (const Stage::Access& read : link.stage.reads) {
      const auto writes_it = [&](const Link& other) { return other.stage.write.buffer == read.buffer; };
      if (read.strides[loop_of(link.stage, link.shared.back())].value_or(0) <= 1 ||
          !can_pack(link.stage, read) || std::ranges::any_of(chain_.links, writes_it))
        continue;
      const Stmt block = schedule_.get(link.stage.block);
      const std::vector<Region>& regions = block.as<Block>()->reads;
      const auto region =
          static_cast<int>(std::ranges::find(regions, read.buffer, &Region::buffer) - regions.begin());
      copies_.push_back(
          copy_link(schedule_.cache_read(link.stage.block, region, "local", {link.stage.block}), link, read));
    }
  }

  /// Schedules a copy to the layout in which the rows are lanes, or from it.
  void transpose(const Link& copy, bool to_lanes) {
    std::vector<LoopRef> loops = put_rows_inside(copy, tiles_.size());
    loops.push_back(schedule_.get_loops(copy.stage.block).back());
    if (to_lanes) put_rows_last(copy);
    const std::size_t rows = loops.size() - 1;
    if (rows == 0 || rows_are_last(copy)) return schedule_.vectorize(loops.back());
    transpose_in_squares(space_, loops, to_lanes ? rows - 1 : rows, to_lanes ? rows : rows - 1);
  }

  /// Each link joins the loop of the one before it, unless it must wait for a reduction of that loop to end.
  void arrange_passes(const std::vector<Link>& links) {
    std::optional<LoopRef> pass = tile_registers(links[0], own_loops(links[0], tiles_.size()), {});
    std::vector<const Stage*> streamed{&links[0].stage}, unfinished;
    for (auto link = links.begin() + 1; link != links.end(); ++link) {
      const auto is_read = [&](const Stage* stage) { return read_of(link->stage, *stage) != nullptr; };
      const bool joins = pass && std::ranges::any_of(streamed, is_read) &&
                         std::ranges::none_of(unfinished, is_read) &&
                         space_.choose_whether("join_" + link->stage.block.name, true);
      if (joins) {
        schedule_.reverse_compute_at(link->stage.block, *pass);
        const std::vector<LoopRef> loops = put_rows_inside(*link, depth_of(*link, *pass));
        if (streamed[0] == &links[0].stage && !loops.empty()) unrolled_.push_back(loops.back());
      } else {
        const std::vector<LoopRef> loops = put_rows_inside(*link, tiles_.size());
        pass = loops.empty() ? std::nullopt : std::optional(loops.back());
        streamed.clear();
        unfinished.clear();
      }
      (link->stage.reduces() ? unfinished : streamed).push_back(&link->stage);
    }
  }

  void put_rows_last(const Link& link) {
    if (!rows_are_last(link))
      put_last(schedule_, link.stage.block, link.stage, loop_of(link.stage, link.shared.back()));
  }

  void take_init_out(const Link& link) {
    const Stmt block = schedule_.get(link.stage.block);
    if (!block.as<Block>()->init) return;
    for (const LoopRef& loop : schedule_.get_loops(link.stage.block)) {
      const auto reduces = [&](const Axis& axis) {
        return axis.kind == AxisKind::Reduce && uses(axis.binding, loop.var);
      };
      if (std::ranges::none_of(block.as<Block>()->axes, reduces)) continue;
      schedule_.decompose_reduction(link.stage.block, loop);
      return;
    }
  }

  /// The transpositions are too short to hide a wait for memory.
  void prefetch(const Link& result) {
    Value::Dict distances;
    const auto add = [&](const Stage::Access& access, int tiles_ahead) {
      if (access.param && 2 * access.bytes > space_.machine.l2)
        distances.emplace_back(access.buffer->name, tiles_ahead);
    };
    if (!copies_.empty()) add(copies_[0].stage.reads[0], 1);
    add(result.stage.write, 0);
    if (!distances.empty() && space_.choose_whether("prefetch", true))
      schedule_.annotate(tiles_.back(), "prefetch", distances);
  }

  Space& space_;
  Schedule& schedule_;
  const Chain& chain_;
  const std::int64_t lanes_;
  std::int64_t vectors_ = 1;
  /// The loops over the batches, and that over the tiles of rows.
  std::vector<LoopRef> tiles_;
  std::vector<LoopRef> unrolled_;
  std::vector<Link> copies_;
};

bool is_worth_fusing(const Chain& chain, const Machine& machine) {
  const auto& [second, shared] = chain.links.back();
  // With a few rows, as when one token is decoded, most lanes would be idle.
  if (4 * second.loops[loop_of(second, shared.back())].extent < 3 * machine.lanes(Type::Float32))
    return false;
  const Stage& first = chain.links.front().stage;
  const std::int64_t passed = first.write.bytes / static_cast<std::int64_t>(bytes(first.write.buffer->type));
  return first.iterations() + second.iterations() <= kMostTermsToFuse * passed;
}

}  // namespace

bool schedule_chain(Space& space, const Stage& stage) {
  if (!is_contraction(stage)) return false;
  for (const Stage::Access& operand : stage.reads) {
    const std::optional<Chain> chain = operand.param ? std::nullopt : find_chain(space, stage, operand);
    if (!chain || !is_worth_fusing(*chain, space.machine)) continue;
    ChainSteps(space, *chain).take();
    return true;
  }
  return false;
}

}  // namespace tirproof::detail::tune
