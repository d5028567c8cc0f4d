#include "backends/lower/accesses.h"

#include <algorithm>

#include "backends/lower/checks.h"
#include "ir/core/comparison.h"

namespace tirproof::detail::lower {
namespace {

/// Whether `body` is one call that sets all of `view` and reads none of it.
bool overwrites(const Stmt& body, const Buffer& view) {
  const Evaluate* evaluate = body.as<Evaluate>();
  if (evaluate == nullptr || evaluate->value.op() != Op::Call || evaluate->value.args().empty()) return false;
  const Expr& call = evaluate->value;
  const bool first = call.arg(0).buffer() == view;
  if (call.name() == "tvm_fill_fragment" || call.name() == "tvm_load_matrix_sync") return first;
  return call.name() == "tvm_store_matrix_sync" && !first;
}

class Finder {
public:
  explicit Finder(const Buffer& buffer) : buffer_(buffer) {}

  Accesses take() { return std::move(found_); }

  void walk(const Stmt& stmt) {
    for (const Expr& expr : own_exprs(stmt)) walk(expr);
    if (const auto* store = stmt.as<Store>(); store != nullptr && store->buffer == buffer_) {
      add(/*writes=*/true, store->indices);
    } else if (const auto* loop = stmt.as<For>()) {
      loops_.push_back(loop);
      walk(loop->body);
      loops_.pop_back();
    } else if (const auto* branch = stmt.as<If>()) {
      under(branch->condition, branch->then_body);
      if (branch->else_body) under(opposite(branch->condition), branch->else_body);
    } else {
      if (const auto* let = stmt.as<Let>()) found_.lets.push_back(let->var);
      if (const auto* block = stmt.as<Block>()) add_views(*block);
      for (const Stmt& child : children(stmt)) walk(child);
    }
  }

private:
  void walk(const Expr& expr) {
    if (expr.op() == Op::IfThenElse) {
      walk(expr.arg(0));
      under(expr.arg(0), expr.arg(1));
      return under(opposite(expr.arg(0)), expr.arg(2));
    }
    if (expr.op() == Op::Let) found_.lets.push_back(expr.arg(0));
    for (const Expr& arg : expr.args()) walk(arg);
    if (expr.buffer() != buffer_) return;
    if (expr.op() == Op::Load) {
      add(/*writes=*/false, expr.args());
    } else {
      found_.escapes = true;
    }
  }

  void under(const Expr& condition, const auto& part) {
    const std::size_t outer = guards_.size();
    for (const Expr& guard : conjuncts(condition)) guards_.push_back(guard);
    walk(part);
    guards_.resize(outer);
  }

  Access& add(bool writes, std::vector<Expr> indices) {
    return found_.list.emplace_back(Access{writes, std::move(indices), loops_, {}, guards_});
  }

  void add_views(const Block& block) {
    for (const View& view : block.views) {
      if (view.source.buffer != buffer_) continue;
      Access& access = add(overwrites(block.body, view.buffer), {});
      for (const Range& range : view.source.ranges) {
        const Var along = make_var("along", range.min.type());
        access.indices.push_back(range.min + along);
        access.view_axes.push_back({along, {0, range.extent}});
      }
    }
  }

  const Buffer& buffer_;
  Accesses found_;
  std::vector<const For*> loops_;
  std::vector<Expr> guards_;
};

std::optional<std::int64_t> apply(Op op, std::int64_t a, std::int64_t b) {
  // Small operands cannot overflow.
  if (std::max(a, b) > INT32_MAX || std::min(a, b) < INT32_MIN) return std::nullopt;
  if (op >= Op::Div && op <= Op::FloorMod && b == 0) return std::nullopt;
  switch (op) {
  case Op::Add: return a + b;
  case Op::Sub: return a - b;
  case Op::Mul: return a * b;
  case Op::Div: return a / b;
  case Op::Mod: return a % b;
  case Op::FloorDiv: return floor_div(a, b);
  case Op::FloorMod: return floor_mod(a, b);
  case Op::Min:
  case Op::And: return std::min(a, b);
  case Op::Max:
  case Op::Or: return std::max(a, b);
  default: return compare(op, a, b);
  }
}

}  // namespace

std::vector<VarRange> Access::ranges_from(std::size_t depth) const {
  std::vector<VarRange> ranges;
  for (std::size_t i = depth; i < loops.size(); ++i) ranges.push_back({loops[i]->var, {0, loops[i]->extent}});
  ranges.insert(ranges.end(), view_axes.begin(), view_axes.end());
  return ranges;
}

Accesses find_accesses(const Stmt& stmt, const Buffer& buffer) {
  Finder finder(buffer);
  finder.walk(stmt);
  return finder.take();
}

std::optional<Range> touched_range(const Accesses& accesses, std::size_t axis, std::size_t depth,
                                   const Arith& known, const std::vector<VarRange>& cooperating) {
  std::optional<Range> all;
  for (const Access& access : accesses.list) {
    std::vector<VarRange> relaxed = cooperating;
    for (const VarRange& range : access.ranges_from(depth)) relaxed.push_back(range);
    const std::optional<Range> range = known.relax(access.indices[axis], relaxed);
    if (!range) return std::nullopt;
    for (const Expr& end : {range->min, range->extent}) {
      if (has_load(end) || any_node(end, is_checked_index) || uses_any(end, accesses.lets))
        return std::nullopt;
    }
    all = all ? known.hull(*all, *range) : range;
  }
  return all;
}

bool uses_any(const Expr& expr, const std::vector<Var>& vars) {
  return !vars.empty() &&
         any_node(expr, [&](const Expr& node) { return node.op() == Op::Var && contains(vars, node); });
}

bool contains(const std::vector<Expr>& exprs, const Expr& expr) {
  return std::ranges::any_of(exprs, [&](const Expr& other) { return equal(other, expr); });
}

std::optional<std::int64_t> evaluate(const Expr& expr,
                                     const std::function<std::optional<std::int64_t>(const Var&)>& value_of) {
  if (!is_signed(expr.type()) && expr.type() != Type::Bool) return std::nullopt;
  if (expr.op() == Op::Int) return expr.int_value();
  if (expr.op() == Op::Var) return value_of(expr);
  if (!is_binary(expr.op()) && expr.op() != Op::Cast && expr.op() != Op::Not) return std::nullopt;
  const auto a = evaluate(expr.arg(0), value_of);
  if (!a) return std::nullopt;
  if (expr.op() == Op::Not) return *a == 0;
  if (expr.op() == Op::Cast) return wrap(expr.type(), *a);
  const auto b = evaluate(expr.arg(1), value_of);
  const auto result = b ? apply(expr.op(), *a, *b) : std::nullopt;
  return result ? std::optional(wrap(expr.type(), *result)) : std::nullopt;
}

Stmt map_scopes(const Stmt& stmt, const Arith& known,
                const std::function<Stmt(const Stmt&, const Arith&)>& change) {
  if (const auto* loop = stmt.as<For>()) {
    Arith inside = known;
    inside.bind(loop->var, {loop->min, loop->extent});
    return map_children(stmt, [&](const Stmt& body) { return change(body, inside); });
  }
  const auto* branch = stmt.as<If>();
  bool in_else = false;
  return map_children(stmt, [&](const Stmt& child) {
    if (branch == nullptr) return change(child, known);
    Arith inside = known;
    inside.assume(in_else ? opposite(branch->condition) : branch->condition);
    in_else = true;
    return change(child, inside);
  });
}

Stmt redirect(const Stmt& stmt, const Buffer& from, const Buffer& to,
              const std::function<std::vector<Expr>(const std::vector<Expr>&)>& move) {
  const Stmt reads_moved = rewrite_exprs(stmt, [&](const Expr& expr) {
    return expr.op() == Op::Load && expr.buffer() == from ? make_load(to, move(expr.args())) : expr;
  });
  return rewrite(reads_moved, [&](const Stmt& node) {
    if (const auto* store = node.as<Store>(); store != nullptr && store->buffer == from) {
      return node.with(Store{to, move(store->indices), store->value});
    }
    if (node.as<Block>() == nullptr) return node;
    Block block = *node.as<Block>();
    for (View& view : block.views) {
      if (view.source.buffer != from) continue;
      std::vector<Expr> start;
      for (const Range& range : view.source.ranges) start.push_back(range.min);
      start = move(start);
      for (std::size_t d = 0; d < start.size(); ++d) view.source.ranges[d].min = start[d];
      view.source.buffer = to;
    }
    return node.with(std::move(block));
  });
}

bool may_wrap(const Expr& expr, const Arith& known) {
  return any_node(expr, [&](const Expr& node) {
    if (node.op() != Op::Mul || node.type() != Type::Int32) return false;
    const Interval range = known.bounds(node);
    return range.bounded() && (range.low < INT32_MIN || range.high > INT32_MAX);
  });
}

bool compares_indices(const Expr& comparison, const std::vector<Var>& data, const Arith& known) {
  const Type type = comparison.arg(0).type();
  return (type == Type::Int32 || type == Type::Int64) && !has_load(comparison) &&
         !uses_any(comparison, data) && !may_wrap(comparison, known);
}

Expr opposite(const Expr& condition) {
  if (!is_comparison(condition.op()) || is_float(condition.arg(0).type())) return logical_not(condition);
  return make_binary(opposite_comparison(condition.op()), condition.arg(0), condition.arg(1));
}

}  // namespace tirproof::detail::lower
