// The values that Reference terms name.
#pragma once

#include <deque>

#include "verify/detail/logic/term.h"

namespace tirproof::detail::proof {

/// `body`, for any arguments in the ranges of `parameters` that satisfy `domain`.
struct Definition {
  TermList parameters;
  Term domain = nullptr;
  Term body = nullptr;
  /// It refers to itself, at earlier instances of its store.
  bool recursive = false;
  /// If recursive: ways of naming an instance that another schedule may share.
  std::vector<TermList> names;
};

class Definitions {
public:
  /// It calls `check_limits` as terms grow.
  Definitions(Terms& table, std::function<void()> check_limits)
      : terms(table), check_limits_(std::move(check_limits)) {}

  Terms& terms;
  /// By the number of their references.
  std::deque<Definition> all;

  const Definition& of(Term reference) const { return all[reference->number]; }
  bool is_recursive(Term value) const { return value->kind == Kind::Reference && of(value).recursive; }
  bool can_unfold(Term value) const { return value->kind == Kind::Reference && !of(value).recursive; }
  Term unfold(Term reference);
  /// With no reference left but the recursive ones.
  Term expand(Term term);
  /// The condition that no unwritten value reaches `term`.
  Term defined(Term term);

private:
  std::function<void()> check_limits_;
  std::unordered_map<Term, Term> unfolded_, expanded_, defined_;
};

}  // namespace tirproof::detail::proof
