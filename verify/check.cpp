#include "verify/check.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/core/evaluation.h"
#include "ir/core/visit.h"
#include "verify/assumptions.h"
#include "verify/detail/safety.h"

namespace tirproof {
namespace {

/// Without the casts to int64 that an assumption's names are given.
std::string as_written(const Expr& condition) {
  return to_string(rewrite(condition, [](const Expr& node) {
    return node.op() == Op::Cast && node.arg(0).op() == Op::Var ? make_var(node.arg(0).name(), node.type())
                                                                : node;
  }));
}

Stmt origin_of(const Expr& condition, const Function& function) {
  Stmt origin;
  visit(function.body, [&](const Stmt& stmt) {
    const auto* assume = stmt.as<Assume>();
    if (!origin && assume != nullptr &&
        std::ranges::count(conjuncts(assume->condition), condition.node(), &Expr::node) != 0)
      origin = stmt;
  });
  return origin;
}

/// An assumption speaks of unbounded integers, and is tested in int64. This says whether the test could pass
/// by wrapping in a way that a kernel's test for overflow, which knows only sizes and scalars, would miss.
bool may_wrap(const Precondition& precondition) {
  const Expr& condition = precondition.condition;
  const Buffer& buffer = precondition.buffer;
  if (!condition) return false;
  if (buffer && buffer->type == Type::UInt64) return true;
  return any_node(condition, [&](const Expr& node) {
    if (node.op() == Op::Cast) return node.arg(0).type() == Type::UInt64;
    const bool grows = node.op() == Op::Mul || node.op() == Op::Call ||
                       ((node.op() == Op::Add || node.op() == Op::Sub) && buffer && bits(buffer->type) == 64);
    return buffer && grows && uses(node, precondition.element);
  });
}

SafetyResult examine(const Function& function, const ProveOptions& options, bool bounds_only) {
  SafetyResult result =
      detail::proof::examine(detail::with_explicit_evaluation(function), options, bounds_only);
  if (std::ranges::any_of(result.safety.preconditions, may_wrap)) result.safety.in_bounds = false;
  return result;
}

}  // namespace

std::string to_string(Untruth::Kind kind) { return kind == Untruth::Kind::Label ? "label" : "region"; }

CheckResult check_function(const Function& function, const ProveOptions& options) {
  detail::proof::SolverContext context;
  return detail::proof::check_alone(context, function, options);
}

std::vector<Precondition> preconditions_of(const Function& function,
                                           const std::vector<std::string>& assumptions) {
  function.root();
  const detail::Assumptions gathered = detail::gather_assumptions(function, assumptions);
  std::vector<Precondition> all;
  for (const Expr& condition : gathered.conditions)
    all.push_back(
        {.text = as_written(condition), .condition = condition, .origin = origin_of(condition, function)});
  for (const detail::ElementFacts& facts : gathered.elements) {
    const Buffer& buffer = function.params[facts.param].buffer;
    if (!facts.conditions.empty()) {
      const Expr condition = conjunction(facts.conditions);
      all.push_back({as_written(condition) + ", for each element", condition, buffer, facts.element, {}});
    }
    if (facts.distinct)
      all.push_back({.text = fmt::format("the elements of {} are distinct", buffer->name), .buffer = buffer});
  }
  return all;
}

Safety prove_in_bounds(const Function& function, const ProveOptions& options) {
  return examine(function, options, /*bounds_only=*/true).safety;
}

SafetyResult check_safety(const Function& function, const ProveOptions& options) {
  return examine(function, options, /*bounds_only=*/false);
}

}  // namespace tirproof
