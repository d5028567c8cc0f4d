// Confidence intervals, by the percentile bootstrap.
//
// A kernel's samples are drawn again with replacement, many times, and each draw gives a median. A ratio or a
// mean of several kernels is computed once from the medians that were measured, and once more for each draw.
// The middle 95% of those results are its interval.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "harness/report/report.h"

namespace tirproof::detail::report {

struct Estimate {
  double value = 0;
  /// The value in each draw. Empty if any of what it was made from has too few samples.
  std::vector<double> draws = {};

  std::optional<Interval> interval() const;
};

/// The same samples and name give the same draws on any machine.
Estimate estimate_median(double median, std::vector<double> samples, std::string_view name);

Estimate operator/(const Estimate& a, const Estimate& b);
Estimate operator/(double a, Estimate b);
Estimate operator*(double a, Estimate b);
/// Of at least one.
Estimate geometric_mean(const std::vector<Estimate>& estimates);

Cell estimate_cell(const Estimate& estimate);

}  // namespace tirproof::detail::report
