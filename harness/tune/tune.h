// A search for a fast CPU schedule, in which every candidate is proved before it is timed.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backends/llvm/cpu.h"
#include "harness/check/proof.h"

namespace tirproof {

/// What became of one candidate.
struct Trial {
  enum class Outcome : std::uint8_t {
    Timed,
    Unproved,
    /// It is proved, but gave other results than the program: the back end or an external call is wrong.
    Wrong,
    /// It could not be compiled, or it crashed.
    Failed,
    TimedOut,
  };

  /// From 1, and on from those in the log.
  std::int64_t number = 0;
  Outcome outcome = Outcome::Timed;
  /// For one call, if it is timed.
  std::optional<double> seconds;
  /// Why it is not.
  std::string note;
  /// Whether it is the fastest so far.
  bool best = false;
  /// Since the search began.
  double elapsed = 0;
};

std::string to_string(Trial::Outcome outcome);

struct TuneOptions {
  /// What the schedule is for. With more than one thread it has parallel loops.
  CpuOptions cpu{.threads = 1};
  /// The function, the assumptions and the intrinsics of each proof. With `exact`, no sum is reordered.
  ProofOptions proof;
  /// A value for each symbolic size. The schedule is fast at these, and proved for all.
  Sizes sizes;
  /// A script with sampling steps, whose decisions are searched in place of the built-in space's.
  std::optional<Source> space;
  /// For the whole search. With 0 the result is the first guess, and nothing is run.
  double seconds = 0;
  /// If not 0, the search also ends after so many candidates.
  std::int64_t trials = 0;
  std::uint64_t seed = 0;
  /// If not empty, each trial is added to this file, and the search goes on from those of the same task in
  /// it.
  std::filesystem::path log;
  std::function<void(const Trial&)> on_trial;
  /// Asked several times a second. Once it is true, the result is the best so far.
  std::function<bool()> interrupted;
};

struct TuneResult {
  /// For `apply_script`. This very text is what was proved.
  std::string script;
  Equivalence equivalence = Equivalence::Exact;
  /// Those of its proof.
  std::vector<std::string> assumptions;
  /// The parameters that callers must pass in a new layout.
  std::vector<std::string> new_layouts;
  /// For one call of the winner and of the first guess, timed afresh once the search is over.
  std::optional<double> seconds, guess_seconds;
  std::vector<Trial> trials;
  /// How many more were in the log already.
  std::int64_t resumed = 0;
  /// Of the whole, and of its proofs.
  double elapsed = 0, proving = 0;
  std::vector<std::string> warnings;
};

/// Candidates run in a forked process, so that one which crashes or hangs costs only its own time. Call this
/// before the process starts threads. Throws InputError for bad options, for a program that cannot be run,
/// for a `space` with no proved sample, and if it is interrupted before any schedule is proved.
TuneResult tune(const Module& program, const TuneOptions& options);

/// The script of the first guess alone. It is proved, and nothing is run or forked.
std::string guess_schedule(const Module& program, const TuneOptions& options = {});

}  // namespace tirproof
