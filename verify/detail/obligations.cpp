#include "verify/detail/obligations.h"

#include <fmt/format.h>

#include "support/outputs.h"

namespace tirproof::detail::proof {

Obligations::Obligations(SolverContext& context, Deadline deadline, std::filesystem::path smt_prefix)
    : deadline_(deadline),
      solver_(context, terms, deadline),
      smt_prefix_(std::move(smt_prefix)),
      assumed_(terms.flag(true)) {
  if (!smt_prefix_.empty()) terms.rewrites.emplace();
}

void Obligations::assume_of_elements(std::size_t param, Term element, Term condition, bool distinct) {
  elements_[param] = {element, condition, distinct};
}

void Obligations::set_elements(std::size_t param, TermList cell, Term exists, bool padded) {
  ElementFact& fact = elements_.at(param);
  fact.cell = std::move(cell);
  fact.exists = exists;
  fact.padded = padded;
}

void Obligations::be_brief() {
  effort_ = 30'000;
  patience_ = 0;
  brief_ = true;
}

void Obligations::be_thorough() {
  effort_ = kFullEffort;
  patience_ = kFullPatience;
  brief_ = false;
}

void Obligations::check_deadline() const {
  constexpr std::size_t kMaxTerms = 4'000'000;
  if (deadline_.passed()) throw OpenObligation("the time ran out", UnknownReason::Budget);
  if (terms.size() > kMaxTerms)
    throw OpenObligation(fmt::format("the proof grew past {} terms", kMaxTerms), UnknownReason::Budget);
}

// What is assumed of all elements is instantiated at those that the goal has.
Term Obligations::with_assumptions(Term goal) {
  TermList facts{assumed_};
  const TermList inputs = elements_.empty() ? TermList{} : subterms(goal, Kind::Input, kData);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto known = elements_.find(inputs[i]->number);
    if (known == elements_.end()) continue;
    const Term element = terms.number(inputs[i]);
    const ElementFact& fact = known->second;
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

// Many goals are mere guesses, and a point at the edge or in the middle of the ranges refutes most of the
// wrong ones.
bool Obligations::is_plainly_false(Term goal) {
  constexpr std::int64_t kReach = 37;
  if (terms.rewrites || goal->has(kSize | kScalar | kData)) return false;
  const TermList variables = subterms(goal, Kind::Variable, kLoop);
  for (const std::int64_t quarters : {0, 4, 1, 3}) {
    Replacement at(terms);
    for (const Term variable : variables) {
      const Interval range = variable->range;
      if (!fits(range, Type::Int32)) return false;
      const std::int64_t span = range.high - range.low, shift = quarters % 2 == 0 ? 0 : variable->id % kReach;
      at.set(variable, terms.constant(range.low + (span * quarters / 4 + shift) % (span + 1)));
    }
    if (at(goal)->is_false()) return true;
  }
  return false;
}

void Obligations::write(std::string_view name, Term goal) {
  if (smt_prefix_.empty()) return;
  Outputs outputs;
  outputs.add_side(fmt::format("{}-{:04}-{}.smt2", smt_prefix_.string(), ++files_, name),
                   solver_.to_smtlib(goal));
  outputs.write();
}

void Obligations::write_rewrites() {
  for (std::size_t i = 0; terms.rewrites && i < terms.rewrites->size(); ++i)
    write("REWRITE", (*terms.rewrites)[i]);
}

bool Obligations::holds(std::string_view name, Term goal) {
  if (goal->is_true()) return true;
  if (goal->is_false() && assumed_->is_true()) return false;
  if (const auto known = answers_.find(goal); known != answers_.end())
    return known->second == Validity::Valid;
  check_deadline();
  const Term query = with_assumptions(goal);
  const Validity validity = answers_[goal] =
      is_plainly_false(query) ? Validity::Invalid : solver_.check(query, effort_).validity;
  if (validity == Validity::Valid) write(name, query);
  if (validity == Validity::Undecided) check_deadline();
  if (validity == Validity::Undecided && --patience_ < 0) {
    throw OpenObligation(fmt::format("{}: the solver gave up on too many queries", name),
                         UnknownReason::Budget);
  }
  return validity == Validity::Valid;
}

void Obligations::require(std::string_view name, Term goal, const std::function<Suspicion()>& suspect) {
  if (holds(name, goal)) return;
  const Suspicion suspicion = suspect();
  const auto answer = answers_.find(goal);
  if (answer != answers_.end() && answer->second == Validity::Undecided) {
    throw OpenObligation(fmt::format("{}: the solver gave up on whether {}", name, suspicion.summary),
                         UnknownReason::Budget);
  }
  throw OpenObligation(fmt::format("{} is open: it was not ruled out that {}", name, suspicion.summary),
                       UnknownReason::OpenObligation, {lead_from(goal, suspicion)});
}

Answer Obligations::example(Term condition, const TermList& watched) {
  const Term goal = terms.negate(condition);
  if (goal->is_true()) return {Validity::Valid};
  Answer answer;
  for (const std::int64_t limit : {2, 8, 40, 300, 5000, 0}) {
    TermList small;
    for (const auto& [name, symbol] : symbols) {
      if (limit != 0) small.push_back(terms.within(terms.add(symbol, limit), terms.constant(2 * limit + 1)));
    }
    answer = solver_.check(with_assumptions(terms.implies(terms.all(small), goal)), effort_, watched);
    if (answer.validity == Validity::Invalid || symbols.empty()) break;
  }
  return answer;
}

Lead Obligations::lead_from(Term goal, const Suspicion& suspicion) {
  TermList watched = suspicion.element;
  for (const auto& [name, symbol] : symbols) watched.push_back(symbol);
  for (const auto& [place, values] : suspicion.instances) {
    Replacement at(terms, place->variables, values);
    for (const auto& [var, value] : place->origins) watched.push_back(at(value));
  }
  const Answer answer = example(terms.negate(goal), watched);
  Lead lead{.side = suspicion.side, .suspected = suspicion.kind};
  if (answer.validity != Validity::Invalid) return lead;
  auto value = answer.values.begin();
  if (suspicion.storage) lead.buffer = suspicion.storage->buffer;
  for (std::size_t i = 0; i < suspicion.element.size(); ++i) lead.element.push_back(*value++);
  for (const auto& [name, symbol] : symbols) lead.sizes[name] = *value++;
  for (const auto& [place, values] : suspicion.instances) {
    Lead::Place& found = lead.places.emplace_back(Lead::Place{.statement = place->statement});
    for (const auto& origin : place->origins) found.loops[origin.first] = *value++;
  }
  return lead;
}

Term Obligations::refer(Definition definition, std::span<const Term> args) {
  const Term body = definition.body;
  definitions.push_back(std::move(definition));
  return terms.leaf(Kind::Reference, body->type, definitions.size() - 1, args, body->traits & kUnwritten);
}

Term Obligations::unfold(Term reference) {
  if (const auto known = unfolded_.find(reference); known != unfolded_.end()) return known->second;
  const Definition& definition = definition_of(reference);
  return unfolded_[reference] = Replacement(terms, definition.parameters, reference->args)(definition.body);
}

Term Obligations::expand(Term term) {
  return transform(terms, term, kData, [&](Term node) {
    if (node->kind != Kind::Reference || definition_of(node).recursive) return node;
    if (const auto known = expanded_.find(node); known != expanded_.end()) return known->second;
    check_deadline();
    const Term result = expand(unfold(node));
    return expanded_[node] = result;
  });
}

Term Obligations::defined(Term term) {
  if (!term->has(kUnwritten)) return terms.flag(true);
  if (term->kind == Kind::Unwritten) return terms.flag(false);
  if (const auto known = defined_.find(term); known != defined_.end()) return known->second;
  check_deadline();
  TermList needed;
  if (term->kind == Kind::Case || term->kind == Kind::Choice) {
    const Term test = term->args[0];
    needed = {defined(test), terms.implies(test, defined(term->args[1])),
              terms.implies(terms.negate(test), defined(term->args[2]))};
  } else if (term->kind == Kind::Fold) {
    const FoldParts fold = FoldParts::of(term);
    Replacement any(terms, fold.variables, terms.twins(fold.variables));
    needed.push_back(defined(any(fold.domain)));
    for (const Term start : fold.starts) needed.push_back(defined(start));
    for (const Term step : fold.steps) needed.push_back(terms.implies(any(fold.domain), defined(any(step))));
  } else {
    for (const Term arg : term->args) needed.push_back(defined(arg));
    if (term->kind == Kind::Reference && !definition_of(term).recursive)
      needed.push_back(defined(unfold(term)));
  }
  return defined_[term] = terms.all(needed);
}

std::filesystem::path smt_prefix(const ProveOptions& options, const Function& function) {
  return options.smt_directory.empty() ? options.smt_directory
                                       : options.smt_directory / symbol_text(function.name, 200);
}

std::string where(const Place& place) {
  const SourcePos& pos = place.statement.pos();
  return pos ? pos.file_and_line() : fmt::format("statement {}", place.position);
}

}  // namespace tirproof::detail::proof
