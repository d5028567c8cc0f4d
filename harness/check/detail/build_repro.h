// A fault of one of TVM's passes, as a script for a bug report.
#pragma once

#include <filesystem>

#include "harness/check/proof.h"
#include "support/outputs.h"

namespace tirproof::detail::check {

/// Adds repro.py, which holds the program, and its inputs too unless they are large; and the pass's diff.
/// `function` is one of `proof`'s, and is refuted with a pass to blame.
void add_build_repro(Outputs& outputs, const std::filesystem::path& directory, const Proof& proof,
                     const FunctionProof& function);

}  // namespace tirproof::detail::check
