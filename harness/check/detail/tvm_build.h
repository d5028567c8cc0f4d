// What real TVM builds of a program.
#pragma once

#include "harness/check/proof.h"
#include "harness/tvm/process.h"

namespace tirproof::detail::check {

// Each throws InputError for a build that is badly described.

/// As TVM's `Target` takes it.
std::string target_of(const TvmTarget& build);
/// As its `PassContext` takes it.
Json config_of(const TvmTarget& build);

/// What `TraceProver::prove_build` does.
Proof prove_build(TvmProcess& tvm, Prover& prover, const Proof& scheduled, const TvmTarget& build,
                  const ProofOptions& options);

}  // namespace tirproof::detail::check
