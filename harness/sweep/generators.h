// The sweep's random cases as RapidCheck generators, which shrink. judge.h has its test oracles.
#pragma once

#include <rapidcheck.h>

#include <iosfwd>
#include <vector>

#include "harness/sweep/judge.h"

namespace tirproof {

namespace gen {

/// A workload at random valid shapes. `sizes` are as for `sweep --size`, such as "K=16..256:16". Throws
/// InputError.
rc::Gen<TestProgram> programs(const std::string& workload, const std::vector<std::string>& sizes = {},
                              const std::filesystem::path& corpora = TIRPROOF_CORPORA);

struct ScheduleKind {
  bool gpu = false;
  /// Otherwise many are wrong, on purpose.
  bool proved = true;
};

/// Up to 20 random steps, over every primitive.
rc::Gen<Schedule> schedules(const TestProgram& program, ScheduleKind kind = {});

}  // namespace gen

// How RapidCheck shows a counterexample.
void showValue(const TestProgram& program, std::ostream& out);  // NOLINT(readability-identifier-naming)
void showValue(const Schedule& schedule, std::ostream& out);    // NOLINT(readability-identifier-naming)

}  // namespace tirproof
