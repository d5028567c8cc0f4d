// A program at one shape, with its test vectors.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/sweep/detail/cases/swept_program.h"
#include "ir/interp/interpreter.h"

namespace tirproof::detail::sweep {

/// Inputs, and the results that they must give.
struct TestVector {
  Arguments inputs;
  /// One for each parameter; what is only read must stay as it is.
  std::vector<Expected> expected;

  /// The first element that is out of its bound.
  std::optional<Fault> mismatch(const Function& function, const Arguments& results) const;
  /// Interprets the function, and gives its fault or else its mismatch.
  std::optional<Fault> failure_of(const Function& function) const;
};

class SizedProgram {
public:
  /// Throws InputError if the sizes make no program or one that faults, and Unsupported if it is too large to
  /// interpret.
  SizedProgram(const SweptProgram& program, Sizes sizes, std::uint64_t seed);

  const Function& function() const { return function_; }
  const SweptProgram& program() const { return *program_; }
  const Sizes& sizes() const { return sizes_; }
  /// "Eigen" or "the unscheduled program"
  const char* reference_name() const { return reference_ != nullptr ? "Eigen" : "the unscheduled program"; }

  // In both, what the program only writes starts as poison.

  /// Small integers, whose float sums are exact in any order.
  const TestVector& integers() const { return integers_; }
  /// Values that use all their bits.
  const TestVector& reals() const { return reals_; }
  TestVector test_vector(Arguments inputs) const;

  /// How the unscheduled program differs from its workload's own reference, which the first call runs.
  const std::optional<std::string>& difference_from_reference() const;
  /// Throws InputError for one that we cannot read.
  Function numpy_reference() const;

  /// About how many stores a run of `function`, which was scheduled from this one, makes.
  double cost_of(const Function& function) const;

private:
  std::optional<std::string> run_reference() const;
  Arguments poisoned_noise(Noise noise, std::uint64_t seed) const;
  std::vector<Expected> interpreted(const Arguments& inputs) const;

  std::shared_ptr<const SweptProgram> program_;
  const Reference* reference_;
  Sizes sizes_;
  Function function_;
  TestVector integers_;
  TestVector reals_;
  mutable std::optional<std::optional<std::string>> difference_;
};

}  // namespace tirproof::detail::sweep
