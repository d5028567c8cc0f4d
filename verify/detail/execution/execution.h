// Runs every instance of a flat program of static size on symbolic inputs. Nothing is sampled, so what it
// finds holds for all inputs.
#pragma once

#include "verify/detail/obligations/goal.h"

namespace tirproof::detail::proof {

/// An Engine for functions with a finite count. It needs no witness, and so decides what the equations leave
/// open.
Conclusion prove_by_execution(Obligations& obligations, const Goal& goal);

/// An upper bound on how many accesses the program makes; infinite if a shape or a loop has a symbolic size.
double count_instances(const Program& program);

struct FinalState {
  /// By parameter: the value of each element that was stored to, by flat index.
  std::vector<std::unordered_map<std::int64_t, Term>> params;
  /// Some float sum was taken in one of several possible orders.
  bool any_order = false;
  /// The claims that BEFORE may take for granted, each with the condition under which it was needed.
  std::unordered_map<Term, Term> premises;
};

/// Only for a program with a finite count. Throws OpenObligation at a possible fault, and Unsupported at an
/// index that depends on an argument.
FinalState execute(Obligations& obligations, const FlatFunction& flat);

}  // namespace tirproof::detail::proof
