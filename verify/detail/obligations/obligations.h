// Discharges obligations within a budget, and turns one that fails into a hint for a counterexample.
#pragma once

#include <filesystem>
#include <stdexcept>

#include "support/error.h"
#include "verify/detail/flat/order.h"
#include "verify/detail/logic/definitions.h"
#include "verify/detail/logic/solver.h"
#include "verify/detail/obligations/facts.h"
#include "verify/detail/obligations/hint.h"

namespace tirproof::detail::proof {

/// A proof stops at the first of these.
class OpenObligation : public std::runtime_error {
public:
  explicit OpenObligation(const std::string& reason, UnknownReason why = UnknownReason::OpenObligation,
                          std::vector<CounterexampleHint> found = {})
      : std::runtime_error(reason), doubt(why), hints(std::move(found)) {}

  UnknownReason doubt;
  std::vector<CounterexampleHint> hints;
};

/// Runs `step`, and returns what it left open or did not model.
std::optional<OpenObligation> failure_of(const std::function<void()>& step);

/// Each is a place, with terms for its variables.
using SymbolicInstances = std::vector<std::pair<const Place*, TermList>>;

/// What it would mean if an obligation were false.
struct Violation {
  /// "A is read out of bounds at after.py:12"
  std::string summary;
  Side side = Side::After;
  FaultKind kind = FaultKind::Value;
  const Storage* storage = nullptr;
  TermList element;
  SymbolicInstances instances;
};

/// Numbers at which a condition holds.
struct Example {
  Shape values;
  Sizes sizes;
  /// For each instance: the function's own loop variables round it.
  std::vector<std::vector<std::pair<Var, std::int64_t>>> iterations;
};

/// Counted in steps, so that a verdict does not depend on the machine's speed.
struct Budget {
  /// Z3's, for one query.
  unsigned solver_steps = 3'000'000;
  int undecided_queries = 6;
  /// For comparing equations.
  std::size_t comparisons = 400'000;
  /// For comparing one recurrence, where a single step can make thousands.
  std::size_t new_terms = SIZE_MAX / 2;
};

class Obligations {
  struct Shared;
  std::shared_ptr<Shared> shared_;
  int undecided_ = 0;

public:
  /// Starts a proof. If `smt_prefix` is given, obligations are written to files whose paths start with it.
  Obligations(SolverContext& context, const Deadline& deadline, std::filesystem::path smt_prefix = {});
  /// A part of the same proof, with a budget of its own.
  Obligations(const Obligations& whole, Budget own);

  Terms& terms;
  Definitions& definitions;
  Facts& facts;
  const Budget budget;

  /// False means only that it was not shown. Throws OpenObligation past the deadline or the budget.
  bool holds(std::string_view name, Term goal);
  bool holds(std::string_view name, Term hypothesis, Term goal) {
    return holds(name, terms.implies(hypothesis, goal));
  }
  /// Throws OpenObligation unless it holds.
  void require(std::string_view name, Term goal, const std::function<Violation()>& describe);
  /// The `watched` terms where `condition` holds, at small sizes. The answer is Valid if it never does.
  Answer satisfy(Term condition, const TermList& watched);
  /// The same, with the sizes and the instances.
  std::optional<Example> example(Term condition, TermList watched, const SymbolicInstances& instances);
  void check_deadline() const;
  /// Writes what the terms' factories relied on beside the obligations, if those are being written.
  void write_rewrites();
};

/// "after.py:12", or "statement 3" if it has no position.
std::string where(const Place& place);

}  // namespace tirproof::detail::proof
