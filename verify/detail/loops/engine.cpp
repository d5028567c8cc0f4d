// The sequence of obligations, for one function or two.
#include <fmt/format.h>

#include <algorithm>

#include "ir/core/search.h"
#include "support/add_new.h"
#include "verify/detail/logic/folds.h"
#include "verify/detail/loops/checks.h"
#include "verify/detail/loops/cut_points.h"

namespace tirproof::detail::proof {
namespace {

// VALUE: for every cell c of a parameter, before(c) = after(layout(c))
Equivalence compare(Obligations& obligations, Equality& equality, const Output& output, bool may_be_exact) {
  const auto goal = [&](Matching matching) {
    return obligations.terms.implies(output.inside,
                                     equality.condition(output.before, output.after, matching));
  };
  if (may_be_exact && obligations.holds("VALUE", goal(Matching::Exact))) return Equivalence::Exact;
  if (obligations.holds("VALUE", goal(Matching::RegroupOnMismatch))) return Equivalence::Reassociated;
  obligations.require("VALUE", goal(Matching::RegroupAlways), [&] {
    return Violation{.summary = fmt::format("an element of {} differs", output.param->buffer->name),
                     .side = Side::Before,
                     .storage = output.param,
                     .element = output.cell};
  });
  return Equivalence::Reassociated;
}

/// An intrinsic's floats are in its stores alone, and those of a cast there and back in the text alone.
bool has_floats(const FlatFunction& flat) {
  const auto stores_float = [](const Access& access) {
    return access.is_store() && is_float(access.value->type);
  };
  return std::ranges::any_of(flat.program.accesses, stores_float) ||
         any_expr(flat.function.body, [](const Expr& node) { return is_float(node.type()); });
}

bool is_summed_in_any_order(const Access& access) {
  return access.is_store() && access.place->any_order && is_float(access.value->type);
}

/// Where a cell is scaled and then added to, tile by tile, only the sums within a tile are a fold. Nor is a
/// running maximum one, which is looked at on the way, nor are floats that are updated together.
bool is_innermost_update(const Program& program, const Access& store, const Accumulation& accumulation) {
  const auto is_real = [](Term step) { return is_float(step->type); };
  if (accumulation.steps.size() > 1)
    return store.place->any_order || !std::ranges::all_of(accumulation.steps, is_real);
  const auto combiner = combiner_of(store.value);
  const Storage& storage = *store.storage;
  const auto reads_storage = [&](Term read) { return program.accesses[read->number].storage == &storage; };
  std::size_t restarts_at = storage.depth;
  for (const std::size_t number : storage.stores) {
    const Access& other = program.accesses[number];
    if (other.place == store.place) continue;
    const std::size_t common = common_loops(*other.place, *store.place);
    const bool is_update = std::ranges::any_of(subterms(other.value, Kind::Read, kRead), reads_storage);
    if (is_update && combiner_of(other.value) == combiner) continue;
    if (is_update && common > storage.depth && combiner.value_or(Combiner::Mul) == Combiner::Mul)
      return false;
    restarts_at = std::max(restarts_at, common);
  }
  const auto is_on_the_way = [&](std::size_t number) {
    const Place& place = *program.accesses[number].place;
    const auto stands_there = [&](std::size_t other) { return program.accesses[other].place == &place; };
    return common_loops(place, *store.place) > restarts_at &&
           std::ranges::none_of(storage.stores, stands_there);
  };
  return store.place->any_order || std::ranges::none_of(storage.reads, is_on_the_way);
}

std::vector<Output> derive(Obligations& obligations, const Goal& goal, Equality& equality,
                           Conclusion& conclusion, FoldFilter is_fold) {
  std::deque<Dataflow> flows;
  for (const FlatFunction& flat : goal.functions) {
    check_bounds(obligations, flat);
    flows.emplace_back(obligations, flat, is_fold);
  }
  Dataflow &before = flows.back(), &after = flows.front();
  std::vector<std::size_t> outputs;
  for (std::size_t i = 0; i < before.program().params.size(); ++i) {
    const Storage* param = before.program().params[i];
    if (!param || (param->stores.empty() && after.program().params[i]->stores.empty())) continue;
    if (!is_matched_by_stores(before.program(), *param)) outputs.push_back(i);
  }
  std::ranges::for_each(flows, resolve_stores);

  if (!before.program().cut_points.empty() || !after.program().cut_points.empty())
    conclusion = check_cut_points(before, after, equality);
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
  if (!goal.is_pair()) return {};
  Terms& terms = obligations.terms;
  std::vector<Output> equations;
  for (const std::size_t param : outputs) {
    const Storage &first = *before.program().params[param], &second = *after.program().params[param];
    const TermList cell = before.writers().any_index(first);
    equations.push_back({&first, cell, terms.within(cell, first.shape), before.final_value(first, cell),
                         after.final_value(second, goal.before().interface.laid_out(terms, param, cell))});
  }
  return equations;
}

}  // namespace

std::vector<Output> derive_equations(Obligations& obligations, const Goal& goal, Equality& equality,
                                     std::vector<std::string>& assumptions, FoldFilter is_fold) {
  Conclusion conclusion;
  std::vector<Output> outputs = derive(obligations, goal, equality, conclusion, is_fold);
  add_new(assumptions, conclusion.assumptions);
  return outputs;
}

Conclusion prove_by_equations(Obligations& obligations, const Goal& goal) {
  const auto prove = [&](FoldFilter is_fold) {
    Conclusion conclusion;
    Equality equality(obligations);
    const std::vector<Output> outputs = derive(obligations, goal, equality, conclusion, is_fold);
    // A comparison of recursions is dear when it fails, and one that is exact must where the hardware picks
    // an order.
    const bool may_be_exact = std::ranges::none_of(obligations.definitions.all, &Definition::recursive) ||
                              std::ranges::none_of(goal.after().program.accesses, is_summed_in_any_order);
    for (const Output& output : outputs)
      conclusion.equivalence =
          weakest(conclusion.equivalence, compare(obligations, equality, output, may_be_exact));
    // Integers wrap, so no grouping of them rounds.
    if (std::ranges::none_of(goal.functions, has_floats)) conclusion.equivalence = Equivalence::Exact;
    return conclusion;
  };
  try {
    return prove(nullptr);
  } catch (const OpenObligation& open) {
    const std::string_view reason = open.what();
    if (!reason.starts_with("PHASES") && !reason.starts_with("COUPLED")) throw;
  }
  return prove(is_innermost_update);
}

}  // namespace tirproof::detail::proof
