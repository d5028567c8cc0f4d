// A finding as a case folder, which `prove`, `audit` and `replay` all take.
#pragma once

#include <filesystem>

#include "harness/sweep/detail/hearing.h"

namespace tirproof::detail::sweep {

/// What "sweep" holds in case.json.
struct CaseRecord {
  Program program;
  Rules rules;
  Trial trial;
  Finding finding;
};

/// Writes before.py, case.json and inputs/, and what the hearing got to of after.py, schedule.py and
/// intrinsic.py. `evidence` is added to the interpreter's.
void write_case(const std::filesystem::path& folder, const CaseRecord& record, const Specimen& specimen,
                const Hearing& hearing, const Value::Dict& evidence = {});

/// From a folder or its case.json. Throws InputError.
CaseRecord read_case(const std::filesystem::path& path);

}  // namespace tirproof::detail::sweep
