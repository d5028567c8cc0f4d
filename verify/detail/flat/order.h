// Which of two instances comes first.
#pragma once

#include "verify/detail/flat/program.h"

namespace tirproof::detail::proof {

/// An access, with terms for the variables of its place.
struct Event {
  const Access* access;
  TermList values;

  /// With the variables themselves.
  explicit Event(const Access& any) : access(&any), values(any.place->variables) {}
  Event(const Access& some, TermList at) : access(&some), values(std::move(at)) {}

  Replacement binding(Terms& terms) const { return {terms, access->place->variables, values}; }
};

std::size_t common_loops(const Place& a, const Place& b);
/// Whether `a` comes first within one iteration of all the loops that they share.
bool textually_before(const Access& a, const Access& b);
/// Whether some instance of `a` may come before one of `b` that has the same copy of their storage.
bool may_precede(const Access& a, const Access& b);
/// Whether some two of their instances that have the same copy may be unordered.
bool may_be_unordered(const Access& a, const Access& b);

/// Whether a barrier separates an instance of `a` from a later one of `b` on another thread of its block.
/// `level` is the first of their common loops in which they differ, or the number of those if there is none.
bool is_fenced(Terms& terms, const Program& program, const Access& a, const Access& b, std::size_t level);

/// `a` comes first if all threads go through the statements together.
Term earlier(Terms& terms, const Event& a, const Event& b);
/// `a` comes first in every execution.
Term happens_before(Terms& terms, const Program& program, const Event& a, const Event& b);
/// They are different instances, and neither happens before the other.
Term unordered(Terms& terms, const Program& program, const Event& a, const Event& b);

}  // namespace tirproof::detail::proof
