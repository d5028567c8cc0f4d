// The results that a GPU kernel is checked against.
#pragma once

#include "harness/bench/group.h"

namespace tirproof::detail::bench {

/// The arguments after a run of `program`: compiled for the CPU, or interpreted if it is bound to GPU
/// threads. Throws InputError if the interpreter finds a fault.
Arguments reference_results(const Function& program, Arguments arguments);

/// What the arguments should be after a run.
struct Reference {
  Arguments values;
  /// For each parameter, the flat indices of the only values that are known; none if all are.
  std::vector<std::vector<std::int64_t>> samples;
  /// Sums of 16-bit floats are taken in 32 bits for `values`. A kernel may be off by this much more than
  /// usual: twice what the program's own order of summation is.
  double more_tolerance = 0;

  /// Where a whole run on the CPU would take long, about a thousand elements of each result are worked out.
  static Reference of(const Function& program, Arguments inputs);
  /// Whole, from Eigen, for a large workload that names its operator.
  static Reference of(const BenchGroup& group, Arguments inputs);

  std::optional<std::string> first_error(const Function& program, const Arguments& results) const;
};

}  // namespace tirproof::detail::bench
