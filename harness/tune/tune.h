// A search for a fast CPU schedule, in which every candidate is proved before it is timed.
#pragma once

#include <string>

#include "backends/llvm/cpu.h"
#include "harness/check/proof.h"

namespace tirproof {

struct TuneOptions {
  /// What the schedule is for. With more than one thread it has parallel loops.
  CpuOptions cpu{.threads = 1};
  /// The function, the assumptions and the intrinsics of each proof.
  ProofOptions proof;
  /// A value for each symbolic size. The schedule is fast at these, and proved for all.
  Sizes sizes;
};

/// The built-in space's analytic guess, as a script for `apply_script`. It is proved, and nothing is run.
std::string guess_schedule(const Module& program, const TuneOptions& options = {});

}  // namespace tirproof
