// The runs of `bench`, and the machines that they ran on.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "harness/report/detail/estimate.h"

namespace tirproof::detail::report {

struct ResultFile;
struct Run;

using Facts = std::vector<std::pair<std::string, std::string>>;
/// Empty if there is none.
std::string fact(const Facts& facts, std::string_view key);

/// What the systems of one row all compute.
struct Problem {
  std::string workload;
  std::string shape;
  std::string target;
  /// Both are empty outside a suite.
  std::string suite;
  std::string layer;

  auto operator<=>(const Problem&) const = default;
  const std::string& group() const { return suite.empty() ? workload : suite; }
};

struct Timing {
  Problem problem;
  /// Of the program; release 0.1.0 wrote none.
  std::string digest;
  std::string variant;
  bool baseline = false;
  int threads = 1;
  /// The median; absent if it was not measured.
  std::optional<Estimate> seconds;
  /// As a share of the median.
  double spread = 0;
  std::string verdict;
  std::string equivalence;
  std::optional<double> proof_seconds;
  double flops = 0;
  double bytes = 0;
  /// Whether `flops` counts operations on integers.
  bool integer = false;
  /// The ceiling on its arithmetic.
  std::string ceiling;
  std::string note;
  Facts details;
  const Run* run = nullptr;

  using Kernel = std::tuple<Problem, std::string, int>;

  Kernel kernel() const { return {problem, variant, threads}; }
  /// It is refuted or wrong, or has no time because it is not proved.
  bool failed() const {
    return verdict == "refuted" || verdict == "wrong" || (verdict == "unknown" && !seconds);
  }
  /// It has a time, or a reason of its own for having none.
  bool settled() const { return seconds || failed(); }

  /// The ceiling of that name in its run, on as many threads.
  std::optional<double> limit(std::string_view name) const;
  /// Whether it does too little for each byte to reach the ceiling on its arithmetic.
  bool memory_bound() const;
  /// The baseline of that name for the same problem in its run: on as many threads, or else on one.
  const Timing* baseline_named(const std::string& name) const;
};

inline const char* rate_unit(bool integer) { return integer ? "GOP/s" : "GFLOP/s"; }

struct Ceiling {
  std::string name;
  std::string target;
  int threads = 1;
  double per_second = 0;
  bool integer = false;
};

struct Run {
  /// The user's name for its machine, if any.
  std::string label;
  /// Grows with the time at which it was made, among the runs of its machine.
  std::pair<std::string, int> order;
  /// From its machine's line.
  Facts facts;
  /// The numbers of threads that it was asked for.
  std::set<int> threads;
  std::vector<Ceiling> ceilings;
  std::vector<Timing> timings;
  /// The place in `timings` of each kernel's first line.
  std::map<Timing::Kernel, std::size_t> places;
  /// Says so if it ended before its last shape.
  std::string gap;
};

/// Each starts at a machine's line, or with its file. Throws InputError for a record that lacks a key.
std::vector<std::unique_ptr<Run>> runs_of(const std::vector<ResultFile>& files);

/// The runs whose times can stand in one column: the hardware, the clock and the cache policy are the same.
struct Machine {
  /// No two of a report are alike.
  std::string label;
  /// The oldest first.
  std::vector<std::unique_ptr<Run>> runs;
  /// Each kernel, from the latest run that settled it.
  std::vector<const Timing*> timings;
  /// How many kernels are left out of those, because their program has changed since.
  std::size_t outdated = 0;

  /// With the values of all its runs.
  Facts facts() const;
};

std::vector<Machine> machines_of(std::vector<std::unique_ptr<Run>> runs);
/// Why their times cannot stand in one column, as "clock" with "was wall and is none".
Facts differences(const Machine& a, const Machine& b);
/// As a table under these headings if the report is to have one, and otherwise as a note each.
void describe_machines(const std::vector<std::pair<std::string, const Machine*>>& machines, bool as_table,
                       Report& report);

}  // namespace tirproof::detail::report
