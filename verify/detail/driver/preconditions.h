// What BEFORE says of its arguments without ruling the others out: a bound on a size, or a check that it
// makes itself. Neither may excuse AFTER where BEFORE is safe.
#pragma once

#include "verify/detail/driver/attempt.h"

namespace tirproof::detail::proof {

/// `tir_var_upper_bound` and `tir_var_lower_bound` are for planning memory, and nothing checks them.
Function without_bounds(Function before);
/// Each bound is moved out as far as the function is proved safe, or dropped if it is safe without.
Function with_needed_bounds(const Task& task, Function before);

/// A signature is a check too, of the arguments' shapes. Throws OpenObligation if AFTER's lets in more,
/// unless AFTER is safe for all that it lets in.
void require_shapes_checked(const Task& task, const Function& before, const Function& after);

/// Throws OpenObligation or Unsupported unless AFTER stops at an `assert` wherever BEFORE does.
void require_asserts_kept(const Task& task, const Function& before, const Function& after);

}  // namespace tirproof::detail::proof
