// Caches that are indexed by a block's axes: reindex, reindex_cache_read, reindex_cache_write and
// cache_index.
#include <algorithm>

#include "schedule/analysis/index_maps.h"
#include "schedule/analysis/stages.h"
#include "schedule/steps/primitive.h"

namespace tirproof::detail::sched {
namespace {

// The buffer of a cache, and how the block indexes it.
struct Cached {
  Side side;
  Buffer buffer;
  Indices indices;
};

Cached cached_access(const Site& site, BufferIndex index) {
  site.scope();  // refuses the root block
  const Block& block = site.block();
  const Buffer buffer = region_at(block, index).buffer;
  if (declares(block, Side::Read, buffer) && declares(block, Side::Write, buffer)) {
    refuse("{} both reads and writes {}; use cache_inplace, or do this step before decompose_reduction",
           describe(site.stmt()), buffer->name);
  }
  return {index.side, buffer, only_indices(site.stmt(), buffer)};
}

std::vector<Axis> axes_in(const Block& block, const std::vector<Expr>& exprs) {
  std::vector<Axis> used = block.axes;
  std::erase_if(used, [&](const Axis& axis) {
    return std::ranges::none_of(exprs, [&](const Expr& expr) { return uses(expr, axis.var); });
  });
  return used;
}

// The store that fills or empties the cache, over the block's own axes.
Store copy_of(Call& call, const Site& site, const Cached& access, const Buffer& cache, const Indices& place) {
  if (access.side == Side::Write) return {access.buffer, access.indices, make_load(cache, place)};
  Arith arith = arith_inside(call.function, site);
  const Expr load = make_load(access.buffer, access.indices);
  const std::vector<Expr> open = open_bounds(access.buffer, access.indices, arith);
  if (open.empty() || std::ranges::any_of(access.indices, has_load)) return {cache, place, load};
  // The block may read under a condition, but the copy runs over the whole domain.
  call.step.warnings.push_back(
      fmt::format("{} may be out of bounds where the block does not read it, so the copy "
                  "is guarded; TVM's is not",
                  to_string(load)));
  return {cache, place, make_choice(Op::IfThenElse, conjunction(open), load, make_int(0, cache->type))};
}

Store substituted(const Store& store, const Substitution& values) {
  return {store.buffer, substitute(store.indices, values), substitute(store.value, values)};
}

Value install(Call& call, const Site& site, const Site& anchor, const Cached& access, const Buffer& cache,
              const Indices& place, const Stmt& copy) {
  const Stmt user = move_accesses(site.stmt(), access.buffer, cache, arith_at(call.function, site),
                                  [&](const Indices&) { return place; });
  const Stmt nest =
      rewrite(anchor.stmt(), [&](const Stmt& stmt) { return stmt.same_as(site.stmt()) ? user : stmt; });
  replace(call.function, anchor,
          access.side == Side::Read ? make_sequence({copy, nest}) : make_sequence({nest, copy}));
  allocate_in(call.function, site.scope().stmt(), cache);
  return call.ref(outer_blocks(copy).front());
}

Value reindex(Call& call) {
  const Site site = call.site("block");
  Cached access = cached_access(site, call.buffer());
  // As in TVM, an axis that makes no difference gets no dimension, unless the whole index is a constant.
  Arith arith = arith_inside(call.function, site);
  arith.inline_unit_ranges();
  for (Expr& index : access.indices) {
    if (const Expr simple = arith.simplify(index); !simple.as_int()) index = simple;
  }
  // The copy back runs over the whole domain, of which the block's guard may leave some out.
  if (access.side == Side::Write && site.block().predicate &&
      !open_bounds(access.buffer, access.indices, arith).empty())
    refuse("only its T.where keeps {} inside {}; use reindex_cache_write", describe(site.stmt()),
           access.buffer->name);
  const Site anchor = whole_copy_anchor(site, access.side, access.buffer);
  const Block used{.name = site.block().name, .axes = axes_in(site.block(), access.indices)};
  const Buffer cache = make_buffer({.name = access.buffer->name + "_reindex",
                                    .type = access.buffer->type,
                                    .shape = axis_extents(used),
                                    .scope = access.buffer->scope,
                                    .pos = access.buffer->pos});
  const Store store = copy_of(call, site, access, cache, axis_vars(used));
  const Stmt copy = make_stage(
      store.buffer->name + "_reindex", cache->shape, site.stmt().pos(),
      [&](const Indices& axes) { return substituted(store, substitution_of(axis_vars(used), axes)); });
  return install(call, site, anchor, access, cache, axis_vars(used), copy);
}

// A guard `sum < limit` that holds for some iteration of a loop that adds to the sum holds for its first.
Expr at_first_iteration(const Expr& guard, const For& loop) {
  if (guard.op() != Op::Lt || !is_signed(guard.arg(0).type())) return guard;
  LinearForm excess = LinearForm::of(guard.arg(0) - guard.arg(1));
  const std::int64_t scale = excess.coefficient_of(loop.var);
  excess.add(LinearForm::of(loop.var), -scale);
  if (scale <= 0 || uses(excess.to_expr(loop.var.type()), loop.var)) return guard;
  return Arith().simplify(substitute(guard, {{loop.var, loop.min}}));
}

// The copy runs under the block's own loops, less those that its axes do not use.
Stmt copy_under_own_loops(const Site& site, const Site& anchor, Block copy) {
  std::vector<VarRange> loops;
  std::vector<Var> dropped;
  std::vector<Expr> conditions = conjuncts(site.block().predicate);
  for (std::size_t depth = anchor.path.size() - 1; depth < site.path.size(); ++depth) {
    const auto* loop = site.path[depth].as<For>();
    if (loop == nullptr) continue;
    if (std::ranges::none_of(copy.axes, [&](const Axis& axis) { return uses(axis.binding, loop->var); })) {
      dropped.push_back(loop->var);
      for (Expr& condition : conditions) condition = at_first_iteration(condition, *loop);
      continue;
    }
    if (!loop->step.is_int(1))
      refuse("{} has a step; use cache_read or cache_write", describe(site.path[depth]));
    loops.push_back(range_of(*loop));
  }
  std::erase_if(conditions,
                [&](const Expr& condition) { return condition.is_int(1) || uses_any(condition, dropped); });
  copy.predicate = conjunction(conditions);
  for (Axis& axis : copy.axes) axis.kind = AxisKind::Spatial;
  return fresh_copy(make_nest(loops, site.stmt().with(with_inferred_regions(std::move(copy)))));
}

Value reindex_cache(Call& call) {
  const Site site = call.site("block");
  const Block& block = site.block();
  const Cached access = cached_access(site, call.buffer());
  const std::string& scope = call.text("storage_scope");
  require_known_scope(scope);
  const IndexMap map =
      fit_to(call.value("index_map").get<IndexMap>(), axis_extents(block), describe(site.stmt()));
  const Indices place = map(axis_vars(block));
  for (const Axis& axis : block.axes) {
    const auto has_it = [&](const Indices& indices) {
      return std::ranges::any_of(indices, [&](const Expr& index) { return uses(index, axis.var); });
    };
    if (axis.domain.extent.is_int(1) || has_it(place) == has_it(access.indices)) continue;
    refuse("`{}` must use exactly the axes that {} does, and {} is in only one of them", lambda_text(map),
           to_string(make_load(access.buffer, access.indices)), axis.var.name());
  }

  BufferNode description = *buffer_in_scope(access.buffer, scope);
  description.shape = mapped_extents(map, axis_extents(block), arith_at(call.function, site));
  const Buffer cache = make_buffer(std::move(description));
  Indices both = place;
  both.insert(both.end(), access.indices.begin(), access.indices.end());
  // As in TVM, the copy of an input comes first in its scope.
  const Site owner = site.scope();
  const Site anchor = accesses(owner.stmt(), Side::Write, access.buffer)
                          ? copy_anchor(site, access.side, access.buffer)
                          : site.at(owner.path.size());
  const Block copy{.name = access.buffer->name + "_" + scope,
                   .axes = axes_in(block, both),
                   .body = site.stmt().with(copy_of(call, site, access, cache, place))};
  return install(call, site, anchor, access, cache, place, copy_under_own_loops(site, anchor, copy));
}

class IndexFinder {
public:
  IndexFinder(const Stmt& block, const std::vector<Var>& sizes, std::int64_t threshold)
      : axes_(axis_vars(*block.as<Block>())), sizes_(sizes), threshold_(threshold) {
    visit(block, [&](const Stmt& stmt) {
      if (const auto* store = stmt.as<Store>()) values_.push_back(store->value);
    });
    for (const Expr& value : values_) visit(value, [&](const Expr& node) { ++counts_[node]; });
  }

  // The largest pieces of index arithmetic that occur often enough.
  std::vector<Expr> find() {
    for (const Expr& value : values_) search(value);
    return found_;
  }

private:
  bool is_index_arithmetic(const Expr& expr) const {
    if (!is_arithmetic(expr.op()) || !is_integer(expr.type()) || has_load(expr) || !uses_any(expr, axes_))
      return false;
    return std::ranges::all_of(free_vars(expr),
                               [&](const Var& var) { return uses_any(var, axes_) || uses_any(var, sizes_); });
  }

  void search(const Expr& expr) {
    if (is_index_arithmetic(expr) && counts_[expr] >= threshold_) {
      if (std::ranges::none_of(found_, [&](const Expr& other) { return equal(other, expr); }))
        found_.push_back(expr);
      return;
    }
    for (const Expr& arg : expr.args()) search(arg);
  }

  std::vector<Var> axes_;
  std::vector<Var> sizes_;
  std::int64_t threshold_;
  std::vector<Expr> values_;
  ExprMap<std::int64_t> counts_;
  std::vector<Expr> found_;
};

// Parents first, so that a table for `i // 2` does not hide the one for `i // 2 + j`.
Expr looked_up(const Expr& expr, const Substitution& lookups) {
  if (const auto found = lookups.find(expr); found != lookups.end()) return found->second;
  std::vector<Expr> args;
  for (const Expr& arg : expr.args()) args.push_back(looked_up(arg, lookups));
  return with_args(expr, std::move(args));
}

Value cache_index(Call& call) {
  const Site site = call.site("block");
  const Stmt scope = site.scope().stmt();
  require_known_scope(call.text("storage_scope"));
  Block block = site.block();
  std::vector<Stmt> stages;
  std::vector<Buffer> tables;
  Substitution lookups;
  for (const Expr& index : IndexFinder(site.stmt(), call.function.sizes, call.integer("cse_thresh")).find()) {
    const Block used{.name = block.name, .axes = axes_in(block, {index})};
    const Buffer table = make_buffer({.name = fmt::format("index_var_{}", tables.size()),
                                      .type = index.type(),
                                      .shape = axis_extents(used),
                                      .scope = call.text("storage_scope")});
    stages.push_back(make_stage(
        fmt::format("index_{}", tables.size()), table->shape, site.stmt().pos(), [&](const Indices& axes) {
          return Store{table, axes, substitute(index, substitution_of(axis_vars(used), axes))};
        }));
    tables.push_back(table);
    lookups[index] = make_load(table, axis_vars(used));
    block.reads.push_back({table, point_box(axis_vars(used))});
  }
  if (tables.empty()) return Value::List{};

  const Stmt user = rewrite(site.stmt().with(std::move(block)), [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    return store == nullptr
               ? stmt
               : stmt.with(Store{store->buffer, store->indices, looked_up(store->value, lookups)});
  });
  replace(call.function, site, user);
  const Site anchor = outermost_loop_of(find_again(call.function, user));
  replace(call.function, anchor, make_sequence({make_sequence(stages), anchor.stmt()}));
  for (const Buffer& table : tables) allocate_in(call.function, scope, table);
  return call.refs(outer_blocks(make_sequence(stages)));
}

}  // namespace

Family reindex_primitives() {
  const Parameter map = as_input({"index_map", Takes::Map});
  return {
      {"reindex", {kBlock, kBuffer}, reindex, "ReIndex"},
      {"reindex_cache_read", {kBlock, kReadIndex, kScope, map}, reindex_cache},
      {"reindex_cache_write", {kBlock, kWriteIndex, kScope, map}, reindex_cache},
      {"cache_index", {kBlock, kScope, {"cse_thresh", Takes::Int, 0}}, cache_index},
  };
}

}  // namespace tirproof::detail::sched
