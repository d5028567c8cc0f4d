// One run of `bench`, on any target: what was asked for, and the lines of results so far.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "harness/check/proof.h"
#include "harness/measure/timing.h"
#include "harness/measure/work.h"
#include "support/json.h"

namespace tirproof::detail::bench {

struct BenchGroup;

struct Options {
  /// Names in the corpora, workload folders or program files; none for all of the corpora.
  std::vector<std::string> workloads;
  /// Names in the corpora, or files.
  std::vector<std::string> suites;
  /// What to time in place of the ladders: schedules, programs that are already scheduled, and Python
  /// schedulers.
  std::vector<std::string> schedules;
  std::vector<std::string> afters;
  std::vector<std::string> schedulers;
  /// Besides those that a workload declares: "naive", "tvm", or "[NAME=]FILE:FUNCTION".
  std::vector<std::string> baselines;
  /// In place of the ladders' shapes.
  std::vector<std::string> shapes;
  /// Of a program's symbolic sizes.
  Sizes sizes;
  /// For external calls.
  std::vector<std::string> libraries;
  /// Searched for in "workload/shape/variant", and for a layer in its name and in "suite/layer/variant" too.
  std::string filter;
  bool quick = false;
  /// Whether a kernel whose verdict is unknown is timed, if its results are right.
  bool time_unknown = false;
  std::vector<int> threads{1};
  /// Whether a kernel with no parallel loop is also set against the baselines on several threads.
  bool on_all_threads = false;
  bool ceilings = true;
  /// The GPU to compile for when there is no device.
  std::string arch = "sm_90";
  /// A folder to write a `Bundle` to, in place of timing anything here.
  std::string bundle;
  ProofOptions proof;
  TimingOptions timing;
};

using Details = std::map<std::string, std::variant<double, std::string>>;

/// One line of results.
struct Entry {
  /// Both are empty outside a suite.
  std::string suite;
  std::string layer;
  std::string workload;
  std::string shape;
  /// Of the program, so that a report can tell when it has changed between runs.
  std::string digest;
  std::string variant;
  bool baseline = false;
  std::string target = "cpu";
  int threads = 1;
  /// "proved", "refuted", "unknown" or "wrong"; empty for a baseline that is right.
  std::string verdict;
  std::optional<Equivalence> equivalence;
  std::optional<double> proof_seconds;
  double flops = 0;
  double bytes = 0;
  Arithmetic arithmetic = Arithmetic::Float;
  /// Why it is not timed, or what a reader should know.
  std::string note;
  /// Each becomes a column of the report.
  Details details;
  /// The flags that ask for this variant, if it is one of a range. The fastest of those is noted as the best.
  std::string choice;
  /// Empty if it is not to be timed.
  Timer timer;

  /// "suite/layer", or else "workload/shape".
  std::string problem() const { return suite.empty() ? workload + "/" + shape : suite + "/" + layer; }
};

/// An entry as it was written, without its timer.
struct Result {
  Entry entry;
  /// The median, if it was timed.
  std::optional<double> seconds;
};

struct Ceiling {
  /// "memory" in bytes a second, or a `ceiling_name` in operations.
  std::string name;
  std::string target = "cpu";
  int threads = 1;
  double per_second = 0;
  double spread = 0;
  Arithmetic arithmetic = Arithmetic::Float;
};

const char* ceiling_name(Arithmetic arithmetic);

class Session {
public:
  struct Listener {
    /// Each line of results, without its end.
    std::function<void(const std::string&)> on_line;
    /// What is about to be done, and how many of how many shapes are finished.
    std::function<void(std::string_view what, std::size_t done, std::size_t total)> on_progress;
    std::function<void(const std::string&)> on_warning;
    /// Each file that a workload or a suite leads to, before anything is timed.
    std::function<void(const std::filesystem::path&)> on_input;
  };

  /// Throws InputError for a filter that is no regular expression.
  Session(Options options, Listener listener);

  const Options& options() const { return options_; }
  bool wants(std::string_view workload, std::string_view shape, std::string_view variant) const;
  bool wants(const BenchGroup& group, std::string_view variant) const;
  void announce(std::string_view what, std::size_t done, std::size_t total) const;
  void warn(const std::string& warning) const;
  void note_input(const std::filesystem::path& file) const;

  /// The machine's line: the host and the way of timing, `more`, and how many shapes are to follow.
  void add_machine(Details more, const std::vector<BenchGroup>& groups);
  void add(const Ceiling& ceiling);
  /// Times those that have a timer against each other, and adds a line for each.
  void add_timed(const std::vector<Entry>& entries);

  /// Refuted if any kernel was refuted or wrong, or else unknown if any was.
  Outcome outcome() const { return outcome_; }
  const std::vector<Result>& results() const { return results_; }

private:
  struct Filter;

  Options options_;
  Listener listener_;
  std::shared_ptr<const Filter> filter_;
  Outcome outcome_ = Outcome::Proved;
  std::vector<Result> results_;
};

/// The processor, the system, our version and the date.
Details describe_host();
/// The cache policy, the clock and the statistic.
Details describe_timing(const TimingOptions& timing);

/// Lines of results. Without a measurement, "seconds" is null.
Json machine_record(const Details& details);
Json record_of(const Entry& entry, const Measurement* measured = nullptr);

}  // namespace tirproof::detail::bench
