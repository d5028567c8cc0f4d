// Discharges obligations under the assumptions, and turns one that fails into a lead for a counterexample.
#pragma once

#include <filesystem>
#include <functional>
#include <stdexcept>

#include "support/error.h"
#include "verify/detail/flat/order.h"
#include "verify/detail/logic/solver.h"
#include "verify/detail/refute/refute.h"

namespace tirproof::detail::proof {

/// A proof stops at the first of these.
class OpenObligation : public std::runtime_error {
public:
  explicit OpenObligation(const std::string& reason, UnknownReason why = UnknownReason::OpenObligation,
                          std::vector<Lead> found = {})
      : std::runtime_error(reason), doubt(why), leads(std::move(found)) {}

  UnknownReason doubt;
  std::vector<Lead> leads;
};

/// What it would mean if an obligation were false.
struct Suspicion {
  /// "A is read out of bounds at after.py:12"
  std::string summary;
  Side side = Side::After;
  FaultKind kind = FaultKind::Value;
  const Storage* storage = nullptr;
  TermList element;
  std::vector<std::pair<const Place*, TermList>> instances;
};

/// A named value: `body`, for any arguments in the ranges of `parameters` that satisfy `domain`.
struct Definition {
  TermList parameters;
  Term domain = nullptr;
  Term body = nullptr;
  /// It refers to itself, at earlier instances of its store.
  bool recursive = false;
  /// If recursive: ways of naming an instance that another schedule may share.
  std::vector<TermList> names;
};

class Obligations {
public:
  /// If `smt_prefix` is given, obligations are written to files whose paths start with it.
  Obligations(SolverContext& context, Deadline deadline, std::filesystem::path smt_prefix = {});

  Terms terms;
  std::deque<Definition> definitions;
  /// The sizes and integer scalar parameters, by name.
  std::vector<std::pair<std::string, Term>> symbols;

  /// From now on, gives up early on a hard query, and on the proof after a few of those.
  void be_brief();
  /// Undoes that, for obligations that no other engine stands behind.
  void be_thorough();
  bool is_brief() const { return brief_; }
  /// Z3's steps for one query. Returns what they were.
  unsigned set_effort(unsigned effort) { return std::exchange(effort_, effort); }

  /// A condition on the symbols.
  void assume(Term condition) { assumed_ = terms.both(assumed_, condition); }
  /// `condition` holds with `element` as any element of the parameter on entry.
  void assume_of_elements(std::size_t param, Term element, Term condition, bool distinct);
  bool assumes_of_elements(std::size_t param) const { return elements_.contains(param); }
  /// An Input term of the parameter is one of its elements if its index, as `cell`, satisfies `exists`. If it
  /// is `padded`, others can be loaded too.
  void set_elements(std::size_t param, TermList cell, Term exists, bool padded);

  /// False means only that it was not shown. Throws OpenObligation past the deadline.
  bool holds(std::string_view name, Term goal);
  bool holds(std::string_view name, Term hypothesis, Term goal) {
    return holds(name, terms.implies(hypothesis, goal));
  }
  /// Throws OpenObligation unless it holds.
  void require(std::string_view name, Term goal, const std::function<Suspicion()>& suspect);
  /// The `watched` terms where `condition` holds, at small sizes. The answer is Valid if it never does.
  Answer example(Term condition, const TermList& watched);
  void check_deadline() const;
  /// Writes what the terms' factories relied on beside the obligations, if those are being written.
  void write_rewrites();

  Term refer(Definition definition, std::span<const Term> args);
  const Definition& definition_of(Term reference) const { return definitions[reference->number]; }
  Term unfold(Term reference);
  /// With no reference left but the recursive ones.
  Term expand(Term term);
  /// The condition that no unwritten value reaches `term`.
  Term defined(Term term);

private:
  static constexpr unsigned kFullEffort = 3'000'000;
  static constexpr int kFullPatience = 6;

  struct ElementFact {
    Term element, condition;
    bool distinct;
    TermList cell;
    Term exists = nullptr;
    bool padded = false;
  };

  Term with_assumptions(Term goal);
  bool is_plainly_false(Term goal);
  Lead lead_from(Term goal, const Suspicion& suspicion);
  void write(std::string_view name, Term goal);

  Deadline deadline_;
  /// Z3's steps for one query.
  unsigned effort_ = kFullEffort;
  /// How many more queries may be left undecided.
  int patience_ = kFullPatience;
  bool brief_ = false;
  Solver solver_;
  std::filesystem::path smt_prefix_;
  std::size_t files_ = 0;
  Term assumed_;
  std::unordered_map<std::size_t, ElementFact> elements_;
  std::unordered_map<Term, Validity> answers_;
  std::unordered_map<Term, Term> unfolded_, expanded_, defined_;
};

/// "after.py:12", or "statement 3" if it has no position.
std::string where(const Place& place);
/// The functions of a module share the folder, so each file starts with its function's name.
std::filesystem::path smt_prefix(const ProveOptions& options, const Function& function);

// As verdicts list them.
constexpr const char* kNoAliasing = "parameters do not alias";
constexpr const char* kSizesFromOne = "sizes are at least 1";
constexpr const char* kNoOverflow = "index arithmetic on unbounded sizes and arguments does not overflow";

}  // namespace tirproof::detail::proof
