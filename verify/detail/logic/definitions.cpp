#include "verify/detail/logic/definitions.h"

namespace tirproof::detail::proof {

Term Definitions::unfold(Term reference) {
  if (const auto known = unfolded_.find(reference); known != unfolded_.end()) return known->second;
  const Definition& definition = of(reference);
  return unfolded_[reference] = Replacement(terms, definition.parameters, reference->args)(definition.body);
}

Term Definitions::expand(Term term) {
  return transform(terms, term, kData, [&](Term node) {
    if (!can_unfold(node)) return node;
    if (const auto known = expanded_.find(node); known != expanded_.end()) return known->second;
    check_limits_();
    const Term result = expand(unfold(node));
    return expanded_[node] = result;
  });
}

Term Definitions::defined(Term term) {
  if (!term->has(kUnwritten)) return terms.flag(true);
  if (term->kind == Kind::Unwritten) return terms.flag(false);
  if (const auto known = defined_.find(term); known != defined_.end()) return known->second;
  check_limits_();
  TermList needed;
  if (term->kind == Kind::Case || term->kind == Kind::Choice) {
    const Term test = term->args[0];
    needed = {defined(test), terms.implies(test, defined(term->args[1])),
              terms.implies(terms.negate(test), defined(term->args[2]))};
  } else if (term->kind == Kind::Fold) {
    const FoldParts fold = FoldParts::of(term);
    Replacement any(terms, fold.variables, terms.primed(fold.variables));
    needed.push_back(defined(any(fold.domain)));
    for (const Term start : fold.starts) needed.push_back(defined(start));
    for (const Term step : fold.steps) needed.push_back(terms.implies(any(fold.domain), defined(any(step))));
  } else {
    for (const Term arg : term->args) needed.push_back(defined(arg));
    if (can_unfold(term)) needed.push_back(defined(unfold(term)));
  }
  return defined_[term] = terms.all(needed);
}

}  // namespace tirproof::detail::proof
