// Walking and rebuilding terms. Each walk visits a shared subterm once.
#include <algorithm>

#include "verify/detail/logic/term.h"

namespace tirproof::detail::proof {

Term Terms::rebuild(Term term, const TermList& args) {
  if (std::ranges::equal(term->args, args)) return term;
  switch (term->kind) {
  case Kind::Sum: {
    Linear linear(constant(term->number));
    for (std::size_t i = 0; i < args.size(); ++i) linear.add(args[i], term->scales[i]);
    return sum(std::move(linear));
  }
  case Kind::Product: {
    Term product = constant(1);
    for (const Term factor : args) product = multiply(product, factor);
    return product;
  }
  case Kind::Quotient: return quotient(args[0], args[1]);
  case Kind::Remainder: return remainder(args[0], args[1]);
  case Kind::Minimum: return minimum(args[0], args[1]);
  case Kind::Xor: {
    // Where the operands leave their ranges the result is never used, so they may be clamped.
    const auto clamped = [&](std::size_t i) {
      const Term raised = args[i]->range.low < 0 ? maximum(args[i], constant(0)) : args[i];
      const std::int64_t top = term->args[i]->range.high;
      return raised->range.high > top && top >> term->number == 0 ? minimum(raised, constant(top)) : raised;
    };
    const Term direct = exclusive_or(args[0], args[1]);
    return direct ? direct : exclusive_or(clamped(0), clamped(1));
  }
  case Kind::Choice: return choice(args[0], args[1], args[2]);
  case Kind::Number: return number(args[0]);
  case Kind::NonNegative: return non_negative(args[0]);
  case Kind::Zero: return zero(args[0]);
  case Kind::NonZero: return negate(zero(args[0]));
  case Kind::All: return all(args);
  case Kind::Any: return any(args);
  case Kind::Index: return index(term->type, args[0]);
  case Kind::TaggedRead: return tagged_read(term->number, args[0]);
  case Kind::Operation: return operation(term->op, term->type, args, term->text);
  case Kind::Case: return cases(args[0], args[1], args[2]);
  case Kind::Fold: {
    Node changed = *term;
    changed.args = args;
    return fold(FoldParts::of(&changed));
  }
  default: return leaf(term->kind, term->type, term->number, args, term->traits & kUnwritten);
  }
}

Replacement::Replacement(Terms& terms, const TermList& variables, std::span<const Term> values)
    : terms_(terms) {
  for (std::size_t i = 0; i < variables.size(); ++i) set(variables[i], values[i]);
}

void Replacement::set(Term variable, Term value) {
  if (variable == value || variable->is_constant()) return;
  mask_ |= variable->variables;
  done_[variable] = value;
}

Term Replacement::operator()(Term term) {
  if ((term->variables & mask_) == 0) return term;
  if (const auto known = done_.find(term); known != done_.end()) return known->second;
  if (term->args.empty()) return term;
  const Term result = terms_.rebuild(term, (*this)(term->args));
  return done_[term] = result;
}

TermList Replacement::operator()(std::span<const Term> terms) {
  TermList results;
  results.reserve(terms.size());
  for (const Term term : terms) results.push_back((*this)(term));
  return results;
}

Mentions::Mentions(const TermList& variables) {
  for (const Term variable : variables) {
    mask_ |= variable->variables;
    known_[variable] = true;
  }
}

bool Mentions::operator()(Term term) {
  if ((term->variables & mask_) == 0) return false;
  if (const auto known = known_.find(term); known != known_.end()) return known->second;
  if (term->args.empty()) return false;
  const bool found = std::ranges::any_of(term->args, [this](Term arg) { return (*this)(arg); });
  return known_[term] = found;
}

TermList subterms(Term term, Kind kind, unsigned traits) {
  TermList found;
  std::unordered_set<Term> seen;
  const std::function<void(Term)> walk = [&](Term node) {
    if (!node->has(traits) || !seen.insert(node).second) return;
    for (const Term arg : node->args) walk(arg);
    if (node->kind == kind) found.push_back(node);
  };
  walk(term);
  return found;
}

Term transform(Terms& terms, Term term, unsigned traits, const std::function<Term(Term)>& change) {
  if (!term->has(traits)) return term;
  std::unordered_map<Term, Term> done;
  const std::function<Term(Term)> walk = [&](Term node) {
    if (!node->has(traits)) return node;
    if (const auto known = done.find(node); known != done.end()) return known->second;
    TermList args;
    for (const Term arg : node->args) args.push_back(walk(arg));
    const Term result = change(terms.rebuild(node, args));
    return done[node] = result;
  };
  return walk(term);
}

Term with_state(Terms& terms, Term step, const TermList& state) {
  return transform(terms, step, kState,
                   [&](Term node) { return node->kind == Kind::State ? state[node->number] : node; });
}

}  // namespace tirproof::detail::proof
