// What each workload computes, written again with Eigen in double precision. It shares no code with the IR.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "harness/sweep/detail/cases/dimension.h"
#include "ir/core/tensor.h"

namespace tirproof::detail::sweep {

/// A parameter's elements after a run, and how far rounding alone can move each, in any order of summation.
struct Expected {
  std::vector<double> values;
  std::vector<double> bounds;
};

/// An infinity matches itself, and a NaN any NaN.
bool is_within(auto got, auto wanted, double bound) {
  return got == wanted || std::abs(got - wanted) <= bound || (std::isnan(got) && std::isnan(wanted));
}

struct Reference {
  std::string workload;
  /// In the order of the workload's own.
  std::vector<Dimension> dimensions;
  /// Of the last parameter, which is the only one that a workload writes.
  Expected (*compute)(const Arguments& inputs, const Sizes& sizes);
  /// Whether nothing is rounded when the inputs are small integers.
  bool exact_on_integers = true;
  /// Whether the sizes make a program.
  bool (*fits)(const Sizes& sizes) = [](const Sizes&) { return true; };
};

const std::vector<Reference>& references();
/// Null if the workload has none.
const Reference* find_reference(std::string_view workload);

/// gamma(n) = n u / (1 - n u), where u is the unit roundoff of `type`. A result that passed through n
/// roundings is within gamma(n) times the sum of its terms' magnitudes.
double rounding_bound(std::int64_t roundings, Type type = Type::Float32);

}  // namespace tirproof::detail::sweep
