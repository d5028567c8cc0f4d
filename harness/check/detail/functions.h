// What proofs of modules and of schedules share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/check/options.h"

namespace tirproof::detail::check {

/// With its external calls replaced by their descriptions, each of which adds an assumption.
Function described(const Function& function, const Intrinsics& intrinsics,
                   std::vector<std::string>& assumptions);

/// With each of `buffers` in global scope.
Function with_global_scope(Function function, const std::vector<Buffer>& buffers);

/// One pair, with external calls replaced by their descriptions.
FunctionProof prove_pair(Prover& prover, const Function& before, const Function& after,
                         const ProofOptions& options);

/// Makes `whole` rest on `part` too: on its grade, and on all that it assumes.
void join(Verdict& whole, const Verdict& part);

using ProveOne = std::function<FunctionProof(Prover& prover, std::size_t index)>;

/// Runs `prove_one` on `count` functions, and gathers their assumptions and warnings.
Proof prove_each(Prover& prover, Subject subject, std::size_t count, int jobs, const ProveOne& prove_one);

}  // namespace tirproof::detail::check
