// Is one function sound, and does it tell the truth about itself?
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "verify/prove.h"

namespace tirproof {

/// A promise that a block makes and breaks. TVM's scheduling and lowering take these on trust.
struct Untruth {
  enum class Kind : std::uint8_t {
    Label,   // a spatial axis carries a dependence, or a reduce axis is no reduction
    Region,  // an access is outside T.reads or T.writes
  };

  Kind kind = Kind::Label;
  /// One sentence.
  std::string summary;
  /// One or two that show it.
  std::vector<Instance> instances;
  Sizes sizes;
};

std::string to_string(Untruth::Kind kind);

struct CheckResult {
  /// Proved if there is no fault and no untruth. Refuted if there is either; a fault is its counterexample.
  Verdict verdict;
  std::vector<Untruth> untruths;
};

/// Proves the function free of bounds faults, races, unwritten reads and untruths, for all inputs and sizes.
/// Of the options it uses the assumptions, the timeout and the SMT directory.
CheckResult check_function(const Function& function, const ProveOptions& options = {});

}  // namespace tirproof
