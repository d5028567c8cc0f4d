// Layers by systems: what the table of a paper and the plots of speed-ups are both made from.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/report/detail/runs.h"

namespace tirproof::detail::report {

/// One system on one layer.
struct Score {
  const Timing* timing = nullptr;
  /// The fastest of the baselines, from the same run if that measured it. Null if there is no speed-up.
  const Timing* baseline = nullptr;

  /// Only if there is a baseline.
  Estimate speedup() const { return *baseline->seconds / *timing->seconds; }
};

/// By the system's name.
using Scores = std::map<std::string, Score>;

struct Layer {
  /// Its name in the suite, or else its shape.
  std::string name;
  Problem problem;
  /// One for each machine of the grid.
  std::vector<Scores> scores;
};

struct System {
  std::string name;
  std::string heading;
  bool baseline = false;
};

/// One suite, or one workload outside any suite, on one target and one number of threads.
struct Grid {
  std::string name;
  bool is_suite = false;
  std::string target;
  int threads = 1;
  std::vector<const Machine*> machines;
  /// Those to show.
  std::vector<System> systems;
  /// Shown or not. Empty if nothing was timed that a speed-up could be taken over.
  std::vector<std::string> baselines;
  std::vector<Layer> layers;

  /// "onednn", or "the fastest of eigen and onednn".
  std::string baseline_text() const;
  /// "cpu, 2 threads".
  std::string setting() const;
  /// Whether the system's speed-up is worth a column, a bar or a line of the summary.
  bool is_contender(const System& system) const;
  /// Null if the system has no line there.
  const Score* score(const Layer& layer, std::size_t machine, const System& system) const;
  /// The fastest of the proved kernels that are shown, or null.
  const Score* best_proved(const Layer& layer, std::size_t machine) const;
};

/// Throws InputError if the options name a system or a number of threads that no run has.
std::vector<Grid> grids_of(const std::vector<Machine>& machines, const Options& options);

}  // namespace tirproof::detail::report
