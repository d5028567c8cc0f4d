// What an audit finds under a folder.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/check/kernel.h"
#include "harness/check/trace_prover.h"
#include "schedule/database.h"

namespace tirproof::detail::check {

/// A case folder, one record of a tuning database, or one schedule of a workload.
struct Case {
  /// The path under the audited folder, and a record's line: "tuned/database_tuning_record.json:3".
  std::string name;
  std::filesystem::path folder;
  // For a record:
  std::shared_ptr<const Database> database;
  int line = 0;
  /// Why it cannot even be opened.
  std::string error;
  /// For a workload: its program, and a schedule or else the program as it is after one.
  ProgramSources sources;
  Source after;
};

/// The files that a case may be read from.
std::vector<std::filesystem::path> files_of(const Case& item);

/// `cases`, and then in order of path and line. Throws InputError if `root` is no folder, or holds nothing to
/// prove.
std::vector<Case> find_cases(const std::filesystem::path& root, std::vector<Case> cases = {});

/// What case.json says. Without one, a case should be proved.
struct Expectation {
  Outcome outcome = Outcome::Proved;
  std::optional<Equivalence> equivalence;
  std::vector<std::string> assumptions;
  /// Each as NAME=MAP.
  std::vector<std::string> layouts;
  bool assume_barriers = false;
  bool algebraic = false;
  bool ignore_casts = false;
};

// These throw InputError.

Expectation read_expectation(const std::filesystem::path& folder);

/// before.py against after.py, or else against schedule.py applied to it; with intrinsic.py and case.json.
Proof prove_case_folder(Prover& prover, const std::filesystem::path& folder, ProofOptions options,
                        const TraceProver& traces, Scheduler scheduler);

/// Leaves out the assumptions that no function of `module` has the names for.
void drop_foreign_assumptions(ProofOptions& options, const Module& module);

}  // namespace tirproof::detail::check
