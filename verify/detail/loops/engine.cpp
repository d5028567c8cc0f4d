// The sequence of obligations, for one function or two.
#include <fmt/format.h>

#include <algorithm>

#include "verify/detail/loops/checks.h"

namespace tirproof::detail::proof {
namespace {

// VALUE: for every cell c of a parameter, before(c) = after(layout(c))
Equivalence compare_param(Dataflow& before, Dataflow& after, const Interface& interface, Equality& equality,
                          std::size_t param) {
  Obligations& obligations = before.obligations();
  Terms& terms = obligations.terms;
  const Storage &first = *before.program().params[param], &second = *after.program().params[param];
  const TermList cell = before.writers().any_index(first), moved = interface.laid_out(terms, param, cell);
  const Term inside = terms.within(cell, first.shape);
  const Term a = before.final_value(first, cell), b = after.final_value(second, moved);
  const auto goal = [&](Matching matching) {
    return terms.implies(inside, equality.condition(a, b, matching));
  };
  if (obligations.holds("VALUE", goal(Matching::Exact))) return Equivalence::Exact;
  if (obligations.holds("VALUE", goal(Matching::RegroupOnMismatch))) return Equivalence::Reassociated;
  obligations.require("VALUE", goal(Matching::RegroupAlways), [&] {
    return Violation{.summary = fmt::format("an element of {} differs", first.buffer->name),
                     .side = Side::Before,
                     .storage = &first,
                     .element = cell};
  });
  return Equivalence::Reassociated;
}

}  // namespace

Conclusion prove_by_equations(Obligations& obligations, const Goal& goal) {
  std::deque<Dataflow> flows;
  for (const FlatFunction& flat : goal.functions) {
    check_bounds(obligations, flat);
    flows.emplace_back(obligations, flat);
  }
  Dataflow &before = flows.back(), &after = flows.front();
  std::vector<std::size_t> outputs;
  for (std::size_t i = 0; i < before.program().params.size(); ++i) {
    const Storage* param = before.program().params[i];
    if (param && !(param->stores.empty() && after.program().params[i]->stores.empty())) outputs.push_back(i);
  }
  std::ranges::for_each(flows, resolve_stores);

  Conclusion conclusion;
  Equality equality(obligations);
  const std::vector<Premise> premises = find_premises(before, conclusion.assumptions);
  if (goal.is_pair()) check_premises(after, equality, premises);
  for (Dataflow& flow : flows) {
    check_races(flow, equality);
    for (const std::size_t param : outputs) {
      const Storage& storage = *flow.program().params[param];
      flow.final_value(storage, flow.writers().any_index(storage));
    }
    check_flow(flow, equality);
  }
  if (!goal.is_pair()) return conclusion;
  for (const std::size_t param : outputs) {
    conclusion.equivalence = weakest(conclusion.equivalence,
                                     compare_param(before, after, goal.before().interface, equality, param));
  }
  return conclusion;
}

}  // namespace tirproof::detail::proof
