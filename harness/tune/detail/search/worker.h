// The process in which candidates are made, proved and run. After a crash or a hang another takes its place.
#pragma once

#include "harness/measure/timing.h"
#include "harness/tune/detail/search/candidates.h"
#include "support/json.h"
#include "support/process.h"

namespace tirproof::detail::tune {

/// What a call throws in place of its answer.
struct NoAnswer {
  Trial::Outcome outcome = Trial::Outcome::Failed;
  std::string note;
  /// It is an InputError's.
  bool bad_input = false;
};

class Worker {
public:
  using Time = Deadline::Clock::time_point;

  Worker(const Module& program, const TuneOptions& options) : program_(program), options_(options) {}

  // As in Candidates and Kernels. Each gives up at `end`, or once the search is interrupted.

  Candidate guess();
  Candidate build(const Overrides& overrides, Time end);
  CheckedScript prove(const std::string& script, std::chrono::milliseconds timeout, Time end);
  /// Makes the data and the expected results, unless this process has them.
  void prepare(Time end);
  std::vector<bench::Measurement> time(const std::vector<std::string>& scripts,
                                       const bench::TimingOptions& timing, double hopeless, Time end);

  double proving_seconds() const { return proving_seconds_; }

private:
  Json call(const Json& request, Time end);

  const Module& program_;
  const TuneOptions& options_;
  std::unique_ptr<ChildProcess> process_;
  double proving_seconds_ = 0;
};

}  // namespace tirproof::detail::tune
