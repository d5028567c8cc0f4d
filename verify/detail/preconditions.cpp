#include "verify/detail/preconditions.h"

#include <fmt/format.h>

#include "ir/core/evaluation.h"
#include "ir/core/visit.h"
#include "verify/detail/pair.h"
#include "verify/detail/safety.h"

namespace tirproof::detail::proof {
namespace {

constexpr const char *kUpper = "tir_var_upper_bound", *kLower = "tir_var_lower_bound";

/// `outwards` is 1 for upper bounds and -1 for lower ones.
void relax_hints(Function& function, const std::string& key, std::int64_t outwards,
                 const std::function<bool(const Function&)>& is_safe) {
  constexpr std::int64_t kFarthest = std::int64_t{1} << 40;
  const Attribute* given = find_attribute(function.attributes, key);
  for (std::size_t i = given ? given->keys.size() : 0; i-- > 0;) {
    const Attribute hints = *find_attribute(function.attributes, key);
    std::optional<std::int64_t> bound = hints.items[i].scalar.as_int();
    const auto moves_to = [&](std::optional<std::int64_t> moved) {
      Attribute changed = hints;
      changed.items[i].scalar = moved ? Expr(*moved) : Expr();
      Function trial = function;
      set_attribute(trial.attributes, key, std::move(changed));
      if (!is_safe(trial)) return false;
      function = std::move(trial);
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

bool is_assert(const Stmt& stmt) { return stmt.as<Assume>() && stmt.as<Assume>()->assert_message; }

}  // namespace

Function without_hints(Function before) {
  std::erase_if(before.attributes,
                [](const auto& entry) { return entry.first == kUpper || entry.first == kLower; });
  return before;
}

Function with_needed_hints(SolverContext& solver, Function before, const ProveOptions& options,
                           const Deadline& deadline) {
  const auto is_safe = [&](const Function& function) {
    return is_proved_safe(solver, with_explicit_evaluation(function), options, deadline);
  };
  relax_hints(before, kUpper, 1, is_safe);
  relax_hints(before, kLower, -1, is_safe);
  return before;
}

void require_shapes_checked(SolverContext& solver, const Function& before, const Function& after,
                            const ProveOptions& options, const Deadline& deadline) {
  const Var size = freed_size(before, after, options);
  if (!size || is_proved_safe(solver, with_explicit_evaluation(without_hints(after)), options, deadline))
    return;
  throw OpenObligation(
      fmt::format("KEPT is open: AFTER takes any {}, where BEFORE refuses other shapes, and was not "
                  "shown to be safe for them",
                  size.name()));
}

void require_asserts_kept(SolverContext& solver, const Function& before, const Function& after,
                          const ProveOptions& options, const Deadline& deadline) {
  bool has_assert = false;
  visit(before.body, [&](const Stmt& stmt) { has_assert |= is_assert(stmt); });
  if (!has_assert) return;
  Function unchecked = before;
  unchecked.body =
      rewrite(before.body, [](const Stmt& stmt) { return is_assert(stmt) ? make_sequence({}) : stmt; });
  const Function first = with_explicit_evaluation(before), second = with_explicit_evaluation(after);
  Obligations obligations(solver, deadline);
  check_asserts_kept(obligations,
                     FlatPair(obligations, first, second, gather_assumptions(unchecked, options.assumptions),
                              options.layouts));
}

}  // namespace tirproof::detail::proof
