// What an audit finds under a folder.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/check/proof.h"
#include "schedule/database.h"

namespace tirproof::detail::check {

/// A case folder, or one record of a tuning database.
struct Case {
  /// The path under the audited folder, and a record's line: "tuned/database_tuning_record.json:3".
  std::string name;
  std::filesystem::path folder;
  // For a record:
  std::shared_ptr<const Database> database;
  int line = 0;
  /// If set, a folder with TVM's own result of the record, as before.py and after.py, or with error.txt.
  std::filesystem::path replayed_by_tvm;
  /// Why it cannot even be opened.
  std::string error;
};

/// In order of path and line. Throws InputError if `root` is no folder, or holds nothing to prove.
std::vector<Case> find_cases(const std::filesystem::path& root);

/// What case.json says. Without one, a case should be proved.
struct Expectation {
  Outcome outcome = Outcome::Proved;
  std::optional<Equivalence> equivalence;
  std::vector<std::string> assumptions;
  /// Each as NAME=MAP.
  std::vector<std::string> layouts;
};

// These throw InputError.

Expectation read_expectation(const std::filesystem::path& folder);

/// before.py against after.py, or else against schedule.py applied to it; with intrinsic.py and case.json.
Proof prove_case_folder(Prover& prover, const std::filesystem::path& folder, ProofOptions options);

/// Leaves out the assumptions that no function of `module` has the names for.
void drop_foreign_assumptions(ProofOptions& options, const Module& module);

}  // namespace tirproof::detail::check
