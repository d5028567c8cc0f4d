// cache_read and cache_write: a buffer is staged through a copy of it in another scope.
//
// The copy goes between the block that writes the buffer and the first that reads it, in the innermost loop
// that holds both. It covers the box that has been written by then, clipped to what the writer ever reaches,
// so that it moves no element that has no value. Only the blocks up to the next write use the cache.
#include <algorithm>

#include "schedule/analysis/instances.h"
#include "schedule/analysis/stages.h"
#include "schedule/steps/primitive.h"

namespace tirproof::detail::sched {
namespace {

using Blocks = std::vector<Stmt>;

bool is_among(const Stmt& block, const Blocks& blocks) {
  return std::ranges::count(blocks, block.node(), &Stmt::node) != 0;
}

bool holds_guard(const Stmt& stmt) {
  return stmt.as<If>() != nullptr || (stmt.as<Block>() != nullptr && stmt.as<Block>()->predicate) ||
         std::ranges::any_of(children(stmt), holds_guard);
}

// Before item `index` of the body of a loop, or of the scope.
struct Place {
  Site parent;
  std::size_t index = 0;

  bool in_loop() const { return parent.stmt().as<For>() != nullptr; }
  std::vector<Stmt> items() const { return items_of(in_loop() ? parent.loop().body : parent.block().body); }
};

// As late as can be between `writer` and a later `reader`, in the innermost loop that holds both.
Place place_between(const Site& writer, const Stmt& reader) {
  Place place{writer.scope()};
  for (std::size_t depth = place.parent.path.size(); depth < writer.path.size(); ++depth) {
    if (writer.path[depth].as<For>() != nullptr && reader && contains(writer.path[depth], reader))
      place.parent = writer.at(depth);
  }
  const std::vector<Stmt> items = place.items();
  while (place.index < items.size() && !(reader && contains(items[place.index], reader))) ++place.index;
  return place;
}

// The elements that a block may ever touch, going by the conditions that it runs under.
Box reach_of(const Function& function, const Site& block, Side side, const Buffer& buffer) {
  Arith arith = arith_inside(function, block);
  arith.assume(conjunction(instance_conditions(function, block)));
  Box box = whole_box(buffer);
  if (std::ranges::count(regions_of(block.block(), side), buffer, &Region::buffer) != 1) return box;
  const Box& touched = std::ranges::find(regions_of(block.block(), side), buffer, &Region::buffer)->ranges;
  for (std::size_t d = 0; d < box.size(); ++d) {
    const std::int64_t low = std::max<std::int64_t>(arith.bounds(touched[d].min).low, 0);
    const std::int64_t end = arith.bounds(touched[d].min + touched[d].extent).high;
    const Type type = box[d].extent.type();
    if (box[d].extent.as_int())
      box[d] = {make_int(low, type),
                make_int(std::max(low, std::min(end, box[d].extent.int_value())) - low, type)};
  }
  return box;
}

class Cache {
public:
  explicit Cache(Call& call)
      : call_(call),
        side_(call.buffer().side),
        block_(call.subject()),
        scope_(block_.scope()),
        siblings_(child_blocks(scope_.stmt())),
        buffer_(region_at(block_.block(), call.buffer()).buffer) {
    require_known_scope(call.text("storage_scope"));
    if (!is_among(block_.stmt(), siblings_))
      refuse("{} is part of a T.init; call decompose_reduction first", describe(block_.stmt()));
    for (const Site& site : call.sites("consumer_blocks")) {
      const auto outer = std::ranges::find_if(siblings_, [&](const Stmt& it) { return site.is_within(it); });
      if (outer == siblings_.end() || !reads(*outer))
        refuse("{} is no reader of {} beside {}", describe(site.stmt()), buffer_->name,
               describe(block_.stmt()));
      named_.push_back(*outer);
    }
  }

  // The readers between the same two writes as the block share a copy, made after the first of those writes.
  Value cache_read() {
    const auto is_writer = [&](const Stmt& it) { return writes(it); };
    const bool only_writer = std::ranges::count_if(siblings_, is_writer) == 1;
    const auto anchor = named_.empty()
                            ? position_of(block_.stmt())
                            : std::ranges::find_first_of(siblings_, named_, {}, &Stmt::node, &Stmt::node);
    // As in TVM, a buffer's one writer keeps reading the buffer, and the copy is for those after it.
    const bool after_anchor = only_writer && named_.empty() && writes(*anchor);
    auto first = after_anchor ? anchor + 1 : anchor;
    while (first != siblings_.begin() && !writes(first[-1])) --first;
    const auto last =
        writes(*anchor) && !after_anchor ? anchor + 1 : std::find_if(anchor + 1, siblings_.cend(), is_writer);
    Blocks readers = named_;
    if (named_.empty())
      std::copy_if(first, last, std::back_inserter(readers), [&](const Stmt& it) { return reads(it); });

    if (named_.empty() && std::ranges::any_of(siblings_, [&](const Stmt& it) {
          return reads(it) && !writes(it) && !is_among(it, readers);
        }))
      call_.step.warnings.push_back(fmt::format(
          "readers across another write of {} keep reading it; TVM sends them to the copy", buffer_->name));

    if (first == siblings_.begin()) return stage({scope_}, box_of_scope(), whole_box(buffer_), readers, {});
    const Site writer = find_again(call_.function, first[-1]);
    const auto reader = std::ranges::find_first_of(siblings_, readers, {}, &Stmt::node, &Stmt::node);
    const Place place = place_between(writer, reader == siblings_.end() ? Stmt() : *reader);
    if (only_writer && (readers.empty() || !is_parameter(call_.function, buffer_)))
      return stage(place, written_before(place), reach_of(call_.function, writer, Side::Write, buffer_),
                   readers, {});
    // What this scope has not written may be read too.
    const auto read = footprint(make_sequence(place.items()), Side::Read, buffer_, arith_in(place));
    return stage(place, place.in_loop() && read ? *read : box_of_scope(), whole_box(buffer_), readers, {});
  }

  Value cache_write() {
    const auto here = position_of(block_.stmt());
    const bool started_elsewhere =
        (!block_.block().init && has_axis(block_.block(), AxisKind::Reduce)) ||
        std::any_of(siblings_.cbegin(), here, [&](const Stmt& it) { return writes(it); });
    if (started_elsewhere && reads(*here)) {
      refuse(
          "{} builds on what was in {} before it; call cache_write before decompose_reduction, or use "
          "cache_inplace",
          describe(*here), buffer_->name);
    }
    const auto next = std::find_if(here + 1, siblings_.cend(), [&](const Stmt& it) {
      return writes(it) || (reads(it) && !is_among(it, named_));
    });
    if (holds_guard(block_.block().body))
      call_.step.warnings.push_back(
          fmt::format("the copy is sized by what {} declares; TVM may be misled by the guard inside it",
                      describe(*here)));
    const Place place = place_between(block_, next == siblings_.end() ? Stmt() : *next);
    return stage(place, written_before(place), reach_of(call_.function, block_, Side::Write, buffer_), named_,
                 block_.stmt());
  }

private:
  bool reads(const Stmt& block) const { return declares(*block.as<Block>(), Side::Read, buffer_); }
  bool writes(const Stmt& block) const { return declares(*block.as<Block>(), Side::Write, buffer_); }
  Blocks::const_iterator position_of(const Stmt& block) const {
    return std::ranges::find(siblings_, block.node(), &Stmt::node);
  }

  Arith arith_in(const Place& place) const { return arith_inside(call_.function, place.parent); }

  Box box_of_scope() const {
    const auto& regions = scope_.block().reads;
    if (scope_.block().axes.empty() || std::ranges::count(regions, buffer_, &Region::buffer) != 1)
      return whole_box(buffer_);
    return std::ranges::find(regions, buffer_, &Region::buffer)->ranges;
  }

  Box written_before(const Place& place) const {
    std::vector<Stmt> items = place.items();
    items.resize(place.index);
    if (side_ == Side::Write) std::erase_if(items, [&](const Stmt& item) { return !block_.is_within(item); });
    const auto box = footprint(make_sequence(items), Side::Write, buffer_, arith_in(place));
    if (!box) refuse("there is no place for a copy of {} between its writer and its reader", buffer_->name);
    return *box;
  }

  // Copies `box` at `place`. The `readers` then read the cache, and `writer` writes it.
  Value stage(const Place& place, const Box& box, const Box& bounds, const Blocks& readers,
              const Stmt& writer) {
    const Arith arith = arith_in(place);
    std::vector<Clipped> parts;
    for (std::size_t d = 0; d < box.size(); ++d) parts.push_back(clip(box[d], bounds[d], arith));
    // As in TVM, a cache that is copied once in its scope is no larger than what is copied.
    const bool compact =
        !place.in_loop() && std::ranges::none_of(parts, [](const Clipped& it) { return it.low || it.end; });
    BufferNode description = *buffer_in_scope(buffer_, call_.text("storage_scope"));
    origin_.assign(box.size(), 0);
    for (std::size_t d = 0; compact && d < box.size(); ++d) {
      description.shape[d] = cast(description.shape[d].type(), parts[d].range.extent);
      origin_[d] = parts[d].range.min;
    }
    cache_ = make_buffer(std::move(description));

    const Stmt copy = simplify_bindings(copy_nest(parts, arith), arith);
    std::vector<Stmt> items = place.items();
    items.insert(items.begin() + static_cast<std::ptrdiff_t>(place.index), copy);
    Block scope = scope_.block();
    scope.body = make_sequence(items);
    if (place.in_loop()) {
      Function staged = call_.function;
      replace(staged, place.parent, with_body(place.parent.stmt(), scope.body));
      scope = find_again(staged, scope_.stmt()).block();
    }
    scope.body = with_users_redirected(scope.body, readers, writer, arith);
    scope.allocations.push_back(cache_);
    replace(call_.function, scope_, scope_.stmt().with(std::move(scope)));
    return call_.ref(outer_blocks(copy)[0]);
  }

  Stmt copy_nest(const std::vector<Clipped>& parts, const Arith& arith) const {
    Block block{.name = cache_->name};
    std::vector<VarRange> loops;
    std::vector<Expr> conditions;
    std::vector<Expr> in_cache;
    std::vector<Expr> in_buffer;
    for (std::size_t d = 0; d < parts.size(); ++d) {
      const Type type = cache_->shape[d].type();
      loops.push_back({make_var(fmt::format("ax{}", d), type), {0, parts[d].range.extent}});
      const Expr element = parts[d].range.min + loops[d].var;
      for (const Expr& condition : parts[d].conditions(element)) conditions.push_back(condition);
      const Var axis = make_var(fmt::format("v{}", d), type);
      block.axes.push_back({axis, AxisKind::Spatial, {0, cache_->shape[d]}, element - origin_[d]});
      in_cache.push_back(axis);
      in_buffer.push_back(arith.simplify(origin_[d] + axis));
    }
    block.predicate = conjunction(conditions);
    Expr from = make_load(buffer_, in_buffer);
    Expr to = make_load(cache_, in_cache);
    if (side_ == Side::Write) std::swap(from, to);
    block.reads = {{from.buffer(), point_box(from.args())}};
    block.writes = {{to.buffer(), point_box(to.args())}};
    block.body = block_.stmt().with(Store{to.buffer(), to.args(), from});
    return make_nest(loops, block_.stmt().with(std::move(block)));
  }

  Stmt with_users_redirected(const Stmt& stmt, const Blocks& readers, const Stmt& writer,
                             const Arith& arith) {
    if (stmt.as<Block>() == nullptr)
      return map_children(
          stmt, [&](const Stmt& child) { return with_users_redirected(child, readers, writer, arith); });
    if (is_among(stmt, readers) && !stmt.same_as(writer))
      return to_cache(stmt, writes(stmt) ? std::optional(Side::Read) : std::nullopt, arith);
    if (!stmt.same_as(writer)) return stmt;
    // A reduction reads what it has itself written, but `A[i] += x` reads what was there before.
    const Block& block = *stmt.as<Block>();
    const bool in_place =
        !block.init && block.body.as<Store>() != nullptr && accesses(block.body, Side::Read, buffer_);
    if (in_place)
      call_.step.warnings.push_back(fmt::format("{} still reads {}; in TVM it reads the unfilled cache",
                                                describe(stmt), buffer_->name));
    return to_cache(stmt, in_place ? std::optional(Side::Write) : std::nullopt, arith);
  }

  // Redirects the accesses of one side, or all of them.
  Stmt to_cache(const Stmt& block, std::optional<Side> only, const Arith& arith) const {
    const bool shifts = !std::ranges::all_of(origin_, [](const Expr& start) { return start.is_int(0); });
    if (!only && !shifts) return redirect(block, buffer_, cache_);
    const auto moves = [&](Side side, const Buffer& buffer) {
      return buffer == buffer_ && only.value_or(side) == side;
    };
    const auto move_region = [&](Side side, Region& region) {
      if (!moves(side, region.buffer)) return;
      region.buffer = cache_;
      for (std::size_t d = 0; shifts && d < origin_.size(); ++d)
        region.ranges[d].min = arith.simplify(region.ranges[d].min - origin_[d]);
    };
    const Stmt moved = rewrite(block, [&](const Stmt& stmt) {
      return map_own_accesses(stmt, [&](Side side, Buffer& buffer, Indices& indices) {
        if (!moves(side, buffer)) return;
        buffer = cache_;
        for (std::size_t d = 0; shifts && d < indices.size(); ++d)
          indices[d] = arith.simplify(indices[d] - origin_[d]);
      });
    });
    return rewrite(moved, [&](const Stmt& stmt) {
      if (stmt.as<Block>() == nullptr) return stmt;
      Block copy = *stmt.as<Block>();
      for (Region& region : copy.reads) move_region(Side::Read, region);
      for (Region& region : copy.writes) move_region(Side::Write, region);
      for (View& view : copy.views) {
        if (only && view.source.buffer == buffer_)
          refuse("{} both reads and writes {}, through T.match_buffer", describe(block), buffer_->name);
        move_region(side_, view.source);
      }
      return stmt.with(std::move(copy));
    });
  }

  Call& call_;
  Side side_;
  Site block_;
  Site scope_;
  const Blocks siblings_;
  Buffer buffer_;
  /// The siblings that hold the given consumer blocks.
  Blocks named_;
  Buffer cache_;
  /// The element of the buffer at which the cache starts.
  std::vector<Expr> origin_;
};

}  // namespace

Family cache_primitives() {
  const Parameter consumers{"consumer_blocks", Takes::Blocks, Value(Value::List{})};
  return {
      {"cache_read",
       {kBlock, kReadIndex, kScope, consumers},
       [](Call& call) { return Cache(call).cache_read(); }},
      {"cache_write",
       {kBlock, kWriteIndex, kScope, consumers},
       [](Call& call) { return Cache(call).cache_write(); }},
  };
}

}  // namespace tirproof::detail::sched
