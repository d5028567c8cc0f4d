// From a failed obligation to a fault that has been run. A lead is only a hint: any part may be missing or
// wrong.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/core/visit.h"
#include "support/deadline.h"
#include "verify/prove.h"

namespace tirproof::detail {

struct Lead {
  Side side = Side::After;
  FaultKind suspected = FaultKind::Value;
  /// Symbolic sizes and integer scalar parameters, under their names in BEFORE.
  Sizes sizes;
  /// The suspect cell, in that side's own buffer.
  Buffer buffer;
  Shape element;
  /// One or two statements, with the values of the program's own loop variables around them.
  struct Place {
    Stmt statement;
    ExprMap<std::int64_t> loops;
  };
  std::vector<Place> places;
};

/// Tries the leads, then searches without them. Its inputs respect the assumptions.
std::optional<Counterexample> find_counterexample(const Function& before, const Function& after,
                                                  const std::vector<Lead>& leads, const ProveOptions& options,
                                                  const Deadline& deadline);

/// The same for the bounds, races and unwritten values of one program, which counts as BEFORE.
std::optional<Counterexample> find_fault(const Function& function, const std::vector<Lead>& leads,
                                         const ProveOptions& options, const Deadline& deadline);

}  // namespace tirproof::detail
