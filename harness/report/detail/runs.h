// One run of `bench`. Ratios and ceilings are only ever taken within a run.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "harness/report/detail/records.h"

namespace tirproof::detail::report {

struct Timing {
  std::string workload;
  std::string shape;
  std::string variant;
  std::string target;
  bool baseline = false;
  int threads = 1;
  /// The median; absent if it was not measured.
  std::optional<double> seconds;
  /// As a share of the median.
  double spread = 0;
  std::string verdict;
  std::optional<double> proof_seconds;
  double flops = 0;
  double bytes = 0;
  std::string note;
  std::vector<std::pair<std::string, std::string>> details;

  bool same_problem(const Timing& other) const {
    return workload == other.workload && shape == other.shape && target == other.target;
  }
};

struct Ceiling {
  std::string name;
  std::string target;
  int threads = 1;
  double per_second = 0;
};

struct Run {
  std::string machine;
  std::vector<Ceiling> ceilings;
  std::vector<Timing> timings;

  /// "fma" or "memory", where `timing` ran.
  std::optional<double> ceiling(std::string_view name, const Timing& timing) const;
  /// Whether it does too little for each byte to reach the FMA ceiling.
  bool memory_bound(const Timing& timing) const;
  /// The baseline of that name for the same problem: on as many threads, or else on one.
  const Timing* baseline_for(const Timing& timing, const std::string& variant) const;
};

/// One for each file that has timings. Throws InputError for a record that lacks a key.
std::vector<Run> runs_of(const std::vector<ResultFile>& files);

std::vector<Figure> plots_of(const Run& run);

}  // namespace tirproof::detail::report
