// A stage and those that lead to it are computed a tile at a time, so that what passes between them stays in
// a cache. Only a loop that every one of them follows can be tiled without repeating work: the rows of a
// softmax, but not its columns, which the maximum of a row ignores.
#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "harness/tune/detail/rules/loops.h"
#include "harness/tune/detail/rules/rules.h"
#include "ir/core/visit.h"

namespace tirproof::detail::tune {
namespace {

struct Member {
  Stage stage;
  /// From a loop of the last stage to the loop of this one that follows it.
  std::map<std::size_t, std::size_t> follows;
};

struct Group {
  /// Each comes after its readers.
  std::vector<Member> members;
  /// The last stage's loops that all follow.
  std::set<std::size_t> shared;
  /// Those along which neighbouring tiles of some producer overlap.
  std::set<std::size_t> overlapping;
};

bool writes(const Stage& stage, const Buffer& buffer) {
  return stage.write.buffer == buffer ||
         std::ranges::count(stage.other_writes, buffer, &Stage::Access::buffer) != 0;
}

/// The loop of `producer` that moves with the group's loop `shared` in every read of its result.
std::optional<std::size_t> follower(const Group& group, const Stage& producer, std::size_t shared,
                                    bool& overlaps) {
  std::optional<std::size_t> dim;
  for (const Member& reader : group.members) {
    const std::size_t own = reader.follows.at(shared);
    const Var& var = reader.stage.loops[own].var;
    const auto moves = [&](const Expr& index) { return uses(index, var); };
    for (const Stage::Access& read : reader.stage.reads) {
      if (!writes(producer, read.buffer)) continue;
      const auto at =
          static_cast<std::size_t>(std::ranges::find_if(read.indices, moves) - read.indices.begin());
      if (!read.strides[own] || std::ranges::count_if(read.indices, moves) != 1 || dim.value_or(at) != at)
        return {};
      overlaps |= !read.indices[at].same_as(var);
      dim = at;
    }
  }
  if (!dim || *dim >= producer.write.indices.size()) return {};
  for (std::size_t i = 0; i < producer.loops.size(); ++i)
    if (producer.loops[i].var.same_as(producer.write.indices[*dim])) return i;
  return {};
}

/// The most iterations of the stage and of those that lead to it.
std::int64_t heaviest_before(const std::vector<Stage>& stages, std::size_t last) {
  std::vector<const Stage*> found{&stages[last]};
  std::int64_t most = stages[last].iterations();
  for (std::size_t i = last; i-- > 0;) {
    const auto reads_it = [&](const Stage* reader) {
      return std::ranges::any_of(reader->reads,
                                 [&](const auto& read) { return writes(stages[i], read.buffer); });
    };
    if (std::ranges::none_of(found, reads_it)) continue;
    found.push_back(&stages[i]);
    most = std::max(most, stages[i].iterations());
  }
  return most;
}

Group gather(Space& space, const Stage& last) {
  constexpr std::int64_t kNegligibleShare = 16;
  Group group{.members = {{last}}};
  for (std::size_t i = 0; i < last.loops.size(); ++i) {
    if (last.loops[i].reduces || (last.loops[i].extent == 1 && !last.loops[i].symbolic)) continue;
    group.shared.insert(i);
    group.members[0].follows[i] = i;
  }
  const auto is_member = [&](const BlockRef& block) {
    return std::ranges::any_of(group.members, [&](const Member& m) { return m.stage.block.id == block.id; });
  };
  const std::vector<Stage> stages = space.stages();
  for (std::size_t i = stages.size(); i-- > 0;) {
    const std::vector<BlockRef> readers = space.readers(stages[i]);
    if (stages[i].write.param || readers.empty() || !std::ranges::all_of(readers, is_member)) continue;
    Member member{stages[i]};
    std::set<std::size_t> shared, overlapping = group.overlapping;
    for (const std::size_t loop : group.shared) {
      bool overlaps = false;
      const std::optional<std::size_t> own = follower(group, stages[i], loop, overlaps);
      if (!own) continue;
      member.follows[loop] = *own;
      shared.insert(loop);
      if (overlaps) overlapping.insert(loop);
    }
    const bool small = heaviest_before(stages, i) * kNegligibleShare <= last.iterations();
    if (shared.empty() || (small && shared != group.shared)) continue;
    group.members.push_back(std::move(member));
    group.shared = std::move(shared);
    group.overlapping = std::move(overlapping);
  }
  return group;
}

/// The bytes that the group reads more than once or passes between its stages.
std::int64_t reused_bytes(const Group& group) {
  std::map<const BufferNode*, int> users;
  std::int64_t sum = 0;
  for (const Member& member : group.members) {
    std::set<const BufferNode*> own;
    const auto count = [&](const Stage::Access& access) {
      if (own.insert(access.buffer.get()).second && ++users[access.buffer.get()] == 2) sum += access.bytes;
    };
    count(member.stage.write);
    std::ranges::for_each(member.stage.reads, count);
  }
  return sum;
}

/// By shared loop; one that is a single tile has none.
using TileSizes = std::map<std::size_t, std::int64_t>;

/// Tiles grow from the innermost outwards, until the reused data fills a cache.
TileSizes tile_sizes(Space& space, const Group& group, bool threads) {
  constexpr std::int64_t kLongestRow = 2048, kOverlappingRows = 16, kMostRows = 16;
  const Machine& machine = space.machine;
  const Stage& last = group.members[0].stage;
  const Member& heaviest =
      *std::ranges::max_element(group.members, {}, [](const Member& m) { return m.stage.iterations(); });
  const std::optional<std::size_t> along = vector_loop(machine, heaviest.stage, Along::AnyLoop);
  std::int64_t tiles = 1;
  for (const std::size_t loop : group.shared) tiles *= last.loops[loop].extent;
  std::int64_t bytes = std::max<std::int64_t>(reused_bytes(group) / tiles, 1);
  std::int64_t rows = 1;
  TileSizes sizes;
  for (auto loop = group.shared.rbegin(); loop != group.shared.rend(); ++loop) {
    const std::int64_t extent = last.loops[*loop].extent;
    const bool in_lanes = heaviest.follows.at(*loop) == along;
    const std::int64_t least = in_lanes                            ? 4 * vector_lanes(machine, heaviest.stage)
                               : group.overlapping.contains(*loop) ? kOverlappingRows
                                                                   : 1;
    const std::int64_t fits = in_lanes ? std::min(machine.l2 / 2 / bytes, kLongestRow)
                                       : std::min(machine.l1 / 2 / bytes, kMostRows / rows);
    const std::int64_t shareable = threads ? tiles / machine.threads : tiles;
    auto guess = static_cast<std::int64_t>(
        std::bit_floor<std::uint64_t>(std::max(least, std::min(fits, 2 * shareable))));
    if (2 * guess > extent && !last.loops[*loop].symbolic) guess = extent;
    while (guess > least && guess > shareable) guess = (guess + 1) / 2;
    std::vector<std::int64_t> candidates;
    for (std::int64_t size = in_lanes ? least / 4 : 1; size < std::min(extent, 16 * guess + 1); size *= 2)
      candidates.push_back(size);
    if (extent <= 16 * guess) candidates.push_back(extent);
    const std::int64_t size = space.choose("tile_" + last.loops[*loop].var.name(), candidates, guess);
    if (size < extent || last.loops[*loop].symbolic) sizes[*loop] = size;
    bytes *= size;
    rows *= in_lanes ? 1 : size;
    tiles = tiles / extent * ((extent + size - 1) / size);
  }
  return sizes;
}

/// Puts the loops over tiles outermost. `loop_for` gives the block's loop for a shared one.
void tile_block(Space& space, const BlockRef& block, const TileSizes& sizes,
                const std::function<LoopRef(std::size_t)>& loop_for) {
  Schedule& schedule = space.schedule;
  std::vector<LoopRef> outer;
  for (const auto& [shared, size] : sizes)
    outer.push_back(size == 1 ? loop_for(shared) : schedule.split(loop_for(shared), {{}, size})[0]);
  const auto node = [](const LoopRef& loop) { return loop.var.node(); };
  const std::vector<LoopRef> now = schedule.get_loops(block);
  std::vector<LoopRef> order = outer;
  std::ranges::copy_if(now, std::back_inserter(order),
                       [&](const LoopRef& loop) { return std::ranges::count(outer, node(loop), node) == 0; });
  if (!std::ranges::equal(order, now, {}, node, node)) schedule.reorder(order);
}

// TVM's `compute_at` drops the guard of a last vector that is partly filled, so such a block is tiled where
// it stands and merged, which gives the same loops in both schedulers.
void attach(Space& space, const Group& group, const TileSizes& sizes, const Member& member,
            const BlockRef& block) {
  Schedule& schedule = space.schedule;
  const Stage& last = group.members[0].stage;
  const LoopRef tile = schedule.get_loops(last.block)[sizes.size() - 1];
  const bool lines_up = std::ranges::all_of(sizes, [&](const auto& size) {
    return !group.overlapping.contains(size.first) &&
           member.stage.loops[member.follows.at(size.first)].extent == last.loops[size.first].extent;
  });
  if (conjuncts(schedule.get(block).as<Block>()->predicate).empty() || !lines_up)
    return schedule.compute_at(block, tile, /*preserve_unit_loops=*/true);
  const Stage partial = space.placed(block, 0);
  const std::vector<LoopRef> loops = schedule.get_loops(block);
  tile_block(space, block, sizes, [&](std::size_t shared) {
    const std::vector<Expr>& indices = member.stage.write.indices;
    const Var& var = member.stage.loops[member.follows.at(shared)].var;
    const Expr& index =
        partial.write.indices[std::ranges::find(indices, var.node(), &Expr::node) - indices.begin()];
    return *std::ranges::find_if(loops, [&](const LoopRef& loop) { return uses(index, loop.var); });
  });
  schedule.merge({schedule.get_loops(block)[sizes.size() - 1], tile});
}

/// While the later passes run over one tile, the memory would be idle.
void prefetch_next_tile(Space& space, const Group& group, const LoopRef& loop) {
  enum Fetched : std::uint8_t { Nothing, Operands, ResultsToo };
  constexpr std::int64_t kFarBeyondCache = 8;
  const Stage::Access& result = group.members[0].stage.write;
  std::map<std::string, std::int64_t> large;
  for (const Member& member : group.members) {
    for (const Stage::Access& read : member.stage.reads)
      if (read.param && 2 * read.bytes > space.machine.l2) large[read.buffer->name] = read.bytes;
  }
  if (large.empty()) return;
  const bool far = std::ranges::any_of(
      large, [&](const auto& each) { return each.second >= kFarBeyondCache * space.machine.l2; });
  const std::int64_t fetched = space.choose("prefetch", {Nothing, Operands, ResultsToo},
                                            far && group.members.size() > 2 ? Operands : Nothing);
  if (fetched == ResultsToo && result.param) large[result.buffer->name] = result.bytes;
  Value::Dict distances;
  for (const auto& [name, bytes] : large) distances.emplace_back(name, 1);
  if (fetched != Nothing) space.schedule.annotate(loop, "prefetch", distances);
}

}  // namespace

bool fuse_producers(Space& space, const Stage& stage) {
  Schedule& schedule = space.schedule;
  const Group group = gather(space, stage);
  const std::vector<LoopRef> loops = schedule.get_loops(stage.block);
  std::vector<std::pair<const Member*, BlockRef>> blocks;
  std::int64_t iterations = 0;
  for (const Member& member : group.members) {
    blocks.emplace_back(&member, member.stage.block);
    for (const BlockRef& partial : reduce_in_lanes(space, member.stage))
      blocks.emplace_back(&member, partial);
    iterations += member.stage.iterations();
  }
  if (blocks.size() == 1) return false;

  const bool threads = worth_threads(space, iterations);
  const TileSizes sizes = tile_sizes(space, group, threads);
  if (!sizes.empty()) {
    tile_block(space, stage.block, sizes, [&](std::size_t shared) { return loops[shared]; });
    for (std::size_t i = 1; i < blocks.size(); ++i)
      attach(space, group, sizes, *blocks[i].first, blocks[i].second);
    const std::vector<LoopRef> tiles = schedule.get_loops(stage.block);
    prefetch_next_tile(space, group, tiles[sizes.size() - 1]);
    for (std::size_t i = 0; threads && i < sizes.size(); ++i) schedule.parallel(tiles[i]);
  }
  for (auto block = blocks.rbegin(); block != blocks.rend(); ++block)
    schedule_loops(space, block->second, sizes.size());
  return true;
}

}  // namespace tirproof::detail::tune
