// What the arguments of one function, or of a pair, stand for.
#pragma once

#include "verify/assumptions.h"
#include "verify/detail/obligations.h"

namespace tirproof::detail::proof {

/// Makes a variable for each size and integer scalar, and has `obligations` take the assumptions for granted.
/// Throws InputError if they contradict each other.
Interface open_interface(Obligations& obligations, const Function& function, const Assumptions& assumptions);

/// Gives `before` the layouts, and `after` its sizes, matching parameters by position. Throws OpenObligation
/// unless the signatures then agree.
Interface match_interface(Obligations& obligations, const Function& before, Interface& first,
                          const Function& after, const std::map<std::string, IndexMap>& layouts);

}  // namespace tirproof::detail::proof
