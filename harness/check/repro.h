// A refutation as files that someone without tirproof can run on stock TVM.
#pragma once

#include <filesystem>
#include <vector>

#include "harness/check/proof.h"

namespace tirproof {

/// Writes both programs, the inputs as inputs/NAME.npy (or in repro.json the seed and the rule of one that is
/// large), and repro.py, which shows the fault. It replaces the unchanged files of an earlier repro, and
/// throws InputError rather than replace any other file.
void write_repro(const std::filesystem::path& directory, const Function& before, const Function& after,
                 const Counterexample& counterexample);

/// The same for each function that is refuted: in `directory` if there is one, and else in a folder each.
/// For a fault of one of TVM's passes, repro.py is one script that builds AFTER and shows the pass.
/// It never replaces one of `inputs`. Returns the folders.
std::vector<std::filesystem::path> write_repro(const std::filesystem::path& directory, const Proof& proof,
                                               const std::vector<std::filesystem::path>& inputs = {});

}  // namespace tirproof
