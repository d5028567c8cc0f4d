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
};

/// Writes before.py, case.json and inputs/, and as far as the case got, after.py, schedule.py and
/// intrinsic.py. `evidence` is added to the interpreter's.
void write_case(const std::filesystem::path& folder, const CaseRecord& record, const SizedProgram& sized,
                const CaseReport& report, const Json& evidence);

/// From a case.json. Throws InputError.
CaseRecord read_case(const std::filesystem::path& file);

}  // namespace tirproof::detail::sweep
