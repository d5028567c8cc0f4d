// The sweep's test oracles, for a property of your own. generators.h has the cases to give them.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <string>

#include "ir/core/tensor.h"
#include "schedule/schedule.h"

// The installed package defines it, so that a program elsewhere finds the workloads by name.
#ifndef TIRPROOF_CORPORA
#define TIRPROOF_CORPORA ""
#endif

namespace tirproof {

namespace detail::sweep {
class CaseRunner;
class SizedProgram;
}  // namespace detail::sweep

/// A workload at one shape, with test inputs and the results that they must give. Copies are cheap.
class TestProgram {
public:
  /// `workload` is a name, a folder or a file. Throws InputError if the sizes make no program.
  TestProgram(const std::string& workload, const Sizes& sizes,
              const std::filesystem::path& corpora = TIRPROOF_CORPORA);
  explicit TestProgram(detail::sweep::SizedProgram sized);

  const std::string& workload() const;
  const Sizes& sizes() const;
  const Function& function() const;
  /// Random values for each parameter. What the program only writes holds a large number.
  const Arguments& inputs() const;

  const detail::sweep::SizedProgram& sized() const { return *sized_; }

private:
  std::shared_ptr<const detail::sweep::SizedProgram> sized_;
};

struct Judgement {
  /// "proved", "refuted" or "unknown"; empty if the case ended before it had one.
  std::string verdict;
  /// Empty, or one that docs/sweep.md lists, such as "wrong-schedule".
  std::string finding;
  /// What went wrong, or else the verdict's equivalence or reason.
  std::string detail;

  explicit operator bool() const { return finding.empty(); }
};

struct JudgeOptions {
  /// What runs the result, as for `sweep --target`.
  std::string target = "cpu";
  /// Otherwise a result that is not proved passes if it runs right.
  bool fail_on_unknown = false;
  /// For one proof.
  std::chrono::milliseconds timeout = std::chrono::seconds(15);
};

/// Proves a scheduled program, interprets it, compiles it and runs it in this process, and holds each result
/// against the workload's reference. It keeps a solver, so reuse it, on one thread.
class Judge {
public:
  explicit Judge(const JudgeOptions& options = {});
  ~Judge();

  Judgement operator()(const TestProgram& program, const Function& result);
  /// This one also follows the parameters' layouts, and names the step to blame.
  Judgement operator()(const TestProgram& program, const Schedule& schedule);

private:
  std::unique_ptr<detail::sweep::CaseRunner> runner_;
};

}  // namespace tirproof
