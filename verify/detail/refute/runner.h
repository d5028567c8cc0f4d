// Runs one program on one test input, whole or in part, within a budget.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>

#include "verify/detail/refute/inputs.h"
#include "verify/elements.h"

namespace tirproof::detail::refute {

/// Counted in the interpreter's steps, so that a verdict does not depend on the machine's speed.
struct StepBudget {
  std::int64_t steps = 0;
  Deadline deadline;

  bool spent() const { return steps <= 0 || deadline.passed(); }
};

struct Execution {
  std::unique_ptr<interp::Run> run;
  interp::Outcome outcome;
  /// It reached its end, and the cells that were asked for hold what a whole run gives them.
  bool complete = false;
};

class Runner {
public:
  /// Throws Unsupported. All of these must outlive it.
  Runner(const Problem& problem, Side side, const TestInput& test, StepBudget& budget);

  const Function& function() const { return function_; }
  const Sizes& sizes() const { return sizes_; }
  const Layout& layout(std::size_t param) const { return layouts_[param]; }
  /// Compiled, but never executed.
  const interp::Run& plan() const { return *plan_; }

  /// Runs all of the program, or with a slice first adds to it the cells that its cells depend on. A slice
  /// with no cells gets only those that decide an index or a guard. It stops early when `options.max_steps`
  /// or the budget runs out, and throws BrokenAssumption.
  Execution execute(interp::RunOptions options, interp::Slice* slice = nullptr) const;
  /// A slice for these elements of a parameter, which are flat indices in BEFORE's shape.
  interp::Slice slice_of(std::size_t param, const std::vector<std::int64_t>& indices) const;

private:
  std::unique_ptr<interp::Run> compile(interp::RunOptions options) const;

  const Function& function_;
  Side side_;
  const TestInput& test_;
  StepBudget& budget_;
  Sizes sizes_;
  std::vector<Layout> layouts_;
  std::unique_ptr<interp::Run> plan_;
};

}  // namespace tirproof::detail::refute
