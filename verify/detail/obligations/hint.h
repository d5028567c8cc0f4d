// Where an open obligation suggests that a fault is. Any part may be missing or wrong.
#pragma once

#include "ir/core/visit.h"
#include "verify/counterexample.h"

namespace tirproof::detail {

struct CounterexampleHint {
  Side side = Side::After;
  FaultKind kind = FaultKind::Value;
  /// Symbolic sizes and integer scalar parameters, under their names in BEFORE.
  Sizes sizes;
  /// The suspect cell, in that side's own buffer.
  Buffer buffer;
  Shape element;
  /// One or two statements, with the values of the program's own loop variables round them.
  std::vector<std::pair<Stmt, ExprMap<std::int64_t>>> instances;
};

}  // namespace tirproof::detail
