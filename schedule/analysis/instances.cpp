#include "schedule/analysis/instances.h"

#include <algorithm>

#include "schedule/analysis/index_maps.h"
#include "schedule/analysis/stages.h"

namespace tirproof::detail::sched {
namespace {

std::optional<Inverse> invert_if_bounded(const IndexMap& map, const std::vector<Expr>& extents,
                                         const std::vector<Var>& indices, const Arith& arith) {
  try {
    return invert(map, extents, indices, arith);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// A guard speaks of the block's loops, which a step may replace. Written over the block's axes instead, it
// picks the same instances under any loops.
class AxisTranslator {
public:
  explicit AxisTranslator(const Site& site) : axes_(site.block().axes) {
    for (const Stmt& loop : site.loops()) loops_.push_back(loop.as<For>()->var);
    // Axes that are bound to `f // c` and `f % c`, as after a fuse, together stand for `f`.
    for (const Axis& high : site.block().axes) {
      if (high.binding.op() != Op::FloorDiv) continue;
      const Expr& divisor = high.binding.arg(1);
      for (const Axis& low : site.block().axes) {
        if (equal(low.binding, floormod(high.binding.arg(0), divisor)))
          axes_.push_back({.var = high.var * divisor + low.var, .binding = high.binding.arg(0)});
      }
    }
  }

  bool uses_loops(const Expr& expr) const {
    return std::ranges::any_of(loops_, [&](const Var& loop) { return uses(expr, loop); });
  }

  // Puts each axis in place of its binding, as far as that goes.
  Expr translate(const Expr& expr) const {
    if (!uses_loops(expr)) return expr;
    if (!is_signed(expr.type())) return translate_operands(expr);
    LinearForm form = LinearForm::of(expr);
    for (const Axis& axis : axes_) {
      const LinearForm binding = LinearForm::of(axis.binding);
      if (binding.terms.empty()) continue;
      const std::int64_t scale = form.coefficient_of(binding.terms[0].atom) / binding.terms[0].coefficient;
      const auto matches = [&](const auto& term) {
        return form.coefficient_of(term.atom) == scale * term.coefficient;
      };
      if (scale == 0 || !std::ranges::all_of(binding.terms, matches)) continue;
      form.add(binding, -scale);
      form.add(LinearForm::of(cast(expr.type(), axis.var)), scale);
    }
    for (auto& term : form.terms) term.atom = translate_operands(term.atom);
    return form.to_expr(expr.type());
  }

private:
  Expr translate_operands(const Expr& expr) const {
    std::vector<Expr> args;
    for (const Expr& arg : expr.args()) args.push_back(translate(arg));
    return with_args(expr, std::move(args));
  }

  std::vector<Axis> axes_;
  std::vector<Var> loops_;
};

// Each loop's variable in terms of the axes. Empty unless no two iterations are one instance.
Substitution loops_from_axes(const Site& site, const Arith& arith) {
  IndexMap map;
  std::vector<Var> axes;
  for (const Axis& axis : site.block().axes) {
    axes.push_back(axis.var);
    map.outputs.push_back(axis.binding);
  }
  std::vector<Expr> extents;
  for (const Stmt& stmt : site.loops()) {
    const For& loop = *stmt.as<For>();
    if (std::ranges::none_of(map.outputs, [&](const Expr& binding) { return uses(binding, loop.var); }))
      continue;
    if (loop.min.as_int().value_or(-1) < 0 || !loop.extent.as_int()) return {};
    map.inputs.push_back(loop.var);
    extents.push_back(arith.simplify(loop.min + loop.extent));
  }
  const std::optional<Inverse> inverse = invert_if_bounded(map, extents, axes, arith);
  return inverse ? substitution_of(map.inputs, inverse->inputs) : Substitution();
}

}  // namespace

std::vector<Expr> guards_of(const Site& block) {
  std::vector<Expr> guards;
  for (std::size_t depth = block.scope().path.size(); depth + 1 < block.path.size(); ++depth) {
    const auto* branch = block.path[depth].as<If>();
    if (branch == nullptr) continue;
    const bool taken = branch->then_body.same_as(block.path[depth + 1]);
    for (const Expr& part : conjuncts(taken ? branch->condition : logical_not(branch->condition)))
      guards.push_back(part);
  }
  for (const Expr& part : conjuncts(block.block().predicate)) guards.push_back(part);
  return guards;
}

std::vector<Expr> instance_conditions(const Function& function, const Site& block) {
  Arith arith = arith_at(function, block);
  const AxisTranslator translator(block);
  std::vector<Expr> conditions;
  for (const Expr& guard : guards_of(block)) {
    const Expr condition = translator.translate(guard);
    conditions.push_back(translator.uses_loops(condition) ? substitute(guard, loops_from_axes(block, arith))
                                                          : condition);
  }
  std::erase_if(conditions, [&](const Expr& condition) { return translator.uses_loops(condition); });
  for (const Axis& axis : block.block().axes) {
    const Interval taken = arith.bounds(axis.binding);
    const Interval promised = {arith.bounds(axis.domain.min).low,
                               arith.bounds(axis.domain.min + axis.domain.extent - 1).high};
    if (taken.low > promised.low) conditions.push_back(le(make_int(taken.low, axis.var.type()), axis.var));
    if (taken.high < promised.high) conditions.push_back(lt(axis.var, taken.high + 1));
    const Stmt* loop = nullptr;
    for (const Stmt& outer : block.path) {
      if (outer.as<For>() != nullptr && outer.as<For>()->var.same_as(axis.binding)) loop = &outer;
    }
    if (loop == nullptr) continue;
    // The bounds of a loop that is the axis itself may be symbolic, triangular or stepped.
    const For& own = *loop->as<For>();
    for (const Expr& limit : {le(own.min, own.var), lt(own.var, own.min + own.extent),
                              eq(floormod(own.var - own.min, own.step), 0)}) {
      const bool constant = own.min.as_int() && own.extent.as_int() && limit.op() != Op::Eq;
      const Expr condition = constant ? Expr() : translator.translate(limit);
      if (condition && !translator.uses_loops(condition)) conditions.push_back(condition);
    }
  }
  enter(arith, block.stmt());
  std::erase_if(conditions, [&](const Expr& condition) { return arith.can_prove(condition); });
  return conditions;
}

void warn_of_kept_conditions(const Function& function, const Site& block,
                             std::vector<std::string>& warnings) {
  const std::vector<Expr> conditions = instance_conditions(function, block);
  if (conditions.empty()) return;
  warnings.push_back(fmt::format("{} still runs only where `{}`; TVM drops such a condition",
                                 describe(block.stmt()), to_string(conjunction(conditions))));
}

std::optional<Substitution> solve(const std::vector<Expr>& indices, const std::vector<Expr>& targets,
                                  const std::vector<Axis>& axes, const Arith& arith) {
  if (std::ranges::any_of(indices, has_load)) return std::nullopt;
  std::vector<const Axis*> unknown;
  Substitution solution;
  for (const Axis& axis : axes) {
    if (std::ranges::none_of(indices, [&](const Expr& index) { return uses(index, axis.var); })) continue;
    unknown.push_back(&axis);
    const auto bare = std::ranges::find(indices, axis.var.node(), &Expr::node);
    if (bare != indices.end()) solution[axis.var] = targets[static_cast<std::size_t>(bare - indices.begin())];
  }
  if (solution.size() == unknown.size()) return solution;

  // `invert` wants inputs that start at 0, and outputs that do not go below it.
  IndexMap map;
  std::vector<Expr> extents;
  Substitution shifted;
  Arith inside = arith;
  for (const Axis* axis : unknown) {
    map.inputs.push_back(axis->var);
    extents.push_back(axis->domain.extent);
    shifted[axis->var] = axis->var + axis->domain.min;
    inside.bind(axis->var, {0, axis->domain.extent});
  }
  std::vector<Var> placeholders;
  Substitution given;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const Expr index = substitute(indices[i], shifted);
    const std::int64_t low = inside.bounds(index).low;
    const Expr lift = make_int(low < 0 && low != Interval::kMin ? -low : 0, index.type());
    map.outputs.push_back(index + lift);
    given[placeholders.emplace_back(make_var("index", index.type()))] = targets[i] + lift;
  }
  const std::optional<Inverse> inverse = invert_if_bounded(map, extents, placeholders, arith);
  if (!inverse) return std::nullopt;
  for (std::size_t i = 0; i < unknown.size(); ++i)
    solution[unknown[i]->var] = substitute(inverse->inputs[i], given) + unknown[i]->domain.min;
  return solution;
}

std::vector<Expr> Clipped::conditions(const Expr& value) const {
  std::vector<Expr> found;
  if (low) found.push_back(le(low, value));
  if (end) found.push_back(lt(value, end));
  return found;
}

Clipped clip(const Range& range, const Range& bounds, const Arith& arith) {
  const Expr range_end = range.min + range.extent;
  const Expr bounds_end = arith.simplify(bounds.min + bounds.extent);
  const bool starts_inside = arith.can_prove(ge(range.min, bounds.min));
  const bool ends_inside = arith.can_prove(le(range_end, bounds_end));
  if (starts_inside && ends_inside) return {range};
  if (arith.can_prove(le(range.min, bounds.min)) && arith.can_prove(ge(range_end, bounds_end)))
    return {bounds};
  return {range, starts_inside ? Expr() : bounds.min, ends_inside ? Expr() : bounds_end};
}

}  // namespace tirproof::detail::sched
