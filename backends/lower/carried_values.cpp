// Whether a loop carries a value in a buffer. TVM trusts the axes' labels for this. Here it is shown, so that
// compiled code means what the text does even when a label is untrue.
//
// A loop carries nothing if its iterations touch disjoint parts of the buffer, or if each read follows a
// write of its element in the same iteration. For the second, the elements that an inner nest is sure to
// write are enumerated and must fill a box, in which Arith must place the read. What is not shown counts as
// carried.
#include <algorithm>
#include <numeric>

#include "backends/lower/accesses.h"
#include "ir/core/indices.h"
#include "ir/core/search.h"
#include "ir/gpu/thread_axis.h"

namespace tirproof::detail::lower {
namespace {

constexpr std::int64_t kMostPoints = std::int64_t{1} << 18;

std::size_t common_loops(const Access& a, const Access& b) {
  return static_cast<std::size_t>(std::ranges::mismatch(a.loops, b.loops).in1 - a.loops.begin());
}

/// The box of elements that a write is sure to set, as far as they are in bounds, while some loops run.
class WrittenBox {
public:
  WrittenBox(const std::vector<VarRange>& running, const Arith& known) : running_(running), known_(known) {
    for (const VarRange& entry : running) vars_.push_back(entry.var);
    groups_.resize(running.size());
    std::iota(groups_.begin(), groups_.end(), 0);
  }

  /// Each index must be a fixed part plus a part over the running variables alone.
  bool add_index(const Expr& index) {
    LinearForm moving;
    LinearForm fixed = LinearForm::of(index);
    for (const LinearForm::Term& term : fixed.terms) {
      if (uses_any(term.atom, vars_)) moving.terms.push_back(term);
    }
    fixed.add(moving, -1);
    box_.push_back({fixed.to_expr(index.type()), 1});
    moving_.push_back(moving.to_expr(index.type()));
    return link(moving_.back());
  }

  bool add_guard(const Expr& guard) {
    guards_.push_back(guard);
    return uses_any(guard, vars_) && link(guard);
  }

  bool is_over_running(const Expr& expr) const {
    return std::ranges::all_of(free_vars(expr), [&](const Var& var) { return contains(vars_, var); });
  }

  std::optional<std::vector<Range>> find() {
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      if (groups_[group] == group && !fill(group)) return std::nullopt;
    }
    return box_;
  }

private:
  std::size_t position(const Var& var) const {
    return static_cast<std::size_t>(std::ranges::find(vars_, var.node(), &Expr::node) - vars_.begin());
  }

  /// Variables that meet in an expression form one group, and groups are enumerated apart.
  bool link(const Expr& expr) {
    if (!is_over_running(expr)) return false;
    const std::vector<Var> used = free_vars(expr);
    for (const Var& var : used) {
      const std::size_t from = groups_[position(var)];
      const std::size_t to = groups_[position(used[0])];
      std::ranges::replace(groups_, from, to);
    }
    return true;
  }

  std::vector<std::size_t> within(std::size_t group, const std::vector<Expr>& exprs) const {
    std::vector<std::size_t> found;
    for (std::size_t i = 0; i < exprs.size(); ++i) {
      const std::vector<Var> used = free_vars(exprs[i]);
      if (!used.empty() && groups_[position(used[0])] == group) found.push_back(i);
    }
    return found;
  }

  bool fill(std::size_t group) {
    const std::vector<std::size_t> members = within(group, vars_);
    const std::vector<std::size_t> axes = within(group, moving_);
    const std::vector<std::size_t> guards = within(group, guards_);
    const Expr& extent = running_[group].range.extent;
    if (members.size() == 1 && guards.empty() && !uses_any(extent, vars_) && !has_load(extent)) {
      if (axes.empty()) return known_.can_prove(ge(extent, 1));
      if (axes.size() == 1 && moving_[axes[0]].op() == Op::Var) {
        box_[axes[0]].extent = extent;
        return true;
      }
    }
    const auto points = enumerate(members, axes, guards);
    return points && !points->empty() && fills_a_box(*points, axes);
  }

  std::optional<std::vector<std::vector<std::int64_t>>> enumerate(
      const std::vector<std::size_t>& members, const std::vector<std::size_t>& axes,
      const std::vector<std::size_t>& guards) const {
    std::int64_t count = 1;
    for (const std::size_t member : members) {
      const std::int64_t extent = running_[member].range.extent.as_int().value_or(0);
      if (extent < 1 || extent > kMostPoints / count) return std::nullopt;
      count *= extent;
    }
    std::vector<std::int64_t> values(vars_.size());
    const std::function<std::optional<std::int64_t>(const Var&)> value_of = [&](const Var& var) {
      return values[position(var)];
    };
    std::vector<std::vector<std::int64_t>> points;
    for (std::int64_t step = 0; step < count; ++step) {
      std::int64_t rest = step;
      for (const std::size_t member : members) {
        values[member] = rest % running_[member].range.extent.int_value();
        rest /= running_[member].range.extent.int_value();
      }
      if (!std::ranges::all_of(guards,
                               [&](std::size_t i) { return evaluate_integer(guards_[i], value_of) == 1; }))
        continue;
      std::vector<std::int64_t>& point = points.emplace_back();
      for (const std::size_t axis : axes) {
        const auto value = evaluate_integer(moving_[axis], value_of);
        if (!value || *value > INT32_MAX || *value < INT32_MIN) return std::nullopt;
        point.push_back(*value);
      }
    }
    return points;
  }

  bool fills_a_box(const std::vector<std::vector<std::int64_t>>& points,
                   const std::vector<std::size_t>& axes) {
    std::vector<std::int64_t> cells(points.size());
    std::int64_t volume = 1;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      const auto [first, last] = std::ranges::minmax(points, {}, [i](const auto& point) { return point[i]; });
      const std::int64_t extent = last[i] - first[i] + 1;
      volume *= extent;
      if (volume > kMostPoints) return false;
      for (std::size_t p = 0; p < points.size(); ++p) cells[p] = cells[p] * extent + points[p][i] - first[i];
      box_[axes[i]] = {box_[axes[i]].min + first[i], extent};
    }
    std::vector<bool> written(volume);
    for (const std::int64_t cell : cells) written[cell] = true;
    return std::ranges::count(written, true) == volume;
  }

  const std::vector<VarRange>& running_;
  const Arith& known_;
  std::vector<Var> vars_;
  /// For each variable, the position of its group's representative.
  std::vector<std::size_t> groups_;
  std::vector<Expr> moving_;
  std::vector<Expr> guards_;
  std::vector<Range> box_;
};

class Coverage {
public:
  Coverage(const Accesses& accesses, const Buffer& buffer, const Arith& known,
           const std::vector<VarRange>& cooperating)
      : accesses_(accesses), buffer_(buffer), known_(known), cooperating_(cooperating) {}

  /// For every read there is an earlier write of its element in the same iteration of this many loops.
  std::size_t depth(std::size_t limit) const {
    const std::vector<Access>& list = accesses_.list;
    for (std::size_t r = 0; r < list.size() && limit > 0; ++r) {
      if (list[r].writes) continue;
      std::size_t best = 0;
      for (std::size_t w = 0; w < r && best < limit; ++w) {
        if (!list[w].writes || !is_plain(list[w])) continue;
        best = std::max(best, same_element_depth(list[w], list[r]));
        if (best < limit && box_holds(list[w], list[r])) best = limit;
      }
      limit = std::min(limit, best);
    }
    return limit;
  }

private:
  bool is_plain(const Access& write) const {
    const auto plain = [&](const Expr& expr) { return !has_load(expr) && !uses_any(expr, accesses_.lets); };
    return std::ranges::all_of(write.indices, plain) && std::ranges::all_of(write.guards, plain);
  }

  Arith inside(const Access& access) const {
    Arith facts = known_;
    for (const VarRange& entry : access.ranges_from(0)) facts.bind(entry.var, entry.range);
    return facts;
  }

  /// As for an init: read(x, k) has the indices of write(x, 0), which runs.
  std::size_t same_element_depth(const Access& write, const Access& read) const {
    if (!equal(write.indices, read.indices) || common_loops(write, read) != write.loops.size()) return 0;
    Arith facts = inside(read);
    for (const Expr& guard : read.guards) facts.assume(guard);
    Substitution first_step;
    for (std::size_t depth = write.loops.size();; --depth) {
      const auto runs = [&](const Expr& guard) {
        const Expr then = substitute(guard, first_step);
        return contains(read.guards, then) || facts.can_prove(then);
      };
      if (std::ranges::all_of(write.guards, runs)) return depth;
      if (depth == 0) return 0;
      const Var& var = write.loops[depth - 1]->var;
      const auto needs = [&](const Expr& expr) { return uses(expr, var); };
      if (std::ranges::none_of(write.indices, needs) &&
          std::ranges::none_of(write.loops, needs, &For::extent)) {
        first_step[var] = 0;
      }
    }
  }

  /// The write's own loops finish before the read, and have by then set a box that holds its element.
  bool box_holds(const Access& write, const Access& read) const {
    std::vector<VarRange> running = cooperating_;
    for (const VarRange& entry : write.ranges_from(common_loops(write, read))) running.push_back(entry);
    Arith in_bounds = inside(write);
    WrittenBox box(running, known_);
    for (std::size_t d = 0; d < write.indices.size(); ++d) {
      in_bounds.assume(logical_and(ge(write.indices[d], 0), lt(write.indices[d], buffer_->shape[d])));
      if (!box.add_index(write.indices[d])) return false;
    }
    for (const Expr& guard : write.guards) {
      const bool runs =
          std::ranges::any_of(running, [&](const VarRange& entry) { return uses(guard, entry.var); });
      if (!runs && contains(read.guards, guard)) continue;
      if (runs && box.is_over_running(guard) ? !box.add_guard(guard) : !in_bounds.can_prove(guard))
        return false;
    }
    const auto ranges = box.find();
    if (!ranges) return false;
    Arith facts = inside(read);
    for (const Expr& guard : read.guards) facts.assume(guard);
    for (std::size_t d = 0; d < ranges->size(); ++d) {
      const auto& [start, extent] = (*ranges)[d];
      const Expr place = facts.simplify(read.indices[d] - start);
      if (!facts.can_prove(ge(place, 0)) || !facts.can_prove(lt(place, extent))) return false;
    }
    return true;
  }

  const Accesses& accesses_;
  const Buffer& buffer_;
  const Arith& known_;
  const std::vector<VarRange>& cooperating_;
};

/// In some dimension, iteration v stays within [c * v + rest, c * v + rest + |c|).
bool iterations_are_disjoint(const Accesses& accesses, std::size_t depth, const Arith& known,
                             const std::vector<VarRange>& cooperating) {
  const Access& first = accesses.list[0];
  const For& loop = *first.loops[depth];
  if (loop.extent.is_int(1)) return true;
  for (std::size_t axis = 0; axis < first.indices.size(); ++axis) {
    const auto range = touched_range(accesses, axis, depth + 1, known, cooperating);
    if (!range) continue;
    const Expr step = known.simplify(substitute(range->min, {{loop.var, loop.var + 1}}) - range->min);
    if (step.as_int() && !uses(range->extent, loop.var) &&
        known.can_prove(le(range->extent, std::abs(step.int_value())))) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::size_t sinkable_depth(const Accesses& accesses, const Buffer& buffer, const Arith& known,
                           const std::vector<VarRange>& cooperating) {
  if (accesses.escapes || accesses.list.empty()) return 0;
  const Access& first = accesses.list[0];
  std::size_t limit = 0;
  while (limit < first.loops.size() && !is_concurrent(*first.loops[limit])) ++limit;
  for (const Access& access : accesses.list) limit = std::min(limit, common_loops(first, access));

  Arith inside = known;
  for (std::size_t i = 0; i < limit; ++i) inside.bind(first.loops[i]->var, {0, first.loops[i]->extent});
  std::size_t depth = 0;
  const auto pass_disjoint_loops = [&] {
    while (depth < limit && iterations_are_disjoint(accesses, depth, inside, cooperating)) ++depth;
  };
  pass_disjoint_loops();
  if (depth < limit) depth = std::max(depth, Coverage(accesses, buffer, inside, cooperating).depth(limit));
  pass_disjoint_loops();
  return depth;
}

}  // namespace tirproof::detail::lower
