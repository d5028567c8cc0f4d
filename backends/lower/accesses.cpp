#include "backends/lower/accesses.h"

#include "backends/lower/checks.h"
#include "ir/arith/facts.h"
#include "ir/core/search.h"
#include "ir/gpu/intrinsics.h"

namespace tirproof::detail::lower {
namespace {

/// Whether `body` is one call that sets all of `view` and reads none of it.
bool overwrites(const Stmt& body, const Buffer& view) {
  const Evaluate* evaluate = body.as<Evaluate>();
  return evaluate != nullptr && intrinsic_target(evaluate->value) == view &&
         find_intrinsic(evaluate->value)->effect == Effect::Overwrites;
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

}  // namespace tirproof::detail::lower
