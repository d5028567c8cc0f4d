#include "verify/detail/driver/preconditions.h"

#include <fmt/format.h>

#include "ir/core/evaluation.h"
#include "ir/core/search.h"
#include "ir/core/visit.h"
#include "verify/detail/loops/checks.h"

namespace tirproof::detail::proof {
namespace {

constexpr const char *kUpper = "tir_var_upper_bound", *kLower = "tir_var_lower_bound";

/// `outwards` is 1 for upper bounds and -1 for lower ones.
void relax_bounds(Function& function, const std::string& key, std::int64_t outwards,
                  const std::function<bool(const Function&)>& is_safe) {
  constexpr std::int64_t kFarthest = std::int64_t{1} << 40;
  const Attribute* given = find_attribute(function.attributes, key);
  for (std::size_t i = given ? given->keys.size() : 0; i-- > 0;) {
    const Attribute bounds = *find_attribute(function.attributes, key);
    std::optional<std::int64_t> bound = bounds.items[i].scalar.as_int();
    const auto moves_to = [&](std::optional<std::int64_t> moved) {
      Attribute changed = bounds;
      changed.items[i].scalar = moved ? Expr(*moved) : Expr();
      Function candidate = function;
      set_attribute(candidate.attributes, key, std::move(changed));
      if (!is_safe(candidate)) return false;
      function = std::move(candidate);
      bound = moved;
      return true;
    };
    if (!bound || *bound > kFarthest || *bound < -kFarthest || moves_to(std::nullopt)) continue;
    std::int64_t step = 1;
    while (step < kFarthest && moves_to(*bound + outwards * step)) step *= 2;
    while ((step /= 2) > 0) moves_to(*bound + outwards * step);
  }
}

/// A size of AFTER that stands where BEFORE has a constant, an expression or another of AFTER's.
Var freed_size(const Function& before, const Function& after, const ProveOptions& options) {
  ExprMap<Var> taken;
  ExprMap<bool> seen;
  for (std::size_t i = 0; i < after.params.size(); ++i) {
    const Buffer &old = before.params[i].buffer, &now = after.params[i].buffer;
    if (!old || options.layouts.contains(old->name)) continue;
    for (std::size_t axis = 0; axis < now->rank(); ++axis) {
      const Expr &was = old->shape[axis], &size = now->shape[axis];
      if (size.op() != Op::Var || !seen.emplace(size, true).second) continue;
      if (was.op() != Op::Var || !taken.emplace(was, size).second) return size;
    }
  }
  return {};
}

}  // namespace

Function without_bounds(Function before) {
  std::erase_if(before.attributes,
                [](const auto& entry) { return entry.first == kUpper || entry.first == kLower; });
  return before;
}

Function with_needed_bounds(const Task& task, Function before) {
  const auto is_safe = [&](const Function& function) {
    return is_proved_safe(task, function, task.after_quarters(3));
  };
  relax_bounds(before, kUpper, 1, is_safe);
  relax_bounds(before, kLower, -1, is_safe);
  return before;
}

void require_shapes_checked(const Task& task, const Function& before, const Function& after) {
  const Var size = freed_size(before, after, task.options);
  if (!size || is_proved_safe(task, without_bounds(after), task.after_quarters(4))) return;
  throw OpenObligation(
      fmt::format("KEPT is open: AFTER takes any {}, where BEFORE refuses other shapes, and was not "
                  "shown to be safe for them",
                  size.name()));
}

void require_asserts_kept(const Task& task, const Function& before, const Function& after) {
  if (!any_stmt(before.body, is_assert)) return;
  Function unchecked = before;
  unchecked.body =
      rewrite(before.body, [](const Stmt& stmt) { return is_assert(stmt) ? make_sequence({}) : stmt; });
  const Function first = with_explicit_evaluation(before), second = with_explicit_evaluation(after);
  Obligations obligations(task.solver, task.after_quarters(4));
  check_asserts_kept(
      obligations, Goal(obligations, first, &second, gather_assumptions(unchecked, task.options.assumptions),
                        task.options.layouts));
}

}  // namespace tirproof::detail::proof
