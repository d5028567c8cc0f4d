// The schedules that the sources of a command hold, and one proof of them all.
#pragma once

#include <vector>

#include "harness/check/kernel.h"
#include "harness/check/trace_prover.h"
#include "schedule/file_schedules.h"

namespace tirproof::detail::check {

/// At least one. Where `sources.schedule` is null or is the program's own file, each has the program that it
/// names there. Throws InputError.
std::vector<FileSchedule> load_schedules(const ProgramSources& sources, const ProofOptions& options);

/// The functions of all their programs.
Module programs_of(const std::vector<FileSchedule>& schedules);

/// Of several, the proof's functions are those that each schedule changes, named after it. A schedule with an
/// obstacle is unknown. `build` may be null.
Proof prove_schedules(Prover& prover, const TraceProver& traces, const std::vector<FileSchedule>& schedules,
                      const ProofOptions& options, Scheduler scheduler, const TvmTarget* build);

}  // namespace tirproof::detail::check
