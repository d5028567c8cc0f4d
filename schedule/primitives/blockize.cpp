// blockize: a tile of loops becomes one block, whose axes count tiles.
//
// Each binding is a sum, whose terms are sorted into those over the tile's loops and the rest. The first make
// an axis of the inner block, and the rest, divided by the tile's size, one of the outer block. So the old
// axis is `outer * tile + inner`, and has the same value in each iteration as before.

#include <algorithm>

#include "schedule/analysis/stages.h"
#include "schedule/steps/primitive.h"

namespace tirproof::detail::sched {
namespace {

std::vector<Var> vars_of(const std::vector<Stmt>& loops) {
  std::vector<Var> vars;
  for (const Stmt& loop : loops) vars.push_back(loop.as<For>()->var);
  return vars;
}

bool any_uses(const std::vector<Expr>& exprs, const Var& var) {
  return std::ranges::any_of(exprs, [&](const Expr& expr) { return uses(expr, var); });
}

bool mentions_any(const Stmt& stmt, const std::vector<Var>& vars) {
  return any_expr(stmt, [&](const Expr& node) { return detail::contains(vars, node); });
}

AxisKind kind_fed_by(const Var& loop, const Stmt& body) {
  for (const Stmt& block : outer_blocks(body)) {
    for (const Axis& axis : block.as<Block>()->axes) {
      if (axis.kind != AxisKind::Spatial && uses(axis.binding, loop)) return axis.kind;
    }
  }
  return AxisKind::Spatial;
}

// Fits any body: the new block has an axis for each outer loop that the body uses, and nothing inside
// changes.
Stmt wrap(const std::string& name, const Stmt& body, const std::vector<Stmt>& outer_loops,
          const SourcePos& pos) {
  Block block{.name = name};
  Substitution axis_of;
  for (const Stmt& outer : outer_loops) {
    const For& loop = *outer.as<For>();
    if (!mentions_any(body, {loop.var})) continue;
    axis_of[loop.var] = make_var(fmt::format("v_{}_o", loop.var.name()), loop.var.type());
    block.axes.push_back({axis_of[loop.var], kind_fed_by(loop.var, body), range_of(loop).range, loop.var});
  }
  block.body = substitute(body, axis_of);
  return Stmt(with_inferred_regions(std::move(block)), pos);
}

// TVM's form, for a perfect nest around one block: each axis becomes `outer * tile + inner`.
class AxisSplitter {
public:
  AxisSplitter(const Site& top, std::vector<Stmt> loops, Stmt block, Arith arith)
      : outer_vars_(vars_of(top.loops())),
        loops_(std::move(loops)),
        block_(std::move(block)),
        arith_(std::move(arith)) {
    for (const Stmt& loop : loops_) {
      enter(arith_, loop);
      inner_ranges_.push_back(range_of(*loop.as<For>()));
    }
  }

  // Empty if something inside would still need an outer loop's variable.
  std::optional<Stmt> divide() {
    const Block& original = *block_.as<Block>();
    outer_.name = original.name + "_o";
    for (const Axis& axis : original.axes) {
      if (!divide_axis(axis)) return std::nullopt;
    }
    std::vector<Expr> outer_conditions;
    std::vector<Expr> inner_conditions;
    for (const Expr& condition : conjuncts(original.predicate)) {
      const bool is_inner = uses_any(condition, vars_of(loops_));
      (is_inner ? inner_conditions : outer_conditions)
          .push_back(is_inner ? over_outer_axes(condition) : condition);
    }
    // Later steps take an axis to lie in its domain, and would drop an inner guard that alone kept it there.
    for (Axis& axis : outer_.axes) {
      if (inner_conditions.empty()) break;
      const Expr inside = lt(axis.binding, axis.domain.extent);
      const auto is_repeat = [&](const Expr& condition) { return equal(condition, inside); };
      if (!arith_.can_prove(inside) && std::ranges::none_of(outer_conditions, is_repeat))
        outer_conditions.push_back(inside);
      if (!cover_early_tiles(axis)) return std::nullopt;
    }
    outer_.predicate = conjunction(outer_conditions);

    Block inner = *substitute(block_, old_values_).as<Block>();
    inner.axes = inner_axes_;
    inner.predicate = conjunction(inner_conditions);
    if (inner.init && has_axis(original, AxisKind::Reduce)) {
      outer_.init = hoisted_init(inner);
      inner.init = {};
      inner.reads.insert(inner.reads.begin(), inner.writes.begin(), inner.writes.end());
    }
    outer_.body = block_.with(std::move(inner));
    for (auto loop = loops_.rbegin(); loop != loops_.rend(); ++loop)
      outer_.body = with_body(*loop, outer_.body);
    if (mentions_any(outer_.body, outer_vars_)) return std::nullopt;
    return block_.with(with_inferred_regions(outer_));
  }

private:
  bool divide_axis(const Axis& axis) {
    const Type type = axis.var.type();
    LinearForm outer = LinearForm::of(arith_.simplify(axis.binding - axis.domain.min));
    LinearForm inner;
    std::erase_if(outer.terms, [&](const LinearForm::Term& term) {
      if (!uses_any(term.atom, vars_of(loops_))) return false;
      inner.terms.push_back(term);
      return true;
    });
    const std::optional<Range> span = arith_.relax(inner.to_expr(type), inner_ranges_);
    if (!span || !span->min.as_int() || uses_any(inner.to_expr(type), outer_vars_)) return false;
    inner.constant = -*span->min.as_int();
    outer.constant -= inner.constant;

    // Where tiles overlap or leave gaps, the outer axis is a tile's start and not its number.
    std::int64_t tile = std::max<std::int64_t>(1, span->extent.as_int().value_or(1));
    const auto is_multiple = [&](const LinearForm::Term& term) { return term.coefficient % tile == 0; };
    if (outer.constant % tile != 0 || !std::ranges::all_of(outer.terms, is_multiple)) tile = 1;
    for (LinearForm::Term& term : outer.terms) term.coefficient /= tile;
    outer.constant /= tile;
    const bool is_one_tile = outer.terms.empty() && outer.constant == 0;
    const Expr tiles = is_one_tile ? Expr(1) : arith_.simplify(ceildiv(axis.domain.extent, tile));
    const Var outer_var = make_var(axis.var.name() + "_o", type);
    outer_.axes.push_back({outer_var, axis.kind, {0, tiles}, outer.to_expr(type)});

    Expr value = outer_var;
    if (!span->extent.is_int(1)) {
      inner_axes_.push_back(
          {make_var(axis.var.name() + "_i", type), axis.kind, {0, span->extent}, inner.to_expr(type)});
      value = is_one_tile ? inner_axes_.back().var : outer_var * tile + inner_axes_.back().var;
    }
    old_values_[axis.var] = value + axis.domain.min;
    return true;
  }

  // A tile that starts before 0 may still have work to do, so the domain must grow to hold it. That of a
  // reduce axis cannot, since its start decides when the init runs.
  bool cover_early_tiles(Axis& axis) const {
    if (arith_.can_prove(ge(axis.binding, 0))) return true;
    const std::int64_t first = arith_.bounds(axis.binding).low;
    if (axis.kind != AxisKind::Spatial || first <= -max_value(Type::Int32)) return false;
    axis.domain = {make_int(first, axis.var.type()), arith_.simplify(axis.domain.extent - first)};
    return true;
  }

  // `i_0 * 4 + i_1 < 10` -> `vi_o * 4 + i_1 < 10`
  Expr over_outer_axes(const Expr& condition) const {
    if (!is_comparison(condition.op()) || !is_signed(condition.arg(0).type())) return condition;
    std::vector<Expr> sides;
    for (const Expr& side : condition.args()) {
      LinearForm form = LinearForm::of(arith_.simplify(side));
      for (const Axis& axis : outer_.axes) {
        const LinearForm binding = LinearForm::of(axis.binding);
        if (binding.terms.empty()) continue;
        const std::int64_t times = form.coefficient_of(binding.terms[0].atom) / binding.terms[0].coefficient;
        form.add(binding, -times);
        form.add(LinearForm::of(axis.var), times);
      }
      sides.push_back(form.to_expr(side.type()));
    }
    return with_args(condition, std::move(sides));
  }

  // The init for a whole tile, under copies of the loops that feed the inner spatial axes.
  Stmt hoisted_init(const Block& inner) const {
    Block init{.name = inner.name + "_init", .predicate = inner.predicate, .body = inner.init};
    Substitution values;
    std::vector<Expr> needed;
    std::vector<Expr> steps;
    for (const Axis& axis : inner.axes) {
      (axis.kind == AxisKind::Reduce ? steps : needed).push_back(axis.binding);
      if (axis.kind == AxisKind::Reduce) {
        values[axis.var] = 0;
        continue;
      }
      init.axes.push_back(axis);
      values[axis.var] = init.axes.back().var = make_var(axis.var.name() + "_init", axis.var.type());
    }
    // A loop that feeds both kinds of axis may start after an element's first step.
    const auto feeds_both = [&](const Var& loop) { return any_uses(needed, loop) && any_uses(steps, loop); };
    if (std::ranges::any_of(vars_of(loops_), feeds_both)) {
      std::vector<Expr> conditions = conjuncts(init.predicate);
      for (const Expr& step : steps) conditions.push_back(eq(step, 0));
      init.predicate = conjunction(conditions);
      needed.insert(needed.end(), steps.begin(), steps.end());
    }
    std::vector<Stmt> kept;
    for (const Stmt& stmt : loops_) {
      const For& loop = *stmt.as<For>();
      if (any_uses(needed, loop.var)) {
        kept.push_back(stmt);
      } else {
        values[loop.var] = loop.min;
      }
    }
    Stmt nest = substitute(block_.with(std::move(init)), values);
    nest = nest.with(with_inferred_regions(*nest.as<Block>()));
    for (auto loop = kept.rbegin(); loop != kept.rend(); ++loop) nest = with_body(*loop, nest);
    return fresh_copy(nest);
  }

  std::vector<Var> outer_vars_;
  std::vector<Stmt> loops_;
  Stmt block_;
  Arith arith_;
  std::vector<VarRange> inner_ranges_;
  Block outer_;
  std::vector<Axis> inner_axes_;
  Substitution old_values_;
};

Stmt blockize_blocks(Call& call, const std::vector<Site>& blocks) {
  if (blocks.empty()) refuse("it needs a loop, or at least one block");
  std::string name = "outer_";
  std::size_t shared = blocks.front().path.size() - 1;
  for (const Site& block : blocks) {
    if (!block.scope().stmt().same_as(blocks.front().scope().stmt())) {
      refuse("{} and {} are inside different blocks", describe(blocks.front().stmt()),
             describe(block.stmt()));
    }
    name += block.block().name + "_";
    while (!block.is_within(blocks.front().path[shared])) --shared;
  }

  const Site holder = blocks.front().at(shared);
  std::vector<Stmt> items = items_of(holder.stmt());
  const auto is_listed = [&](const Stmt& item) {
    return std::ranges::any_of(blocks, [&](const Site& block) { return block.is_within(item); });
  };
  const auto first = std::ranges::find_if(items, is_listed);
  const auto end = std::find_if(items.rbegin(), items.rend(), is_listed).base();
  const Stmt body = make_sequence({first, end});
  for (const Stmt& block : outer_blocks(body)) {
    if (!is_listed(block)) refuse("{} stands among the blocks; list it too, or move it", describe(block));
  }
  const Stmt outer = wrap(name, body, holder.loops(), blocks.front().stmt().pos());
  items.insert(items.erase(first, end), outer);
  replace(call.function, holder, make_sequence(items));
  return outer;
}

Value blockize(Call& call) {
  const bool is_loop = call.value("target").as<LoopRef>() != nullptr;
  return call.ref(is_loop ? blockize_loop(call, call.site("target"), call.flag("preserve_unit_iters"))
                          : blockize_blocks(call, call.sites("target")));
}

}  // namespace

Stmt blockize_loop(Call& call, const Site& loop, bool preserve_unit_iters) {
  std::vector<Stmt> loops;
  Stmt innermost = loop.stmt();
  for (; innermost.as<For>() != nullptr; innermost = loops.back().as<For>()->body) loops.push_back(innermost);
  Arith arith = arith_at(call.function, loop);
  if (!preserve_unit_iters) arith.inline_unit_ranges();

  std::optional<Stmt> outer;
  if (innermost.as<Block>() != nullptr) outer = AxisSplitter(loop, loops, innermost, arith).divide();
  if (!outer) {
    const std::vector<Stmt> blocks = outer_blocks(loop.stmt());
    const std::string name = blocks.empty() ? loop.loop().var.name() : blocks.back().as<Block>()->name;
    outer = wrap(name + "_o", loop.stmt(), loop.loops(), innermost.pos());
    call.step.warnings.push_back(
        fmt::format("{} is no tile of one block's axes, so the new block has an axis for each "
                    "outer loop instead; TVM has no such form",
                    describe(loop.stmt())));
  }
  replace(call.function, loop, *outer);
  return *outer;
}

Family blockize_primitives() {
  return {{"blockize", {{"target", Takes::LoopOrBlocks}, kPreserveUnitIters}, blockize}};
}

}  // namespace tirproof::detail::sched
