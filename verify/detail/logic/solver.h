// The one door to Z3.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "support/deadline.h"
#include "verify/detail/logic/term.h"

namespace tirproof::detail::proof {

/// Z3's state, which is slow to make and is therefore made on first use and kept between proofs. No thread
/// runs while no Solver exists, so a process may fork then.
class SolverContext {
public:
  SolverContext();
  SolverContext(SolverContext&&) noexcept;
  SolverContext& operator=(SolverContext&&) noexcept;
  ~SolverContext();

private:
  friend class Solver;
  struct State;
  std::unique_ptr<State> state_;
};

enum class Validity : std::uint8_t { Valid, Invalid, Undecided };

struct Answer {
  Validity validity = Validity::Undecided;
  /// If invalid: the watched terms, in a counterexample.
  std::vector<std::int64_t> values;
};

/// Decides conditions on one table of terms. Variables are in their ranges; values are uninterpreted.
class Solver {
public:
  Solver(SolverContext& context, Terms& terms, Deadline deadline);
  ~Solver();

  /// Whether `goal` always holds. It is undecided past the deadline, or past `effort` of Z3's own steps.
  Answer check(Term goal, unsigned effort, const TermList& watched = {});
  /// A script that is unsatisfiable exactly when `goal` is valid.
  std::string to_smtlib(Term goal);

private:
  class Session;
  Session& session();

  SolverContext& context_;
  Terms& terms_;
  Deadline deadline_;
  std::unique_ptr<Session> session_;
};

/// A user's name, made safe for SMT-LIB and for a file's name.
std::string symbol_text(std::string_view name, std::size_t length);

/// "major.minor" of the library that is loaded, and of the one that the build found.
std::string loaded_solver_version();
std::string built_solver_version();

}  // namespace tirproof::detail::proof
