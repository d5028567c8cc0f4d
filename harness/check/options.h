// How a proof's options fit the functions and the steps that it is about.
#pragma once

#include <vector>

#include "harness/check/proof.h"

namespace tirproof::detail::check {

/// Throws InputError for an assumption or a layout whose names none of `functions` has.
void require_options_apply(const std::vector<const Function*>& functions, const ProofOptions& options);

/// Adds the parameter layout and the intrinsic of one more step.
void extend_options(ProofOptions& options, const Function& original, const Step& step);

}  // namespace tirproof::detail::check
