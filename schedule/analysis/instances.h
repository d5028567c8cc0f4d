// Which instances of a block run, and which instance touches a given element.
#pragma once

#include <optional>
#include <vector>

#include "schedule/analysis/access.h"

namespace tirproof::detail::sched {

/// The conditions of the `if`s between a block and its scope, and the conjuncts of its predicate.
std::vector<Expr> guards_of(const Site& block);

/// What limits a block to a part of its axes' domains, over the axes: guards, and loops that stop short. A
/// guard that the axes cannot express only keeps a tile from running into the next, and is left out.
std::vector<Expr> instance_conditions(const Function& function, const Site& block);

/// For a step that moves a consumer: warns that TVM drops these conditions, if there are any.
void warn_of_kept_conditions(const Function& function, const Site& block, std::vector<std::string>& warnings);

/// The values of the axes in `indices` that make them equal `targets`, where any do. Empty unless the indices
/// determine those axes. `arith` knows the variables outside the block.
std::optional<Substitution> solve(const std::vector<Expr>& indices, const std::vector<Expr>& targets,
                                  const std::vector<Axis>& axes, const Arith& arith);

/// A range, and the conditions under which `value`, running over it, is within bounds.
struct Clipped {
  Range range;
  /// Absent where the range cannot cross it.
  Expr low;
  Expr end;

  std::vector<Expr> conditions(const Expr& value) const;
};

/// The part of `range` within `bounds`. A range that only sometimes sticks out keeps its constant extent.
Clipped clip(const Range& range, const Range& bounds, const Arith& arith);

}  // namespace tirproof::detail::sched
