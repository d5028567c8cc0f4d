// Taking guards off the hot path: the tails of splits, the edges of padding and the first step of reductions.
// A comparison of indices is the sign of a difference. Where that sign changes at a constant iteration, the
// loop is split there. Otherwise the difference is bounded over the inner loops, and the iterations in which
// the bound decides it run a copy without the guard. Arith, and nothing here, removes a guard from a split
// loop.
#include <algorithm>
#include <set>

#include "backends/llvm/detail/dot_products.h"
#include "backends/llvm/detail/loop_passes.h"
#include "backends/lower/passes.h"
#include "ir/arith/facts.h"
#include "ir/core/search.h"

namespace tirproof::detail::cpu {
namespace {

/// A guard is worth a copy of a loop if it stands over this share of the loop's work.
constexpr double kHotShare = 0.1;
constexpr double kUnknownExtent = 64;
constexpr std::size_t kMostCuts = 3;
/// Enough for the edges of three dimensions.
constexpr std::int64_t kMostGrowth = 8;
constexpr const char* kUnpeeled = "tirproof.unpeeled";

/// The forms that are all at least 0 exactly when `comparison` holds, or for `!=` when it fails. None unless
/// it compares indices: data may wrap, and Arith assumes that nothing does.
std::vector<Expr> margins(const Expr& comparison, const std::vector<Var>& data, const Arith& known) {
  if (!is_comparison(comparison.op()) || !compares_indices(comparison, data, known)) return {};
  const Expr& a = comparison.arg(0);
  const Expr& b = comparison.arg(1);
  switch (comparison.op()) {
  case Op::Lt: return {b - a - 1};
  case Op::Le: return {b - a};
  case Op::Gt: return {a - b - 1};
  case Op::Ge: return {a - b};
  default: return {b - a, a - b};
  }
}

std::vector<Var> let_variables(const Stmt& body) {
  std::vector<Var> vars;
  visit(body, [&](const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) vars.push_back(let->var);
    visit_own_exprs(stmt, [&](const Expr& node) {
      if (node.op() == Op::Let) vars.push_back(node.arg(0));
    });
  });
  return vars;
}

struct Guard {
  Expr comparison;
  /// The loops between it and the loop that is being peeled.
  std::vector<VarRange> loops;
  double work = 0;
};

class GuardFinder {
public:
  std::vector<Guard> hot_guards(const Stmt& body) {
    const double total = walk(body, 1);
    std::erase_if(guards_, [&](const Guard& guard) { return guard.work < kHotShare * total; });
    return std::move(guards_);
  }

private:
  /// Returns how many stores `stmt` makes in all its `runs`, a vector counting as one.
  double walk(const Stmt& stmt, double runs) {
    if (const auto* loop = stmt.as<For>()) {
      loops_.push_back({loop->var, {0, loop->extent}});
      const double extent =
          loop->extent.as_int() ? static_cast<double>(loop->extent.int_value()) : kUnknownExtent;
      const double work = walk(loop->body, loop->kind == LoopKind::Vectorized ? runs : runs * extent);
      loops_.pop_back();
      return work;
    }
    double work = stmt.as<Store>() != nullptr ? runs : 0;
    for (const Stmt& child : children(stmt)) work += walk(child, runs);
    if (const auto* branch = stmt.as<If>()) add(branch->condition, work);
    visit_own_exprs(stmt, [&](const Expr& node) {
      if (node.op() == Op::IfThenElse || node.op() == Op::Select) add(node.arg(0), runs);
    });
    return work;
  }

  void add(const Expr& condition, double work) {
    if (is_comparison(condition.op())) return guards_.push_back({condition, loops_, work});
    if (condition.op() != Op::And && condition.op() != Op::Or && condition.op() != Op::Not) return;
    for (const Expr& part : condition.args()) add(part, work);
  }

  std::vector<VarRange> loops_;
  std::vector<Guard> guards_;
};

/// Where `c * var + rest >= 0` changes its value, if both are constants.
std::optional<std::int64_t> constant_cut(const Expr& margin, const Var& var) {
  const LinearForm form = LinearForm::of(margin);
  if (form.terms.size() != 1 || !form.terms[0].atom.same_as(var)) return std::nullopt;
  const std::int64_t c = form.terms[0].coefficient;
  return c < 0 ? floor_div(form.constant, -c) + 1 : -floor_div(form.constant, c);
}

/// Stores and loops, since a deep nest costs LLVM more than its one store suggests.
std::int64_t size_of_copy(const Stmt& stmt) {
  std::int64_t loops = 0;
  visit(stmt, [&](const Stmt& node) {
    loops += node.as<For>() != nullptr && node.as<For>()->kind == LoopKind::Serial ? 1 : 0;
  });
  return code_size(stmt) + loops;
}

class Peeler {
public:
  Peeler(const Stmt& body, std::int64_t budget) : data_(let_variables(body)), budget_(budget) {}

  Stmt peel(const Stmt& stmt, const Arith& known) {
    if (is_over_word(stmt)) return stmt;
    const auto* loop = stmt.as<For>();
    if (loop == nullptr || (loop->kind != LoopKind::Serial && loop->kind != LoopKind::Parallel)) {
      return peel_inside(stmt, known);
    }
    const std::int64_t size = std::max<std::int64_t>(size_of_copy(loop->body), 1);
    if (size > budget_) return peel_inside(stmt, known);
    const Plan plan = make_plan(*loop, known);
    const std::int64_t growth = size * std::ssize(plan.cuts);
    if (!plan.cuts.empty() && plan.cuts.size() <= kMostCuts && growth <= budget_) {
      budget_ -= growth;
      return split(stmt, plan.cuts, known);
    }
    if (plan.decided.empty()) return peel_inside(stmt, known);
    budget_ -= size;
    return peel_inside(with_fast_copy(stmt, plan, known), known);
  }

private:
  struct Plan {
    std::set<std::int64_t> cuts;
    /// Under these conditions the comparisons in `decided` have those values throughout an iteration.
    std::vector<Expr> conditions;
    Substitution decided;
  };

  Stmt peel_inside(const Stmt& stmt, const Arith& known) {
    return map_scopes(stmt, known,
                      [&](const Stmt& child, const Arith& inside) { return peel(child, inside); });
  }

  Plan make_plan(const For& loop, const Arith& known) const {
    Plan plan;
    Arith inside = known;
    inside.bind(loop.var, {0, loop.extent});
    for (const Guard& guard : GuardFinder().hot_guards(loop.body)) {
      if (!uses(guard.comparison, loop.var) || plan.decided.contains(guard.comparison)) continue;
      for (const Expr& margin : margins(guard.comparison, data_, inside)) {
        const auto range = inside.relax(margin, guard.loops);
        if (range && !uses_any(range->min + range->extent, data_))
          plan_for(guard, *range, loop, inside, plan);
      }
    }
    return plan;
  }

  static void plan_for(const Guard& guard, const Range& margin, const For& loop, const Arith& inside,
                       Plan& plan) {
    const Expr highest = inside.simplify(margin.min + margin.extent - 1);
    bool all_constant = true;
    for (const Expr& end : {margin.min, highest}) {
      const auto cut = constant_cut(end, loop.var);
      all_constant &= cut.has_value();
      const bool splits =
          cut > 0 && (inside.can_prove(lt(*cut, loop.extent)) ||
                      (cut == 1 && !loop.extent.as_int() && inside.can_prove(ge(loop.extent, 1))));
      if (splits) plan.cuts.insert(*cut);
    }
    if ((all_constant && loop.extent.as_int()) || guard.loops.empty() ||
        plan.decided.contains(guard.comparison))
      return;
    // An inequality mostly holds, and an equality mostly fails.
    const Op op = guard.comparison.op();
    const bool is_equality = op == Op::Eq || op == Op::Ne;
    const Expr condition = inside.simplify(is_equality ? lt(highest, 0) : ge(margin.min, 0));
    if (condition.as_int()) return;
    if (!contains(plan.conditions, condition)) plan.conditions.push_back(condition);
    plan.decided[guard.comparison] = make_bool(op != Op::Eq);
  }

  Stmt split(const Stmt& stmt, const std::set<std::int64_t>& cuts, const Arith& known) {
    For loop = *stmt.as<For>();
    std::vector<Expr> ends{0};
    ends.insert(ends.end(), cuts.begin(), cuts.end());
    ends.push_back(loop.extent);
    if (loop.kind == LoopKind::Parallel) return split_by_branches(stmt, ends, known);
    std::vector<Stmt> pieces;
    for (std::size_t i = 0; i + 1 < ends.size(); ++i) {
      const Var var = make_var(loop.var.name(), loop.var.type());
      Attributes kept = loop.annotations;
      std::erase_if(kept, [](const auto& annotation) { return annotation.first != kSkipPadding; });
      const For piece{.var = var,
                      .extent = cast(var.type(), ends[i + 1] - ends[i]),
                      .annotations = kept,
                      .body = substitute(loop.body, {{loop.var, var + ends[i]}})};
      pieces.push_back(peel(lower::simplify(stmt.with(piece), known), known));
    }
    return make_sequence(pieces);
  }

  /// One loop still, since each parallel loop ends in a barrier.
  Stmt split_by_branches(const Stmt& stmt, const std::vector<Expr>& ends, const Arith& known) {
    For loop = *stmt.as<For>();
    Stmt chain;
    for (std::size_t i = ends.size() - 1; i-- > 0;) {
      const bool single = (ends[i + 1] - ends[i]).is_int(1);
      const Stmt piece = single ? substitute(loop.body, {{loop.var, ends[i]}}) : loop.body;
      chain = chain ? stmt.with(If{lt(loop.var, ends[i + 1]), piece, chain}) : piece;
    }
    loop.body = chain;
    return peel_inside(lower::simplify(stmt.with(std::move(loop)), known), known);
  }

  static Stmt with_fast_copy(const Stmt& stmt, const Plan& plan, const Arith& known) {
    For loop = *stmt.as<For>();
    const Stmt fast = rewrite_exprs(loop.body, [&](const Expr& expr) {
      const auto value = is_comparison(expr.op()) ? plan.decided.find(expr) : plan.decided.end();
      return value == plan.decided.end() ? expr : value->second;
    });
    loop.body = stmt.with(If{conjunction(plan.conditions), fast, loop.body});
    return lower::simplify(stmt.with(std::move(loop)), known);
  }

  std::vector<Var> data_;
  std::int64_t budget_;
};

/// The number of iterations for which `guard` holds, if they are the first ones.
Expr upper_bound(const Expr& guard, const Var& var, const std::vector<Var>& data, const Arith& known) {
  const std::vector<Expr> margin = margins(guard, data, known);
  if (margin.size() != 1) return {};
  LinearForm rest = LinearForm::of(margin[0]);
  const std::int64_t c = rest.coefficient_of(var);
  rest.add(LinearForm::of(var), -c);
  const Expr room = rest.to_expr(var.type());
  return c < 0 && !uses(room, var) ? floordiv(room, -c) + 1 : Expr();
}

Stmt hoist(const Stmt& original, const Arith& known, const std::vector<Var>& data) {
  // All lanes take the same way through an inner loop, so its bound may no more use the lane than data.
  std::vector<Var> varying = data;
  if (const auto* loop = original.as<For>(); loop != nullptr && loop->kind == LoopKind::Vectorized)
    varying.push_back(loop->var);
  Stmt stmt = map_scopes(
      original, known, [&](const Stmt& child, const Arith& inside) { return hoist(child, inside, varying); });
  if (const auto* outer = stmt.as<If>(); outer != nullptr && !outer->else_body) {
    const auto* inner = outer->then_body.as<If>();
    if (inner == nullptr || inner->else_body || has_load(inner->condition)) return stmt;
    return stmt.with(If{logical_and(outer->condition, inner->condition), inner->then_body, {}});
  }
  const If* branch = stmt.as<For>() != nullptr ? stmt.as<For>()->body.as<If>() : nullptr;
  if (branch == nullptr || branch->else_body) return stmt;

  For loop = *stmt.as<For>();
  Arith inside = known;
  inside.bind(loop.var, {0, loop.extent});
  const bool fixed_extent = loop.kind == LoopKind::Vectorized || loop.kind == LoopKind::Unrolled;
  std::vector<Expr> hoisted;
  std::vector<Expr> kept;
  for (const Expr& guard : conjuncts(branch->condition)) {
    const Expr bound = upper_bound(guard, loop.var, data, inside);
    const Expr extent = bound ? known.simplify(minimum(loop.extent, bound)) : Expr();
    if (extent && (extent.as_int() || !fixed_extent)) {
      loop.extent = cast(loop.var.type(), extent);
    } else {
      const bool calls = any_node(guard, [](const Expr& node) { return node.op() == Op::Call; });
      (uses(guard, loop.var) || has_load(guard) || calls ? kept : hoisted).push_back(guard);
    }
  }
  const auto guarded = [&](const std::vector<Expr>& guards, const Stmt& body) {
    return guards.empty() ? body : stmt.with(If{conjunction(guards), body, {}});
  };
  loop.body = guarded(kept, branch->then_body);
  return guarded(hoisted, stmt.with(std::move(loop)));
}

}  // namespace

Stmt peel_guards(const Stmt& body, const Arith& known, std::int64_t budget) {
  const Stmt peeled = Peeler(body, std::min(budget, kMostGrowth * size_of_copy(body))).peel(body, known);
  return rewrite_exprs(peeled, [](const Expr& expr) {
    return expr.op() == Op::Call && expr.name() == kUnpeeled ? expr.arg(0) : expr;
  });
}

Expr unpeeled(const Expr& condition) { return make_call(kUnpeeled, Type::Bool, {condition}); }

Stmt hoist_guards(const Stmt& body, const Arith& known) { return hoist(body, known, let_variables(body)); }

}  // namespace tirproof::detail::cpu
