// What an engine is given to prove, and what it returns.
#pragma once

#include "verify/assumptions.h"
#include "verify/detail/obligations/obligations.h"

namespace tirproof::detail::proof {

struct FlatFunction {
  const Function& function;
  Side side;
  Interface interface;
  Program program;
};

/// Each function is safe, and if there are two, they leave the same in their parameters.
struct Goal {
  /// Flattens them over the same arguments. A function on its own counts as BEFORE. Throws InputError,
  /// Unsupported, or OpenObligation if the signatures do not agree.
  Goal(Obligations& obligations, const Function& first, const Function* second,
       const Assumptions& assumptions, const std::map<std::string, IndexMap>& layouts = {},
       Lowering lowering = Lowering::Tirproof);

  /// AFTER comes first, since its faults are the likelier and the more wanted.
  std::deque<FlatFunction> functions;

  bool is_pair() const { return functions.size() == 2; }
  const FlatFunction& before() const { return functions.back(); }
  const FlatFunction& after() const { return functions.front(); }
};

struct Conclusion {
  Equivalence equivalence = Equivalence::Exact;
  /// What it took for granted of the data.
  std::vector<std::string> assumptions;
};

/// Proves the whole goal by itself, or throws OpenObligation or Unsupported.
using Engine = Conclusion(Obligations& obligations, const Goal& goal);

/// Makes a variable for each size and integer scalar, and makes the assumptions facts. Throws InputError if
/// they contradict each other.
Interface open_interface(Obligations& obligations, const Function& function, const Assumptions& assumptions);

}  // namespace tirproof::detail::proof
