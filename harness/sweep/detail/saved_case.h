// A finding as a case folder, which `prove`, `audit` and `replay` all take.
#pragma once

#include <filesystem>

#include "harness/sweep/detail/case_runner.h"

namespace tirproof::detail::sweep {

/// What "sweep" holds in case.json.
struct CaseRecord {
  SweptProgram program;
  CaseOptions options;
  TestCase test_case;
  Finding finding;
  /// If a user's scheduler made it, the name of that. It is only ever shown.
  std::string scheduler;
};

/// Writes before.py, case.json and inputs/, and as far as the case got, after.py, schedule.py and
/// intrinsic.py. A user's workload is copied to workload/. `evidence` is added to the interpreter's.
void write_case(const std::filesystem::path& folder, const CaseRecord& record, const SizedProgram& sized,
                const CaseReport& report, const Json& evidence);

/// From a case.json. Throws InputError.
CaseRecord read_case(const std::filesystem::path& file);
/// What a user's scheduler made, if the case got so far. Throws InputError.
std::optional<ScheduledProgram> read_given(const std::filesystem::path& folder, const Function& before);

}  // namespace tirproof::detail::sweep
