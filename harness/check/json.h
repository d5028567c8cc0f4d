// Verdicts for programs. docs/formats.md describes the keys.
#pragma once

#include "harness/check/proof.h"
#include "support/json.h"

namespace tirproof::detail::check {

Json json_of(const Counterexample& counterexample);
Json json_of(const Proof& proof);

}  // namespace tirproof::detail::check
