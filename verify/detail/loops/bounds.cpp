// Every index is inside its own dimension, and every assertion holds.
#include <fmt/format.h>

#include <algorithm>

#include "ir/core/detail/add_new.h"
#include "ir/core/detail/planted.h"
#include "verify/detail/loops/checks.h"

namespace tirproof::detail::proof {
namespace {

Suspicion out_of_bounds(const Access& access, Side side) {
  return {.summary = fmt::format("{} is {} out of bounds at {}", access.storage->buffer->name,
                                 access.is_store() ? "written" : "read", where(*access.place)),
          .side = side,
          .kind = FaultKind::Bounds,
          .instances = {{access.place, access.place->variables}}};
}

Suspicion broken(const Demand& demand, Side side) {
  const char* what = demand.kind == Demand::Kind::InView   ? "an index leaves its view"
                     : demand.kind == Demand::Kind::NoWrap ? "index arithmetic overflows or divides by zero"
                                                           : "the assertion fails";
  return {.summary = fmt::format("{} at {}", what, where(*demand.place)),
          .side = side,
          .kind = FaultKind::Bounds,
          .instances = {{demand.place, demand.place->variables}}};
}

const char* name_of(const Demand& demand) {
  return demand.kind == Demand::Kind::InView   ? "BOUNDS"
         : demand.kind == Demand::Kind::NoWrap ? "NOWRAP"
                                               : "ASSERT";
}

bool needs_data(Term condition, Term claim) { return claim->has(kData) || condition->has(kRead); }

/// Whether an input has a say in a settled term. It has none in a counter, though that is kept in a buffer.
bool comes_from_data(Obligations& obligations, Term term) {
  TermList open{term};
  std::unordered_set<std::int64_t> seen;
  while (!open.empty()) {
    const Term next = open.back();
    open.pop_back();
    if (!subterms(next, Kind::Input, kData).empty()) return true;
    for (const Term reference : subterms(next, Kind::Reference, kData)) {
      const Definition& definition = obligations.definition_of(reference);
      if (seen.insert(reference->number).second)
        open.insert(open.end(), {definition.body, definition.domain});
    }
  }
  return false;
}

/// A claim that `check_bounds` leaves.
struct LateClaim {
  Premise premise;
  const char* name;
  /// Whether the first program may take it for granted.
  bool grantable;
  std::function<Suspicion()> suspect;
  const Access* access = nullptr;
};

std::vector<LateClaim> late_claims(Dataflow& flow) {
  Terms& terms = flow.obligations().terms;
  std::vector<LateClaim> claims;
  for (const Access& access : flow.program().accesses) {
    for (std::size_t i = 0; i < access.index.size(); ++i) {
      if (!needs_data(access.condition, access.index[i])) continue;
      const Term claim = terms.within(flow.settle(access.index[i]), access.storage->shape[i]);
      if (claim->is_true()) continue;
      claims.push_back({{access.place, flow.settle(access.condition), claim},
                        "BOUNDS",
                        comes_from_data(flow.obligations(), claim),
                        [&] { return out_of_bounds(access, flow.side()); },
                        &access});
    }
  }
  for (const Demand& demand : flow.program().demands) {
    const bool asserted = demand.kind == Demand::Kind::Asserted;
    if (demand.kind == Demand::Kind::Decides || !(asserted || needs_data(demand.condition, demand.claim)))
      continue;
    const Term claim = flow.settle(demand.claim);
    claims.push_back({{demand.place, flow.settle(demand.condition), claim},
                      name_of(demand),
                      asserted || comes_from_data(flow.obligations(), claim),
                      [&] { return broken(demand, flow.side()); }});
  }
  return claims;
}

/// The `j` of `start[i] + j`.
Term without_data(Terms& terms, Term index) {
  Linear rest(index);
  std::erase_if(rest.parts, [](const Linear::Part& part) { return part.atom->has(kData); });
  return terms.sum(std::move(rest));
}

/// The premise at the instance that loads the same data as `goal`, for each way of matching a load.
void instantiate(Terms& terms, const Premise& premise, const Premise& goal, TermList& facts) {
  const TermList variables = terms.twins(premise.place->variables);
  Replacement renamed(terms, premise.place->variables, variables);
  const Term condition = renamed(premise.condition), claim = renamed(premise.claim);
  const auto add = [&](std::vector<Equation> equations) {
    if (premise.place->axes.size() == goal.place->axes.size()) {
      for (std::size_t i = 0; i < goal.place->axes.size(); ++i)
        equations.push_back({renamed(premise.place->axes[i]), goal.place->axes[i]});
    }
    const Solution found = solve(terms, variables, std::move(equations), condition);
    for (const bool last : {false, true}) {
      const Term domain = terms.both(terms.in_range(variables, found.values),
                                     Replacement(terms, variables, found.values)(condition));
      const TermList point =
          Replacement(terms, found.free, extreme_point(terms, found.free, domain, last))(found.values);
      Replacement at(terms, variables, point);
      facts.push_back(terms.implies(terms.both(terms.in_range(variables, point), at(condition)), at(claim)));
    }
  };
  add({});
  const TermList own_loads = subterms(claim, Kind::Input, kData),
                 loads = subterms(goal.claim, Kind::Input, kData);
  std::vector<Equation> all;
  for (std::size_t i = 0; i < own_loads.size(); ++i) {
    for (std::size_t j = 0; j < loads.size(); ++j) {
      if (own_loads[i]->number != loads[j]->number) continue;
      std::vector<Equation> equations;
      for (std::size_t k = 0; k < loads[j]->args.size(); ++k) {
        equations.push_back(
            {without_data(terms, own_loads[i]->args[k]), without_data(terms, loads[j]->args[k])});
      }
      if (i == j) std::ranges::copy(equations, std::back_inserter(all));
      add(std::move(equations));
    }
  }
  const auto is_bound = [](Term term) {
    return term->kind == Kind::All && term->args[0]->kind == Kind::NonNegative;
  };
  if (is_bound(claim) && is_bound(goal.claim))
    all.push_back(
        {without_data(terms, claim->args[0]->args[0]), without_data(terms, goal.claim->args[0]->args[0])});
  add(std::move(all));
}

}  // namespace

// BOUNDS: D(x) => 0 <= index[i](x) < shape[i], for each dimension, of a buffer or a view
// NOWRAP: D(x) => the claim that `Translator` made of the arithmetic at x
void check_bounds(Obligations& obligations, const Program& program, Side side) {
  Terms& terms = obligations.terms;
  for (const Demand& demand : program.demands) {
    if (demand.kind >= Demand::Kind::Asserted || needs_data(demand.condition, demand.claim)) continue;
    obligations.require(name_of(demand), terms.implies(demand.condition, demand.claim),
                        [&] { return broken(demand, side); });
  }
  for (const Access& access : program.accesses) {
    TermList inside;
    for (std::size_t i = 0; i < access.index.size(); ++i) {
      const Term extent = terms.add(access.storage->shape[i], planted("prover-bounds-off-by-one") ? 1 : 0);
      if (!needs_data(access.condition, access.index[i]))
        inside.push_back(terms.within(access.index[i], extent));
    }
    obligations.require("BOUNDS", terms.implies(access.condition, terms.all(inside)),
                        [&] { return out_of_bounds(access, side); });
  }
}

// ASSERT, and BOUNDS and NOWRAP on data: D(x) => claim(x), or else that becomes a premise
std::vector<Premise> find_premises(Dataflow& flow, std::vector<std::string>& assumptions) {
  Obligations& obligations = flow.obligations();
  std::vector<Premise> premises;
  for (const LateClaim& claim : late_claims(flow)) {
    const Term goal = obligations.terms.implies(claim.premise.condition, claim.premise.claim);
    if (!claim.grantable) obligations.require(claim.name, goal, claim.suspect);
    if (obligations.holds(claim.name, goal)) continue;
    premises.push_back(claim.premise);
    if (std::string_view(claim.name) == "ASSERT") continue;
    const std::string text =
        claim.access
            ? fmt::format("the indices of {} that come from data stay in bounds",
                          claim.access->storage->buffer->name)
            : fmt::format("the indices at {} that come from data are valid", where(*claim.premise.place));
    add_new(assumptions, {text});
  }
  return premises;
}

// For some instances w of the premises: (D'(w) => claim'(w)) and D(x) => claim(x)
void check_premises(Dataflow& flow, const std::vector<Premise>& granted) {
  Obligations& obligations = flow.obligations();
  Terms& terms = obligations.terms;
  for (const LateClaim& claim : late_claims(flow)) {
    TermList facts{claim.premise.condition};
    for (const Premise& premise : claim.grantable ? granted : std::vector<Premise>{})
      instantiate(terms, premise, claim.premise, facts);
    obligations.require(claim.name, terms.implies(terms.all(facts), claim.premise.claim), claim.suspect);
  }
}

}  // namespace tirproof::detail::proof
