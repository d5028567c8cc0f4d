#include "harness/tune/detail/space/space.h"

#include <algorithm>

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

/// All but its reference.
std::optional<Stage> describe_nest(const Space& space, const Stmt& nest) {
  Stage stage{.stmt = nest};
  const std::vector<Var>& sizes = space.schedule.function().sizes;
  const auto is_unknown = [&](const Expr& node) {
    return node.op() == Op::Load || (node.op() == Op::Var && std::ranges::none_of(sizes, [&](const Var& s) {
                                       return s.same_as(node);
                                     }));
  };
  while (const auto* loop = stage.stmt.as<For>()) {
    if (loop->kind != LoopKind::Serial || !loop->min.is_int(0) || !loop->step.is_int(1) ||
        any_node(loop->extent, is_unknown))
      return {};
    stage.loops.push_back({loop->var, space.size(loop->extent), !loop->extent.as_int()});
    stage.stmt = Stmt(loop->body);
  }
  const auto* block = stage.stmt.as<Block>();
  const auto* store = block != nullptr ? block->body.as<Store>() : nullptr;
  if (store == nullptr || !conjuncts(block->predicate).empty() || !block->views.empty()) return {};

  Substitution bindings;
  for (const Axis& axis : block->axes) {
    const auto loop =
        std::ranges::find_if(stage.loops, [&](const Stage::Loop& l) { return l.var.same_as(axis.binding); });
    if (loop == stage.loops.end() && !axis.binding.as_int()) return {};
    if (axis.kind != AxisKind::Spatial && axis.kind != AxisKind::Reduce) return {};
    if (loop != stage.loops.end()) loop->reduces = axis.kind == AxisKind::Reduce;
    bindings[axis.var] = axis.binding;
  }
  const Expr result = make_load(store->buffer, substitute(store->indices, bindings));
  stage.value = substitute(store->value, bindings);
  stage.write = describe_access(space, stage, result, block->writes);
  std::vector<Expr> seen(block->init ? 1 : 0, result);
  visit(stage.value, [&](const Expr& node) {
    if (node.op() != Op::Load || std::ranges::any_of(seen, [&](const Expr& s) { return equal(s, node); }))
      return;
    seen.push_back(node);
    stage.reads.push_back(describe_access(space, stage, node, block->reads));
  });
  const Op op = stage.value.op();
  if (block->init && (op == Op::Add || op == Op::Mul || op == Op::Min || op == Op::Max)) {
    for (const std::size_t side : {0, 1}) {
      if (!equal(stage.value.arg(side), result)) continue;
      stage.combiner = op;
      stage.term = stage.value.arg(1 - side);
    }
  }
  return stage;
}

/// Those at any depth, but for the root.
std::vector<Stmt> blocks_where(const Function& function, const std::function<bool(const Block&)>& test) {
  std::vector<Stmt> found;
  visit(function.root().body, [&](const Stmt& stmt) {
    if (stmt.as<Block>() != nullptr && test(*stmt.as<Block>())) found.push_back(stmt);
  });
  return found;
}

/// The stage of the one block that has `buffer` among these regions.
std::optional<Stage> only_user(Space& space, const Buffer& buffer, std::vector<Region> Block::* regions,
                               const std::optional<BlockId>& besides = {}) {
  const Function& function = space.schedule.function();
  const std::vector<Stmt> users = blocks_where(function, [&](const Block& block) {
    return block.id != besides && std::ranges::count(block.*regions, buffer, &Region::buffer) != 0;
  });
  if (users.size() != 1) return {};
  return space.stage(BlockRef(function.name, *users[0].as<Block>()));
}

}  // namespace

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

std::vector<Stage> Space::stages() {
  std::vector<Stage> found;
  const std::string name = schedule.function().name;
  for (const Stmt& block : blocks_where(schedule.function(), [](const Block&) { return true; }))
    if (auto one = stage(BlockRef(name, *block.as<Block>()))) found.push_back(std::move(*one));
  return found;
}

std::optional<Stage> Space::stage(const BlockRef& block) {
  const Function function = schedule.function();
  for (const Stmt& nest : items_of(function.root().body)) {
    Stmt inner = nest;
    while (inner.as<For>() != nullptr) inner = Stmt(inner.as<For>()->body);
    const auto* own = inner.as<Block>();
    if (own == nullptr || (block.id ? own->id != *block.id : own->name != block.name)) continue;
    std::optional<Stage> found = describe_nest(*this, nest);
    if (!found) return {};
    // A trace can name a block only as the answer to a query.
    if (blocks_where(function, [&](const Block& other) { return other.name == own->name; }).size() == 1) {
      found->block = schedule.get_sblock(own->name);
    } else {
      const std::vector<BlockRef> all = schedule.get_child_blocks(schedule.get_sblock(function.root().name));
      found->block = *std::ranges::find(all, std::optional(own->id), &BlockRef::id);
    }
    return found;
  }
  return {};
}

std::optional<Stage> Space::producer(const Stage::Access& read) {
  return only_user(*this, read.buffer, &Block::writes);
}

std::optional<Stage> Space::only_consumer(const Stage& stage) {
  if (stage.write.param) return {};
  return only_user(*this, stage.write.buffer, &Block::reads, stage.block.id);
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
