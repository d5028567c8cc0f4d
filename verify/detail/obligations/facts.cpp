#include "verify/detail/obligations/facts.h"

namespace tirproof::detail::proof {

Term Facts::imply(Terms& terms, Term goal) const {
  TermList facts{assumed};
  const TermList inputs = elements.empty() ? TermList{} : subterms(goal, Kind::Input, kData);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto known = elements.find(inputs[i]->number);
    if (known == elements.end()) continue;
    const Term element = terms.number(inputs[i]);
    const Elements& fact = known->second;
    const auto exists = [&](Term input) { return Replacement(terms, fact.cell, input->args)(fact.exists); };
    const Term condition = Replacement(terms, {fact.element}, {&element, 1})(fact.condition);
    facts.push_back(fact.padded ? terms.implies(exists(inputs[i]), condition) : condition);
    // A guarded load may be of no element, and there may be too few values for those to differ as well.
    for (std::size_t j = 0; j < i && fact.distinct; ++j) {
      if (inputs[j]->number != inputs[i]->number) continue;
      const Term alike =
          terms.all({exists(inputs[i]), exists(inputs[j]), terms.equal(element, terms.number(inputs[j]))});
      facts.push_back(terms.implies(alike, terms.equal(inputs[i]->args, inputs[j]->args)));
    }
  }
  return terms.either(terms.negate(terms.all(facts)), goal);
}

}  // namespace tirproof::detail::proof
