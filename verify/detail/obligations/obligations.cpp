#include "verify/detail/obligations/obligations.h"

#include <fmt/format.h>

#include "support/outputs.h"

namespace tirproof::detail::proof {
namespace {

// Many goals are mere guesses, and a point at the edge or in the middle of the ranges refutes most of the
// wrong ones.
bool is_plainly_false(Terms& terms, Term goal) {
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

}  // namespace

/// What the parts of one proof have in common.
struct Obligations::Shared {
  Shared(SolverContext& context, const Deadline& end, std::filesystem::path prefix)
      : deadline(end), solver(context, terms, end), smt_prefix(std::move(prefix)) {
    if (!smt_prefix.empty()) terms.rewrites.emplace();
  }

  void check_limits() const {
    constexpr std::size_t kMaxTerms = 4'000'000;
    if (deadline.passed()) throw OpenObligation("the time ran out", UnknownReason::Budget);
    if (terms.size() > kMaxTerms)
      throw OpenObligation(fmt::format("the proof grew past {} terms", kMaxTerms), UnknownReason::Budget);
  }

  void write(std::string_view name, Term goal) {
    if (smt_prefix.empty()) return;
    Outputs outputs;
    outputs.add_side(fmt::format("{}-{:04}-{}.smt2", smt_prefix.string(), ++files, name),
                     solver.to_smtlib(goal));
    outputs.write();
  }

  Terms terms;
  Definitions definitions{terms, [this] { check_limits(); }};
  Facts facts{terms.flag(true)};
  Deadline deadline;
  Solver solver;
  std::unordered_map<Term, Validity> answers;
  std::filesystem::path smt_prefix;
  std::size_t files = 0;
};

Obligations::Obligations(SolverContext& context, const Deadline& deadline, std::filesystem::path smt_prefix)
    : shared_(std::make_shared<Shared>(context, deadline, std::move(smt_prefix))),
      terms(shared_->terms),
      definitions(shared_->definitions),
      facts(shared_->facts) {}

Obligations::Obligations(const Obligations& whole, Budget own)
    : shared_(whole.shared_),
      terms(whole.terms),
      definitions(whole.definitions),
      facts(whole.facts),
      budget(own) {}

void Obligations::check_deadline() const { shared_->check_limits(); }

void Obligations::write_rewrites() {
  for (std::size_t i = 0; terms.rewrites && i < terms.rewrites->size(); ++i)
    shared_->write("REWRITE", (*terms.rewrites)[i]);
}

bool Obligations::holds(std::string_view name, Term goal) {
  if (goal->is_true()) return true;
  if (goal->is_false() && facts.assumed->is_true()) return false;
  if (const auto known = shared_->answers.find(goal); known != shared_->answers.end())
    return known->second == Validity::Valid;
  check_deadline();
  const Term query = facts.imply(terms, goal);
  const Validity validity = shared_->answers[goal] =
      is_plainly_false(terms, query) ? Validity::Invalid
                                     : shared_->solver.check(query, budget.solver_steps).validity;
  if (validity == Validity::Valid) shared_->write(name, query);
  if (validity == Validity::Undecided) check_deadline();
  if (validity == Validity::Undecided && ++undecided_ > budget.undecided_queries)
    throw OpenObligation(fmt::format("{}: the solver gave up on too many queries", name),
                         UnknownReason::Budget);
  return validity == Validity::Valid;
}

void Obligations::require(std::string_view name, Term goal, const std::function<Violation()>& describe) {
  if (holds(name, goal)) return;
  const Violation violation = describe();
  const auto answer = shared_->answers.find(goal);
  if (answer != shared_->answers.end() && answer->second == Validity::Undecided) {
    throw OpenObligation(fmt::format("{}: the solver gave up on whether {}", name, violation.summary),
                         UnknownReason::Budget);
  }
  CounterexampleHint hint{.side = violation.side, .kind = violation.kind};
  if (const auto found = example(terms.negate(goal), violation.element, violation.instances)) {
    hint.sizes = found->sizes;
    if (violation.storage) hint.buffer = violation.storage->buffer;
    hint.element = found->values;
    for (const auto& loops : found->iterations) {
      hint.instances.emplace_back(violation.instances[hint.instances.size()].first->statement,
                                  ExprMap<std::int64_t>(loops.begin(), loops.end()));
    }
  }
  throw OpenObligation(fmt::format("{} is open: it was not ruled out that {}", name, violation.summary),
                       UnknownReason::OpenObligation, {hint});
}

Answer Obligations::satisfy(Term condition, const TermList& watched) {
  const Term goal = terms.negate(condition);
  if (goal->is_true()) return {Validity::Valid};
  Answer answer;
  for (const std::int64_t limit : {2, 8, 40, 300, 5000, 0}) {
    TermList small;
    for (const auto& [name, symbol] : facts.symbols) {
      if (limit != 0) small.push_back(terms.within(terms.add(symbol, limit), terms.constant(2 * limit + 1)));
    }
    answer = shared_->solver.check(facts.imply(terms, terms.implies(terms.all(small), goal)),
                                   budget.solver_steps, watched);
    if (answer.validity == Validity::Invalid || facts.symbols.empty()) break;
  }
  return answer;
}

std::optional<Example> Obligations::example(Term condition, TermList watched,
                                            const SymbolicInstances& instances) {
  const auto count = std::ssize(watched);
  for (const auto& [name, symbol] : facts.symbols) watched.push_back(symbol);
  for (const auto& [place, values] : instances) {
    Replacement at(terms, place->variables, values);
    for (const auto& [var, value] : place->loop_values) watched.push_back(at(value));
  }
  const Answer answer = satisfy(condition, watched);
  if (answer.validity != Validity::Invalid) return std::nullopt;
  auto next = answer.values.begin() + count;
  Example found{.values = {answer.values.begin(), next}};
  for (const auto& [name, symbol] : facts.symbols) found.sizes[name] = *next++;
  for (const auto& [place, values] : instances) {
    auto& loops = found.iterations.emplace_back();
    for (const auto& [var, value] : place->loop_values) loops.emplace_back(var, *next++);
  }
  return found;
}

std::optional<OpenObligation> failure_of(const std::function<void()>& step) {
  try {
    step();
    return std::nullopt;
  } catch (const OpenObligation& open) {
    return open;
  } catch (const Unsupported& error) {
    return OpenObligation(reason_of(error), UnknownReason::Unmodelled);
  }
}

std::string where(const Place& place) {
  const SourcePos& pos = place.statement.pos();
  return pos ? pos.file_and_line() : fmt::format("statement {}", place.position);
}

}  // namespace tirproof::detail::proof
