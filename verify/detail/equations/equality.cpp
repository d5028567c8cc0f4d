#include "verify/detail/equations/equality.h"

#include <algorithm>

#include "support/scoped_value.h"
#include "verify/detail/equations/offsets.h"
#include "verify/detail/equations/selections.h"
#include "verify/detail/equations/wrapping.h"

namespace tirproof::detail::proof {
namespace {

constexpr std::size_t kMaxDepth = 4000;
constexpr int kMaxSimplified = 5;
constexpr std::size_t kMaxPeeled = 6;

bool is_select(Term value) { return value->kind == Kind::Operation && value->op == Op::Select; }

/// Whether a value only chooses among copies of others.
bool only_copies(Term body) {
  if (body->kind == Kind::Case) return only_copies(body->args[1]) && only_copies(body->args[2]);
  return body->kind != Kind::Operation && body->kind != Kind::Fold;
}

Term same_indices(Terms& terms, std::span<const Term> a, std::span<const Term> b) {
  const auto [equations, in_range] = equate_indices(terms, a, b);
  TermList all{in_range};
  for (const auto& [left, right] : equations) all.push_back(terms.equal(left, right));
  return terms.all(all);
}

/// Whether the definition `from` refers to `to`, directly or through others.
bool refers_to(const Definitions& definitions, std::int64_t from, std::int64_t to) {
  std::vector<std::int64_t> reached{from};
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const Term body = definitions.all[reached[next]].body;
    if (reached[next] == to || !body) return true;
    for (const Term reference : subterms(body, Kind::Reference, kData)) {
      if (std::ranges::count(reached, reference->number) == 0) reached.push_back(reference->number);
    }
  }
  return false;
}

/// False if the parameter is only ever handed on, from reference to reference, and never reaches a value or a
/// test.
bool depends_on_parameter(const Definitions& definitions, std::int64_t definition, std::size_t position) {
  std::vector<std::pair<std::int64_t, std::size_t>> reached{{definition, position}};
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const Definition& own = definitions.all[reached[next].first];
    const Term parameter = own.parameters[reached[next].second];
    if (parameter->is_constant()) continue;
    Mentions has_it({parameter});
    std::unordered_set<Term> seen;
    const std::function<bool(Term)> is_used = [&](Term term) {
      if (!has_it(term) || !seen.insert(term).second) return false;
      if (term->kind != Kind::Reference) return term == parameter || std::ranges::any_of(term->args, is_used);
      for (std::size_t i = 0; i < term->args.size(); ++i) {
        if (has_it(term->args[i]) && std::ranges::count(reached, std::pair(term->number, i)) == 0)
          reached.emplace_back(term->number, i);
      }
      return false;
    };
    if (!own.body || is_used(own.body)) return true;
  }
  return false;
}

}  // namespace

Term Equality::condition(Term a, Term b, Matching matching) {
  const ScopedValue during(matching_, matching);
  return same(a, b);
}

Term Equality::same(Term a, Term b) {
  if (a == b) return terms_.flag(true);
  if (a->type != b->type) return terms_.flag(false);
  const std::pair key(Pair(a->id, b->id), matching_);
  if (const auto known = conditions_.find(key); known != conditions_.end()) return known->second;
  if (++steps_ % 256 == 0) obligations_.check_deadline();
  if (steps_ > obligations_.budget.comparisons || depth_ > kMaxDepth || terms_.size() > most_terms_)
    throw OpenObligation("VALUE: the equations grew too large to compare", UnknownReason::Budget);
  const ScopedValue deeper(depth_, depth_ + 1);
  const Term result = compare(a, b);
  return conditions_[key] = result;
}

// A recursive definition says nothing outside the instances of its store.
Term Equality::runs(const Definition& definition, std::span<const Term> args) {
  return terms_.both(terms_.in_range(definition.parameters, args),
                     Replacement(terms_, definition.parameters, args)(definition.domain));
}

// One that only copies, as a cache does, is looked through. Peeling instances off a recursion need never end.
Term Equality::compare_recursive(Term a, Term b) {
  const ScopedValue limit(most_terms_, std::min(most_terms_, terms_.size() + obligations_.budget.new_terms));
  const auto computes = [&](Term value) {
    return definitions_.is_recursive(value) && !only_copies(definitions_.of(value).body);
  };
  if (definitions_.is_recursive(a) && definitions_.is_recursive(b) && computes(a) == computes(b))
    return same_recursions(a, b);
  const bool left = definitions_.is_recursive(a) && (!definitions_.is_recursive(b) || computes(b));
  const Term peeled = left ? a : b, inside = runs(definitions_.of(peeled), peeled->args);
  if (peeled_ == kMaxPeeled || inside->is_false()) return terms_.flag(false);
  const ScopedValue peeling(peeled_, peeled_ + 1);
  const Term body = definitions_.unfold(peeled);
  return terms_.both(inside, left ? same(body, b) : same(a, body));
}

Term Equality::compare(Term a, Term b) {
  if (a->kind == Kind::Reference && b->kind == Kind::Reference) {
    if (const Term known = same_references(a, b)) return known;
  }
  const auto body = [&](Term value) {
    return definitions_.can_unfold(value) ? definitions_.unfold(value) : value;
  };
  if (definitions_.can_unfold(a) || definitions_.can_unfold(b)) return same(body(a), body(b));
  if (a->kind == Kind::Case || b->kind == Kind::Case) return by_cases(a, b);
  if (definitions_.is_recursive(a) || definitions_.is_recursive(b)) return compare_recursive(a, b);

  Term direct = terms_.flag(false);
  if (a->kind == b->kind) {
    if (a->kind == Kind::Index) return terms_.equal(a->args, b->args);
    if (a->kind == Kind::Input && a->number == b->number) return same_indices(terms_, a->args, b->args);
    if (a->kind == Kind::Operation) direct = same_operations(a, b);
    if (a->kind == Kind::Fold) direct = same_folds(a, b);
  }
  const auto surely_same = [&](Term x, Term y) { return same(x, y)->is_true(); };
  if (!direct->is_true() && same_polynomials(definitions_, a, b, surely_same)) return terms_.flag(true);
  if (direct->is_true() || (!direct->is_false() && matching_ != Matching::RegroupAlways)) return direct;
  if (direct->is_false()) {
    const Term left = simplified(a, kMaxSimplified), right = simplified(b, kMaxSimplified);
    if (left != a || right != b) return same(left, right);
  }
  // A fold with no step is its start: (for all u, not D(u)) => fold(start, step(u) for u in D) = start
  if ((a->kind == Kind::Fold) != (b->kind == Kind::Fold) && !is_select(a) && !is_select(b)) {
    const auto [fold, other] = a->kind == Kind::Fold ? std::pair(a, b) : std::pair(b, a);
    if (const FoldParts parts = FoldParts::of(fold);
        !as_reduction(parts) && surely_same(parts.starts[parts.component], other))
      return terms_.negate(opened(terms_, fold).domain);
  }
  if (is_select(a) != is_select(b)) {
    const bool takes_in = matching_ != Matching::Exact && (is_select(a) ? b : a)->kind == Kind::Fold;
    const Term result = takes_in ? sole_partial_result(obligations_, is_select(a) ? a : b) : nullptr;
    if (result) return is_select(a) ? same(result, b) : same(a, result);
    return by_cases(a, b);
  }
  if (matching_ == Matching::Exact && is_float(a->type)) {
    const Term fold = a->kind == Kind::Fold ? a : b;
    const auto sum = fold->kind == Kind::Fold ? as_reduction(FoldParts::of(fold)) : std::nullopt;
    return sum ? same_phases(sum->combiner, a, b) : direct;
  }
  std::optional<Combiner> tried;
  for (const Term side : {a, b}) {
    const auto fold = side->kind == Kind::Fold ? as_reduction(FoldParts::of(side)) : std::nullopt;
    const auto combiner = fold ? fold->combiner : combiner_of(side);
    if (combiner && combiner != std::exchange(tried, combiner))
      direct = terms_.either(direct, regrouped(*combiner, a, b));
  }
  return direct;
}

// The factories drop an operation, such as a cast there and back, only where they see its operands. This
// shows them the operands behind references, and returns `value` itself if the operation stays.
Term Equality::simplified(Term value, int depth) {
  if (value->kind != Kind::Operation || depth == 0) return value;
  TermList args;
  for (Term arg : value->args) {
    while (definitions_.can_unfold(arg)) arg = definitions_.unfold(arg);
    args.push_back(simplified(arg, depth - 1));
  }
  const Term result = terms_.rebuild(value, args);
  return result->kind == Kind::Operation && std::ranges::equal(result->args, args) ? value : result;
}

Term Equality::by_cases(Term a, Term b) {
  const auto test_of = [&](Term value) -> Term {
    if (value->kind == Kind::Case) return value->args[0];
    return is_select(value) ? terms_.truth(definitions_.expand(value->args[0])) : nullptr;
  };
  const bool plain = a->kind == Kind::Case || b->kind == Kind::Case;
  const Term test = a->kind == Kind::Case || (!plain && is_select(a)) ? test_of(a) : test_of(b);
  const auto arm = [&](Term value, bool taken) {
    const Term own = value->kind == Kind::Case || test->has(kData) ? test_of(value) : nullptr;
    if (own == test) return value->args[taken ? 1 : 2];
    return own && own == terms_.negate(test) ? value->args[taken ? 2 : 1] : value;
  };
  // A test of an accumulator means something else at each step.
  if (test->has(kState) || (arm(a, true) == a && arm(b, true) == b)) return terms_.flag(false);
  const Term if_taken = terms_.implies(test, same(arm(a, true), arm(b, true)));
  return terms_.both(if_taken, terms_.implies(terms_.negate(test), same(arm(a, false), arm(b, false))));
}

Term Equality::same_operations(Term a, Term b) {
  if (a->op != b->op || a->text != b->text || a->args.size() != b->args.size()) return terms_.flag(false);
  const auto operands = [&](bool swapped) {
    Term all = terms_.flag(true);
    for (std::size_t i = 0; i < a->args.size() && !all->is_false(); ++i)
      all = terms_.both(all, same(a->args[i], b->args[swapped ? 1 - i : i]));
    return all;
  };
  const Term straight = operands(false);
  const auto combiner = combiner_of(a);
  const bool loses_nans = combiner && is_idempotent(*combiner) && is_float(a->type);
  const bool commutes =
      a->op == Op::Eq || a->op == Op::Ne || (combiner && !(loses_nans && matching_ == Matching::Exact));
  const bool may_swap =
      straight->is_false() || (!straight->is_true() && matching_ == Matching::RegroupAlways);
  return commutes && may_swap ? terms_.either(straight, operands(true)) : straight;
}

// LEMMA: for all c, a(c) = b(c)
std::optional<Matching> Equality::same_definitions(Term a, Term b) {
  const Definition &left = definitions_.of(a), &right = definitions_.of(b);
  if (a->number == b->number) return Matching::Exact;
  if (left.recursive || right.recursive || a->args.size() != b->args.size()) return std::nullopt;
  if (!std::ranges::equal(left.parameters, right.parameters, {}, &Node::is_constant, &Node::is_constant))
    return std::nullopt;
  const TermList& cell = left.parameters;
  const Term inside = terms_.in_range(right.parameters, cell);
  for (const Matching matching : {Matching::Exact, Matching::RegroupOnMismatch, Matching::RegroupAlways}) {
    if (matching == Matching::RegroupAlways && matching_ != matching) break;
    const std::pair key(Pair(a->number, b->number), matching);
    if (!lemmas_.contains(key)) {
      const Term bodies =
          condition(left.body, Replacement(terms_, right.parameters, cell)(right.body), matching);
      lemmas_[key] = obligations_.holds("LEMMA", inside, bodies);
    }
    if (lemmas_[key]) return matching;
  }
  return std::nullopt;
}

// Null if their bodies must be compared here.
Term Equality::same_references(Term a, Term b) {
  const auto matching = same_definitions(a, b);
  if (!matching) return nullptr;
  if (*matching > matching_) return terms_.flag(false);
  const Term agree = terms_.equal(a->args, b->args);
  if (a->number == b->number && !agree->is_true() && definitions_.is_recursive(a)) {
    // Threads that all compute the same, each in a buffer of its own, differ only in arguments that are not
    // used.
    TermList alike{runs(definitions_.of(a), a->args), runs(definitions_.of(b), b->args)};
    for (std::size_t i = 0; i < a->args.size(); ++i) {
      if (a->args[i] != b->args[i] && depends_on_parameter(definitions_, a->number, i))
        alike.push_back(terms_.equal(a->args[i], b->args[i]));
    }
    return terms_.either(agree, terms_.all(alike));
  }
  if (a->number == b->number) return agree->is_true() ? agree : nullptr;
  if (agree->is_false() || (!agree->is_true() && matching_ == Matching::RegroupAlways)) return nullptr;
  return terms_.all({agree, terms_.in_range(definitions_.of(a).parameters, a->args),
                     terms_.in_range(definitions_.of(b).parameters, b->args)});
}

// Guesses which instance of the right store stands for an instance of the left one.
std::optional<Equality::Simulation> Equality::simulation(Term a, Term b, std::size_t naming) {
  const Definition &left = definitions_.of(a), &right = definitions_.of(b);
  const TermList &own = left.names[naming], &other = right.names[naming];
  if (own.size() != other.size()) return std::nullopt;
  const auto operands = [&](const Definition& definition, const TermList& names) {
    Operands result{terms_.primed(definition.parameters)};
    Replacement renamed(terms_, definition.parameters, result.variables);
    result.domain = renamed(definition.domain);
    for (const Term name : names) result.values.push_back(terms_.index(Type::Int64, renamed(name)));
    return result;
  };
  const Operands from = operands(left, own);
  const auto pairing = pair_up(from, operands(right, other), /*among_others=*/false);
  return pairing ? std::optional(Simulation{from.variables, pairing->right}) : std::nullopt;
}

// SIMULATE, by induction over the left program's order: D(y) and D'(m(y)) => a(y) = b(m(y))
// The bodies are compared with that as a hypothesis. It is only used of the references inside the left one,
// which are to earlier instances.
Term Equality::same_recursions(Term a, Term b) {
  const Definition &left = definitions_.of(a), &right = definitions_.of(b);
  const std::pair key(Pair(a->number, b->number), matching_);
  // Several names often give one map, and each failure repeats those of the recursions inside it.
  std::vector<TermList> failed;
  for (std::size_t turn = 0; turn < 2 * left.names.size() && !simulations_.contains(key); ++turn) {
    const auto guess = simulation(a, b, turn % left.names.size());
    if (!guess) continue;
    TermList attempt = Replacement(terms_, guess->variables, left.parameters)(guess->map);
    const bool is_partial =
        turn >= left.names.size() &&
        !obligations_.holds("SIMULATE", runs(left, left.parameters), runs(right, attempt));
    attempt.push_back(terms_.flag(is_partial));
    if (std::ranges::count(failed, attempt) > 0) continue;
    failed.push_back(std::move(attempt));
    const auto sure = std::tuple(conditions_, lemmas_, simulations_);
    simulations_[key] = *guess;
    const ScopedValue afresh(peeled_, std::size_t{0});
    const Term bodies = same(Replacement(terms_, left.parameters, guess->variables)(left.body),
                             Replacement(terms_, right.parameters, guess->map)(right.body));
    // A map that covers all instances is the likelier one. After a loop partition there is none.
    const Term matched = runs(right, guess->map);
    const Term goal = is_partial ? terms_.implies(matched, bodies) : terms_.both(matched, bodies);
    if (obligations_.holds("SIMULATE", runs(left, guess->variables), goal)) break;
    // Whatever was concluded meanwhile may rest on the hypothesis.
    const auto tried = std::move(simulations_);
    std::tie(conditions_, lemmas_, simulations_) = sure;
    // Only a recursion that refers to the left one can have used it.
    for (const auto& entry : tried) {
      if (!refers_to(definitions_, entry.first.first.first, a->number)) simulations_.insert(entry);
    }
  }
  const Simulation& found = simulations_.try_emplace(key, Simulation{.holds = false}).first->second;
  if (!found.holds) return terms_.flag(false);
  return terms_.all({runs(left, a->args), runs(right, b->args),
                     terms_.equal(Replacement(terms_, found.variables, a->args)(found.map), b->args)});
}

}  // namespace tirproof::detail::proof
