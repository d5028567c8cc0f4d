// A user's own space: a script whose sampling steps are the decisions.
#pragma once

#include "harness/tune/detail/space/space.h"

namespace tirproof::detail::tune {

/// The override that decides the script's own draws. The others change single draws of the trace that
/// results.
constexpr const char* kSeed = "seed";

/// Throws InputError if the script cannot be applied with these decisions.
void apply_samples(Space& space, const Source& script);

}  // namespace tirproof::detail::tune
