// Taking a reduction apart: its init from its updates, and partial results from their total.
#include <algorithm>

#include "schedule/analysis/instances.h"
#include "schedule/analysis/stages.h"
#include "schedule/steps/primitive.h"

namespace tirproof::detail::sched {
namespace {

bool feeds(const Stmt& loop, const Block& block, bool reduce_axes) {
  return std::ranges::any_of(block.axes, [&](const Axis& axis) {
    return (axis.kind == AxisKind::Reduce) == reduce_axes && uses(axis.binding, loop.as<For>()->var);
  });
}

// Puts `body` in the loops that are to be kept; for each of the others, in its first iteration.
Stmt in_kept_loops(Stmt body, const std::vector<Stmt>& loops, const std::function<bool(const Stmt&)>& keep) {
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
    body = keep(*loop) ? with_body(*loop, body)
                       : substitute(body, {{loop->as<For>()->var, loop->as<For>()->min}});
  }
  return body;
}

std::vector<Stmt> loops_from(const Site& block, const Stmt& first) {
  std::vector<Stmt> loops = block.loops();
  loops.erase(loops.begin(), std::ranges::find(loops, first.node(), &Stmt::node));
  return loops;
}

Stmt with_suffixed_loops(const Stmt& nest, const std::string& suffix) {
  if (nest.as<For>() == nullptr) return nest;
  For loop = *nest.as<For>();
  const Var var = make_var(loop.var.name() + suffix, loop.var.type());
  loop.body = with_suffixed_loops(substitute(loop.body, {{loop.var, var}}), suffix);
  loop.var = var;
  return nest.with(std::move(loop));
}

Stmt init_nest(const Site& site, const std::vector<Stmt>& loops) {
  const Block& whole = site.block();
  Block block = whole;
  block.name += "_init";
  block.init = {};
  block.body = whole.init;
  block.axes.clear();
  std::vector<Expr> conditions = guards_of(site);
  Substitution at_start;
  for (const Axis& axis : whole.axes) {
    if (axis.kind != AxisKind::Reduce) {
      block.axes.push_back(axis);
      continue;
    }
    at_start[axis.var] = axis.domain.min;
    // Under a reduction loop, only the first step starts afresh.
    const auto is_above = [&](const Stmt& loop) {
      return !contains(loops[0], loop) && uses(axis.binding, loop.as<For>()->var) &&
             !loop.as<For>()->extent.is_int(1);
    };
    if (std::ranges::any_of(site.loops(), is_above)) conditions.push_back(eq(axis.binding, axis.domain.min));
  }
  block.predicate = conjunction(conditions);
  std::erase_if(block.views, [&](const View& view) {
    return !accesses(block.body, Side::Read, view.buffer) && !accesses(block.body, Side::Write, view.buffer);
  });
  const Stmt init = substitute(site.stmt().with(with_inferred_regions(std::move(block))), at_start);
  const Stmt nest = in_kept_loops(init, loops, [&](const Stmt& loop) { return feeds(loop, whole, false); });
  return with_suffixed_loops(fresh_copy(nest), "_init");
}

Value decompose_reduction(Call& call) {
  const Site site = call.site("block");
  const Site loop = call.site("loop");
  if (!site.block().init) refuse("{} has no T.init to take out", describe(site.stmt()));
  const std::vector<Stmt> loops = loops_from(site, loop.stmt());
  if (loops.empty()) refuse("{} is not one of the loops of {}", describe(loop.stmt()), describe(site.stmt()));
  const Stmt init = simplify_bindings(init_nest(site, loops), arith_at(call.function, loop));

  Block update = site.block();
  update.name += "_update";
  update.init = {};
  std::vector<Region> reads = update.writes;
  std::erase_if(reads, [&](const Region& region) { return declares(update, Side::Read, region.buffer); });
  update.reads.insert(update.reads.begin(), reads.begin(), reads.end());
  replace(call.function, site, site.stmt().with(std::move(update)));
  const Site changed = find_again(call.function, loop.stmt());
  replace(call.function, changed, make_sequence({init, changed.stmt()}));
  return call.ref(outer_blocks(init)[0]);
}

// Replaces whole subtrees, outermost first.
Expr replace_subtrees(const Expr& expr, const Substitution& replacements) {
  if (const auto found = replacements.find(expr); found != replacements.end()) return found->second;
  if (expr.op() == Op::Load) return expr;
  std::vector<Expr> args;
  for (const Expr& arg : expr.args()) args.push_back(replace_subtrees(arg, replacements));
  return with_args(expr, std::move(args));
}

Expr self_of(const Store& store) { return make_load(store.buffer, store.indices); }

// True for `self`, `self + a - b`, `max(a, max(self, b))` and the like.
bool folds_into(const Expr& value, const Expr& self, Op op) {
  if (equal(value, self)) return true;
  if (op == Op::Add && value.op() == Op::Sub) return folds_into(value.arg(0), self, op);
  return value.op() == op && (folds_into(value.arg(0), self, op) || folds_into(value.arg(1), self, op));
}

// What a step folds in: the operand, or the arm, that is not the accumulator.
Expr term_of(const Store& store) {
  const std::vector<Expr>& args = store.value.args();
  if (args.size() < 2 || store.value.op() == Op::Load) return {};
  const Expr& left = args[args.size() - 2];
  return equal(left, self_of(store)) ? args.back() : equal(args.back(), self_of(store)) ? left : Expr();
}

// rfactor: each iteration of one reduction loop folds its terms into a partial result of its own, and a
// second block folds those into the total. Each term is still taken once, but in another order.
class Rfactor {
public:
  Rfactor(Call& call, const Site& loop, const Site& site)
      : call_(call),
        loop_(loop),
        site_(site),
        block_(site.block()),
        updates_(plain_stores(block_.body)),
        starts_(plain_stores(block_.init)) {
    const auto is_update = [&](const Store& start) {
      return std::ranges::count(updates_, start.buffer, &Store::buffer) == 1;
    };
    if (updates_.empty() || starts_.size() != updates_.size() || !std::ranges::all_of(starts_, is_update))
      refuse("{} is not an init and an update that store to the same buffers", describe(site.stmt()));
    const std::int64_t rank = std::ssize(updates_[0].indices);
    if (call.integer("factor_axis") < -rank - 1 || call.integer("factor_axis") > rank)
      refuse("`factor_axis` must be from {} to {}, and is {}", -rank - 1, rank, call.integer("factor_axis"));
    axis_ = floor_mod(call.integer("factor_axis"), rank + 1);
    for (const Store& update : updates_) {
      if (std::ssize(update.indices) != rank)
        refuse("the buffers that {} reduces into differ in rank", describe(site.stmt()));
      BufferNode partial = *update.buffer;
      partial.name += ".rf";
      partial.strides.clear();
      partial.shape.insert(partial.shape.begin() + axis_, loop.loop().extent);
      partials_.push_back(make_buffer(std::move(partial)));
    }
  }

  Value run() {
    const Site top = top_of_nest();
    const std::vector<Stmt> loops = loops_from(site_, top.stmt());
    const Arith arith = arith_at(call_.function, top);
    const Stmt partial = fresh_copy(in_kept_loops(partial_block(), loops, [](const Stmt&) { return true; }));
    const Stmt total = with_total(top.stmt());
    replace(call_.function, top, simplify_bindings(make_sequence({partial, total}), arith));
    for (const Buffer& buffer : partials_) allocate_in(call_.function, site_.scope().stmt(), buffer);
    if (uses(find_again(call_.function, site_.stmt()).block().predicate, loop_.loop().var))
      call_.step.warnings.emplace_back(
          "the total skips the partial results that get no term; TVM reads them unwritten");
    if (!equal(plain_stores(partial_init())[0].value, starts_[0].value))
      call_.step.warnings.emplace_back(
          "the start is counted once; TVM counts it again for each partial result");
    return call_.ref(outer_blocks(partial)[0]);
  }

private:
  // The partial results get a nest of their own, in front of all that does not precede the block.
  Site top_of_nest() const {
    const std::size_t own_top = own_nest(site_).path.size() - 1;
    std::size_t top = own_top;
    for (std::size_t depth = site_.path.size() - 1; site_.path[--depth].as<Block>() == nullptr;) {
      const Stmt& outer = site_.path[depth];
      if (outer.as<For>() == nullptr) continue;
      if (depth < own_top && feeds(outer, block_, true))
        refuse("{} holds more than {}; call rfactor before moving blocks there", describe(outer),
               describe(site_.stmt()));
      if (outer_blocks(outer)[0].same_as(site_.stmt())) top = depth;
    }
    return site_.at(top);
  }

  Axis factor_axis(AxisKind kind) const { return axis_for(loop_.loop(), kind); }

  static Axis axis_for(const For& loop, AxisKind kind) {
    return {make_var("v" + loop.var.name(), loop.var.type()), kind, {loop.min, loop.extent}, loop.var};
  }

  Expr partial_of(std::size_t k, std::vector<Expr> indices, const Axis& factor) const {
    indices.insert(indices.begin() + axis_, factor.var - factor.domain.min);
    return make_load(partials_[k], std::move(indices));
  }

  Stmt into_partials(const Stmt& body, const Axis& factor) const {
    const auto redirect = [&](Side, Buffer& buffer, Indices& indices) {
      const auto update = std::ranges::find(updates_, buffer, &Store::buffer);
      if (update == updates_.end()) return;
      const Expr partial = partial_of(static_cast<std::size_t>(update - updates_.begin()), indices, factor);
      buffer = partial.buffer();
      indices = partial.args();
    };
    return rewrite(body, [&](const Stmt& stmt) { return map_own_accesses(stmt, redirect); });
  }

  // The one operation of a simple reduction.
  std::optional<Op> fold_operation() const {
    const Op op = updates_[0].value.op() == Op::Sub ? Op::Add : updates_[0].value.op();
    const bool simple =
        updates_.size() == 1 && is_binary(op) && folds_into(updates_[0].value, self_of(updates_[0]), op);
    return simple ? std::optional(op) : std::nullopt;
  }

  // A sum's start must be counted once, not once for each partial result.
  Stmt partial_init() const {
    const auto op = fold_operation();
    if (op != Op::Add && op != Op::Mul) return block_.init;
    return block_.init.with(
        Store{starts_[0].buffer, starts_[0].indices, cast(starts_[0].buffer->type, op == Op::Add ? 0 : 1)});
  }

  // The factored loop, and those that share an axis with it.
  std::vector<Var> factored_loops() const {
    std::vector<Var> vars = {loop_.loop().var};
    for (const Axis& axis : block_.axes) {
      if (!uses(axis.binding, vars[0])) continue;
      for (const Var& var : free_vars(axis.binding)) vars.push_back(var);
    }
    return vars;
  }

  // What stores each term as it is; absent unless the terms can be told from the operation.
  Stmt bare_terms() const {
    std::vector<Stmt> stores;
    for (const Store& update : updates_) {
      if (!term_of(update) || update.value.op() == Op::Sub) return {};
      stores.push_back(block_.body.with(Store{update.buffer, update.indices, term_of(update)}));
    }
    return make_sequence(stores);
  }

  Stmt partial_block() const {
    Block block = block_;
    block.name += "_rf";
    block.axes = {factor_axis(AxisKind::Spatial)};
    Substitution loop_axes = {{loop_.loop().var, block.axes[0].var}};
    Substitution values;
    const std::vector<Var> factored = factored_loops();
    for (const Axis& axis : block_.axes) {
      if (axis.kind != AxisKind::Reduce || !uses_any(axis.binding, factored)) {
        block.axes.push_back(axis);
        continue;
      }
      for (const Stmt& stmt : site_.loops()) {
        const For& loop = *stmt.as<For>();
        if (!uses(axis.binding, loop.var) || loop_axes.contains(loop.var)) continue;
        const bool spatial = feeds(stmt, block_, false);
        loop_axes[loop.var] =
            block.axes.emplace_back(axis_for(loop, spatial ? AxisKind::Spatial : AxisKind::Reduce)).var;
      }
      values[axis.var] = substitute(axis.binding, loop_axes);
    }
    block.predicate = conjunction(guards_of(site_));
    // With nothing left to reduce over, each partial result is one term.
    const Stmt terms = has_axis(block, AxisKind::Reduce) ? Stmt() : bare_terms();
    block.init = into_partials(substitute(terms ? Stmt() : partial_init(), values), block.axes[0]);
    block.body = into_partials(substitute(terms ? terms : block_.body, values), block.axes[0]);
    return site_.stmt().with(with_inferred_regions(std::move(block)));
  }

  // The update, with the partial results in place of its terms.
  Stmt combining_body(const Axis& factor) const {
    const Store& first = updates_[0];
    if (const auto op = fold_operation())
      return block_.body.with(Store{first.buffer, first.indices,
                                    make_binary(*op, self_of(first), partial_of(0, first.indices, factor))});
    Substitution terms;
    for (std::size_t k = 0; k < updates_.size(); ++k) {
      const Expr term = term_of(updates_[k]);
      if (!term)
        refuse("`{}` is not {} combined with one term", to_string(updates_[k].value),
               to_string(self_of(updates_[k])));
      terms[term] = cast(term.type(), partial_of(k, updates_[k].indices, factor));
    }
    std::vector<Let> lets;
    std::vector<Stmt> stores;
    for (const Store& update : updates_) {
      lets.push_back(
          {make_var("v_" + update.buffer->name, update.value.type()), replace_subtrees(update.value, terms)});
      stores.push_back(block_.body.with(
          Store{update.buffer, update.indices, updates_.size() == 1 ? lets[0].value : lets.back().var}));
    }
    Stmt body = make_sequence(stores);
    for (auto let = lets.rbegin(); lets.size() > 1 && let != lets.rend(); ++let)
      body = block_.body.with(Let{let->var, let->value, body});
    return body;
  }

  Stmt total_block() const {
    Block block = block_;
    std::erase_if(block.axes, [](const Axis& axis) { return axis.kind == AxisKind::Reduce; });
    block.axes.insert(block.axes.begin(), factor_axis(AxisKind::Reduce));
    block.body = combining_body(block.axes[0]);
    return site_.stmt().with(with_inferred_regions(std::move(block)));
  }

  // The old nest around the total, without the loops that the partial results have folded.
  Stmt with_total(const Stmt& stmt) const {
    if (stmt.same_as(site_.stmt())) return total_block();
    if (!site_.is_within(stmt)) return stmt;
    const Stmt changed = map_children(stmt, [&](const Stmt& child) { return with_total(child); });
    const auto* loop = changed.as<For>();
    const bool folded = loop != nullptr && !stmt.same_as(loop_.stmt()) && !feeds(stmt, block_, false) &&
                        (feeds(stmt, block_, true) || !loop->extent.is_int(1)) &&
                        outer_blocks(stmt).size() == 1;
    return folded ? substitute(loop->body, {{loop->var, loop->min}}) : changed;
  }

  Call& call_;
  const Site& loop_;
  const Site& site_;
  const Block& block_;
  std::vector<Store> updates_;
  std::vector<Store> starts_;
  std::ptrdiff_t axis_ = 0;
  std::vector<Buffer> partials_;
};

Value rfactor(Call& call) {
  const Site loop = call.site("loop");
  const std::vector<Stmt> blocks = child_blocks(loop.stmt());
  if (blocks.size() != 1)
    refuse("{} must hold one block, and holds {}", describe(loop.stmt()), blocks.size());
  const Site site = find_again(call.function, blocks[0]);
  if (!site.block().init)
    refuse("{} has no T.init; call rfactor before decompose_reduction", describe(blocks[0]));
  if (feeds(loop.stmt(), site.block(), false))
    refuse("{} runs over a spatial axis of {}; choose a loop of its reduction", describe(loop.stmt()),
           describe(blocks[0]));
  return Rfactor(call, loop, site).run();
}

}  // namespace

Family reduction_primitives() {
  return {
      {"decompose_reduction", {kBlock, kLoop}, decompose_reduction},
      {"rfactor", {kLoop, {"factor_axis", Takes::Int}}, rfactor, "RFactor"},
  };
}

}  // namespace tirproof::detail::sched
