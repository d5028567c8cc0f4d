// What a run must show to pass in CI.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/bench/session.h"
#include "support/junit.h"

namespace tirproof::detail::bench {

/// A ratio is a baseline's median time over our kernel's, on as many threads.
struct Gate {
  /// Of each kernel of ours.
  std::optional<double> min_ratio;
  /// Of the geometric mean, for each suite, variant and number of threads.
  std::optional<double> min_mean;
  /// The fastest of these counts, and each must have been timed. With none it is the fastest baseline but
  /// `naive`.
  std::vector<std::string> against;

  bool is_set() const { return min_ratio || min_mean; }
};

struct GateCheck {
  JunitCase test;
  std::optional<double> ratio;

  bool passed() const { return test.status == JunitCase::Status::Passed; }
};

/// One for each kernel of ours, each wrong baseline and each mean. Whatever was not measured fails, and so
/// does a run with no kernel of ours. Without a minimum, a kernel passes by being timed.
std::vector<GateCheck> check_gate(const Gate& gate, const std::vector<Result>& results);

Json record_of(const GateCheck& check);

}  // namespace tirproof::detail::bench
