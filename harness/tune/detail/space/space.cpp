#include "harness/tune/detail/space/space.h"

#include <algorithm>
#include <utility>

#include "ir/core/visit.h"

namespace tirproof::detail::tune {
namespace {

/// How far `index` moves when `var` goes up by one, if that is always the same.
std::optional<std::int64_t> slope(const Expr& index, const Var& var) {
  if (!uses(index, var)) return 0;
  if (index.op() == Op::Var) return 1;
  if (index.op() == Op::Cast) return slope(index.arg(0), var);
  if (index.op() != Op::Add && index.op() != Op::Sub && index.op() != Op::Mul) return {};
  const auto a = slope(index.arg(0), var);
  const auto b = slope(index.arg(1), var);
  if (!a || !b) return {};
  if (index.op() != Op::Mul) return index.op() == Op::Add ? *a + *b : *a - *b;
  if (const auto factor = index.arg(1).as_int()) return *a * *factor;
  if (const auto factor = index.arg(0).as_int()) return *b * *factor;
  return {};
}

bool is_layout_free(const Function& function, std::size_t param) {
  const Attribute* listed = find_attribute(function.attributes, "layout_free_buffers");
  return listed != nullptr && std::ranges::any_of(listed->items, [&](const Attribute& item) {
           return item.scalar.is_int(static_cast<std::int64_t>(param));
         });
}

Stage::Access describe_access(const Space& space, const Stage& stage, const Expr& load,
                              const std::vector<Region>& regions) {
  Stage::Access access{.buffer = load.buffer(), .indices = load.args()};
  access.region =
      static_cast<int>(std::ranges::find(regions, access.buffer, &Region::buffer) - regions.begin());
  access.strides.assign(stage.loops.size(), 0);
  std::int64_t elements = 1;
  for (std::size_t dim = access.indices.size(); dim-- > 0;) {
    for (std::size_t i = 0; i < stage.loops.size(); ++i) {
      const auto step = slope(access.indices[dim], stage.loops[i].var);
      auto& stride = access.strides[i];
      stride = stride && step ? std::optional(*stride + *step * elements) : std::nullopt;
    }
    elements *= space.size(access.buffer->shape[dim]);
  }
  access.bytes = elements * static_cast<std::int64_t>(bytes(access.buffer->type));
  const Function& function = space.schedule.function();
  const auto param = std::ranges::find(function.params, access.buffer, &Param::buffer);
  if (param != function.params.end()) {
    access.param = static_cast<std::size_t>(param - function.params.begin());
    access.layout_free = is_layout_free(function, *access.param);
  }
  return access;
}

bool is_size(const Function& function, const Var& var) {
  return std::ranges::any_of(function.sizes, [&](const Var& size) { return size.same_as(var); });
}

Stmt inside_loops(Stmt nest) {
  while (const auto* loop = nest.as<For>()) nest = Stmt(loop->body);
  return nest;
}

void describe_body(const Space& space, Stage& stage, const Block& block, const Substitution& bindings) {
  std::vector<Expr> results;
  std::vector<Expr> loads;
  const auto has = [](const std::vector<Expr>& list, const Expr& wanted) {
    return std::ranges::any_of(list, [&](const Expr& item) { return equal(item, wanted); });
  };
  visit(substitute(block.body, bindings), [&](const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>()) {
      if (results.empty()) stage.value = store->value;
      results.push_back(make_load(store->buffer, store->indices));
    }
    for (const Expr& expr : own_exprs(stmt)) {
      visit(expr, [&](const Expr& node) {
        if (node.op() == Op::Load && !has(loads, node)) loads.push_back(node);
      });
    }
  });
  if (results.empty()) throw InputError("the block stores nothing");
  stage.write = describe_access(space, stage, results[0], block.writes);
  for (std::size_t i = 1; i < results.size(); ++i)
    stage.other_writes.push_back(describe_access(space, stage, results[i], block.writes));
  for (const Expr& load : loads)
    if (!block.init || !has(results, load))
      stage.reads.push_back(describe_access(space, stage, load, block.reads));

  const Op op = stage.value.op();
  const bool combines = op == Op::Add || op == Op::Mul || op == Op::Min || op == Op::Max;
  if (!combines || !block.init || block.body.as<Store>() == nullptr) return;
  for (const std::size_t side : {0, 1}) {
    if (!equal(stage.value.arg(side), results[0])) continue;
    stage.combiner = op;
    stage.term = stage.value.arg(1 - side);
  }
}

/// `nest` holds the block alone. An extent that depends on outer loops is that of their first iteration.
Stage describe_nest(const Space& space, const BlockRef& ref, const Stmt& nest) {
  Stage stage{.block = ref, .stmt = inside_loops(nest)};
  const Block& block = *stage.stmt.as<Block>();
  for (const For* loop = nest.as<For>(); loop != nullptr; loop = loop->body.as<For>()) {
    Substitution zeros;
    for (const Var& var : free_vars(loop->extent))
      if (!is_size(space.schedule.function(), var)) zeros[var] = 0;
    const bool reduces = std::ranges::any_of(block.axes, [&](const Axis& axis) {
      return axis.kind == AxisKind::Reduce && uses(axis.binding, loop->var);
    });
    stage.loops.push_back({loop->var, std::max<std::int64_t>(space.size(substitute(loop->extent, zeros)), 1),
                           !loop->extent.as_int(), reduces});
  }
  Substitution bindings;
  for (const Axis& axis : block.axes) bindings[axis.var] = axis.binding;
  describe_body(space, stage, block, bindings);
  return stage;
}

/// Those at any depth, but for the root.
std::vector<BlockRef> blocks_where(const Function& function, const std::function<bool(const Block&)>& test) {
  std::vector<BlockRef> found;
  visit(function.root().body, [&](const Stmt& stmt) {
    if (stmt.as<Block>() != nullptr && test(*stmt.as<Block>()))
      found.emplace_back(function.name, *stmt.as<Block>());
  });
  return found;
}

}  // namespace

bool is_stage(const Function& function, Stmt nest) {
  std::vector<Var> vars;
  const auto is_unknown = [&](const Expr& node) {
    return node.op() == Op::Load || (node.op() == Op::Var && !is_size(function, node));
  };
  for (; const auto* loop = nest.as<For>(); nest = Stmt(loop->body)) {
    if (loop->kind != LoopKind::Serial || !loop->min.is_int(0) || !loop->step.is_int(1) ||
        any_node(loop->extent, is_unknown))
      return false;
    vars.push_back(loop->var);
  }
  if (nest.as<Block>() == nullptr) return false;
  const Block& block = *nest.as<Block>();
  const auto is_plain = [&](const Axis& axis) {
    return (axis.kind == AxisKind::Spatial || axis.kind == AxisKind::Reduce) &&
           (axis.binding.as_int() || std::ranges::count(vars, axis.binding.node(), &Expr::node) != 0);
  };
  bool stores = false;
  bool straight = true;
  visit(block.body, [&](const Stmt& stmt) {
    stores |= stmt.as<Store>() != nullptr;
    straight &= stmt.as<Store>() != nullptr || stmt.as<Let>() != nullptr || stmt.as<Sequence>() != nullptr ||
                stmt.as<If>() != nullptr;
  });
  return stores && straight && conjuncts(block.predicate).empty() && block.views.empty() &&
         std::ranges::all_of(block.axes, is_plain);
}

bool Stage::reduces() const { return std::ranges::any_of(loops, &Loop::reduces); }

std::int64_t Stage::iterations() const {
  std::int64_t product = 1;
  for (const Loop& loop : loops) product *= loop.extent;
  return product;
}

Space::Space(Schedule start, const Machine& target, Sizes sizes, Overrides overrides)
    : schedule(std::move(start)),
      machine(target),
      sizes_(std::move(sizes)),
      overrides_(std::move(overrides)) {}

std::int64_t Space::choose(const std::string& name, std::vector<std::int64_t> candidates,
                           std::int64_t guess) {
  if (std::ranges::count(candidates, guess) == 0)
    candidates.insert(std::ranges::find_if(candidates, [&](std::int64_t c) { return c > guess; }), guess);
  const auto wanted = overrides_.find(prefix_ + name);
  const bool departs = wanted != overrides_.end() && std::ranges::count(candidates, wanted->second) != 0;
  decisions_.push_back({prefix_ + name, std::move(candidates), departs ? wanted->second : guess});
  return decisions_.back().value;
}

bool Space::attempt(const std::string& name, const std::function<bool()>& steps, bool needed) {
  const std::size_t decided = decisions_.size();
  if (!choose_whether(name, true)) return false;
  Schedule before = schedule;
  const std::string outer = std::exchange(prefix_, prefix_ + name + ".");
  bool done = false;
  try {
    done = steps();
  } catch (const Error&) {
    // What cannot be expressed is not in the space.
  }
  prefix_ = outer;
  const bool changed = done && schedule.steps().size() != before.steps().size();
  const bool refused = changed && check && !check(schedule);
  const auto own = decisions_.begin() + static_cast<std::ptrdiff_t>(decided);
  if (refused) overrides_[own->name] = 0;
  if (!done || refused) {
    decisions_.erase(own, decisions_.end());
    schedule = std::move(before);
  } else if (!changed || needed) {
    decisions_.erase(own);
  }
  return done && !refused;
}

std::vector<Stage> Space::stages() {
  std::vector<Stage> found;
  for (const BlockRef& block : blocks_where(schedule.function(), [](const Block&) { return true; }))
    if (auto one = stage(block)) found.push_back(std::move(*one));
  return found;
}

std::optional<Stage> Space::stage(const BlockRef& block) {
  const Function function = schedule.function();
  for (const Stmt& nest : items_of(function.root().body)) {
    const Stmt inner = inside_loops(nest);
    const auto* own = inner.as<Block>();
    if (own != nullptr && (block.id ? own->id == *block.id : own->name == block.name) &&
        is_stage(function, nest))
      return describe_nest(*this, BlockRef(function.name, *own), nest);
  }
  return {};
}

Stage Space::placed(const BlockRef& block, std::size_t first_loop) {
  const std::vector<LoopRef> loops = schedule.get_loops(block);
  const Stmt nest = first_loop < loops.size() ? schedule.get(loops[first_loop]) : schedule.get(block);
  if (inside_loops(nest).as<Block>() == nullptr) throw InputError("the block shares its loops");
  return describe_nest(*this, block, nest);
}

std::vector<BlockRef> Space::readers(const Stage& stage) const {
  const auto is_result = [&](const Region& read) {
    return read.buffer == stage.write.buffer ||
           std::ranges::count(stage.other_writes, read.buffer, &Stage::Access::buffer) != 0;
  };
  return blocks_where(schedule.function(), [&](const Block& block) {
    return block.id != stage.block.id && std::ranges::any_of(block.reads, is_result);
  });
}

std::optional<Stage> Space::producer(const Stage::Access& read) {
  const std::vector<BlockRef> writers = blocks_where(schedule.function(), [&](const Block& block) {
    return std::ranges::count(block.writes, read.buffer, &Region::buffer) != 0;
  });
  return writers.size() == 1 ? stage(writers[0]) : std::nullopt;
}

std::optional<Stage> Space::only_consumer(const Stage& stage) {
  const std::vector<BlockRef> all = readers(stage);
  return all.size() == 1 && !stage.write.param ? this->stage(all[0]) : std::nullopt;
}

std::optional<Stage> Space::epilogue(const Stage& stage) {
  std::optional<Stage> consumer = only_consumer(stage);
  if (!consumer || consumer->reduces() ||
      std::ranges::count(consumer->reads, stage.write.buffer, &Stage::Access::buffer) != 1)
    return {};
  const Stage::Access& read = *std::ranges::find(consumer->reads, stage.write.buffer, &Stage::Access::buffer);
  const bool plain = std::ranges::all_of(
      read.indices, [](const Expr& index) { return index.op() == Op::Var || index.is_int(0); });
  if (!plain || consumer->iterations() * static_cast<std::int64_t>(bytes(read.buffer->type)) != read.bytes)
    return {};
  return consumer;
}

}  // namespace tirproof::detail::tune
