// The rules of the built-in space, each a Rule. built_in.cpp has the order in which they are tried.
#pragma once

#include "harness/tune/detail/space/space.h"

namespace tirproof::detail::tune {

/// Products and convolutions: a sum of the products of two operands.
bool schedule_contraction(Space& space, const Stage& stage);

}  // namespace tirproof::detail::tune
