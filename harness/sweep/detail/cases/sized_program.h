// A program at one shape, with its test vectors.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/sweep/detail/cases/references.h"
#include "ir/interp/interpreter.h"

namespace tirproof::detail::sweep {

/// What is swept: a workload, or a function of the user's.
struct SweptProgram {
  std::string name;
  Source source;
  /// As --function gave it.
  std::string function;
  /// Null if the unscheduled program, interpreted, is the reference.
  const Reference* reference = nullptr;
  std::vector<Dimension> dimensions;
  /// Whether the dimensions are constants of the source, or else the function's symbolic sizes.
  bool has_constants = false;

  bool fits(const Sizes& sizes) const;
  /// "3x5x7"
  std::string shape_text(const Sizes& sizes) const;
};

/// From a workload's name or folder, or a file. Throws InputError.
SweptProgram load_program(const std::string& name, const std::string& function = {});
SweptProgram program_from(std::string name, const Source& source, const std::string& function);
/// Those of corpora/sweep/lowering.py, which `load_program` knows by name.
std::vector<SweptProgram> lowering_programs();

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
  /// Throws InputError if the program itself faults, and Unsupported if it is too large to interpret.
  SizedProgram(const SweptProgram& program, Sizes sizes, std::uint64_t seed);

  const Function& function() const { return function_; }
  const Sizes& sizes() const { return sizes_; }
  /// "Eigen" or "the unscheduled program"
  const char* reference_name() const { return reference_ != nullptr ? "Eigen" : "the unscheduled program"; }

  // In both, what the program only writes starts as poison.

  /// Small integers, whose float sums are exact in any order.
  const TestVector& integers() const { return integers_; }
  /// Values that use all their bits.
  const TestVector& reals() const { return reals_; }
  TestVector test_vector(Arguments inputs) const;

  /// About how many stores a run of `function`, which was scheduled from this one, makes.
  double cost_of(const Function& function) const;

private:
  Arguments poisoned_noise(Noise noise, std::uint64_t seed) const;
  std::vector<Expected> interpreted(const Arguments& inputs) const;

  const Reference* reference_;
  Sizes sizes_;
  Function function_;
  TestVector integers_;
  TestVector reals_;
};

}  // namespace tirproof::detail::sweep
