// Caches that are filled or emptied a tile at a time, where the tile is used: read_at, write_at and
// cache_inplace.
#include <algorithm>

#include "ir/gpu/scope.h"
#include "ir/gpu/thread_axis.h"
#include "schedule/analysis/stages.h"
#include "schedule/steps/primitive.h"

namespace tirproof::detail::sched {
namespace {

// The loops over a box, and the element that they reach.
struct BoxWalk {
  std::vector<VarRange> loops;
  Indices cell;
  /// False where the box sticks out of the buffer.
  Expr inside;
};

BoxWalk walk_box(const Buffer& buffer, const Box& box, Arith arith) {
  BoxWalk walk;
  for (const Range& range : box) {
    const Var var = make_var(fmt::format("ax{}", walk.loops.size()), range.min.type());
    walk.loops.push_back({var, {make_int(0, var.type()), range.extent}});
    walk.cell.push_back(range.min + var);
    arith.bind(var, walk.loops.back().range);
  }
  walk.inside = conjunction(open_bounds(buffer, walk.cell, arith));
  return walk;
}

// One block whose body is the loops, with an axis for each outer loop that moves the tile.
Stmt auto_copy(const Site& loop, const std::string& name, const Buffer& from, const Buffer& to,
               const Box& box, const Arith& arith) {
  const BoxWalk walk = walk_box(from, box, arith);
  const Stmt store = loop.stmt().with(Store{to, walk.cell, make_load(from, walk.cell)});
  Block block{.name = name,
              .reads = {{from, box}},
              .writes = {{to, box}},
              .body = make_nest(walk.loops, guard(store, walk.inside))};
  set_attribute(block.annotations, "auto_copy", {.scalar = make_bool(true)});

  std::vector<Stmt> outer = loop.loops();
  outer.push_back(loop.stmt());
  Substitution axis_of;
  std::vector<Axis> axes;
  for (const Range& range : box) {
    for (const Var& var : free_vars(make_binary(Op::Add, range.min, range.extent))) {
      const auto found =
          std::ranges::find_if(outer, [&](const Stmt& it) { return it.as<For>()->var.same_as(var); });
      if (found == outer.end() || axis_of.contains(var)) continue;
      axis_of[var] = make_var(fmt::format("v{}", axes.size()), var.type());
      axes.push_back({axis_of[var], AxisKind::Spatial, range_of(*found->as<For>()).range, var});
    }
  }
  block = *substitute(loop.stmt().with(std::move(block)), axis_of).as<Block>();
  block.axes = std::move(axes);
  return loop.stmt().with(std::move(block));
}

// The threads of a GPU block share one tile of shared memory.
std::vector<VarRange> threads_that_share(const Site& loop, const std::string& scope) {
  std::vector<VarRange> threads;
  if (!is_shared(parse_scope(scope))) return threads;
  for (const Stmt& stmt : loop.path) {
    const auto* outer = stmt.as<For>();
    if (outer != nullptr && parse_thread_axis(outer->thread).level == ThreadLevel::Thread)
      threads.push_back(range_of(*outer));
  }
  return threads;
}

Value copy_at(Call& call) {
  const Side side = call.buffer().side;
  const Site loop = call.site("loop");
  const Site block = call.site("block");
  const std::string& scope = call.text("storage_scope");
  require_known_scope(scope);
  if (!block.is_within(loop.stmt()) || !block.scope().stmt().same_as(loop.scope().stmt())) {
    refuse("{} is not one of the loops of {}", describe(loop.stmt()), describe(block.stmt()));
  }
  const Buffer buffer = region_at(block.block(), call.buffer()).buffer;
  std::vector<Stmt> items = items_of(loop.loop().body);
  // The cache serves every item of the loop from the first that uses the buffer in this way to the last.
  const auto is_user = [&](const Stmt& item) { return accesses(item, side, buffer); };
  const auto first = std::ranges::find_if(items, is_user);
  const auto end = std::find_if(items.rbegin(), items.rend(), is_user).base();
  const Stmt users = make_sequence({first, end});
  const bool reads = side == Side::Read;
  const std::vector<Stmt> blocks = outer_blocks(users);
  const auto writer =
      std::ranges::find_if(blocks, [&](const Stmt& it) { return accesses(it, Side::Write, buffer); });
  if (writer != blocks.end() && (reads || declares(*writer->as<Block>(), Side::Read, buffer))) {
    refuse("{} is both read and written around {} in {}; choose another loop, or use cache_inplace",
           buffer->name, describe(block.stmt()), describe(loop.stmt()));
  }
  require_only_indexed(users, buffer);

  const Arith arith = arith_inside(call.function, loop);
  const Box box = relax_box(buffer, footprint(users, side, buffer, arith).value_or(whole_box(buffer)),
                            threads_that_share(loop, scope), arith);
  const Buffer cache = buffer_in_scope(buffer, scope);
  const Stmt copy = auto_copy(loop, cache->name, reads ? buffer : cache, reads ? cache : buffer, box, arith);
  const Stmt cached = replace_buffer(users, buffer, cache);
  items.insert(items.erase(first, end), {reads ? copy : cached, reads ? cached : copy});
  replace(call.function, loop, with_body(loop.stmt(), make_sequence(items)));
  allocate_in(call.function, loop.scope().stmt(), cache);
  return call.ref(copy);
}

// Loops around a block that copies one element.
Stmt element_copy(const Site& beside, const std::string& name, const Buffer& from, const Buffer& to,
                  const Box& box, const Arith& arith) {
  const BoxWalk walk = walk_box(from, box, arith);
  Block block{.name = name,
              .predicate = conjunction(
                  {beside.block().predicate ? beside.block().predicate : make_bool(true), walk.inside})};
  for (std::size_t d = 0; d < box.size(); ++d) {
    block.axes.push_back({make_var(fmt::format("v{}", d), walk.cell[d].type()),
                          AxisKind::Spatial,
                          {0, from->shape[d]},
                          walk.cell[d]});
  }
  block.body = beside.stmt().with(Store{to, axis_vars(block), make_load(from, axis_vars(block))});
  return make_nest(walk.loops, beside.stmt().with(with_inferred_regions(std::move(block))));
}

Value cache_inplace(Call& call) {
  const Site site = call.site("block");
  const Stmt scope = site.scope().stmt();
  const Buffer buffer = region_at(site.block(), call.buffer()).buffer;
  require_known_scope(call.text("storage_scope"));
  require_only_indexed(site.stmt(), buffer);
  const Arith arith = arith_at(call.function, site);
  const std::optional<Box> written = footprint(site.stmt(), Side::Write, buffer, arith);
  if (!written) refuse("{} does not write {}; use cache_read", describe(site.stmt()), buffer->name);
  // The block may skip some of what it declares to write, so that is copied in too.
  const Box used = hull(*footprint(site.stmt(), Side::Read, buffer, arith), *written, arith);

  const Buffer cache = buffer_in_scope(buffer, call.text("storage_scope"));
  const std::string name = buffer->name + "_" + call.text("storage_scope");
  const Stmt copy_in = element_copy(site, name, buffer, cache, used, arith);
  const Stmt copy_out = element_copy(site, name, cache, buffer, *written, arith);
  replace(call.function, site,
          make_sequence({copy_in, replace_buffer(site.stmt(), buffer, cache), copy_out}));
  allocate_in(call.function, scope, cache);
  return call.refs({outer_blocks(copy_in).front(), outer_blocks(copy_out).front()});
}

}  // namespace

Family tile_copy_primitives() {
  return {
      {"read_at", {kLoop, kBlock, kReadIndex, kScope}, copy_at},
      {"write_at", {kLoop, kBlock, kWriteIndex, kScope}, copy_at},
      {"cache_inplace", {kBlock, kReadIndex, kScope}, cache_inplace},
  };
}

}  // namespace tirproof::detail::sched
