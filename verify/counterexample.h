// A fault that the interpreter has reproduced, and the inputs that show it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/interp/interpreter.h"

namespace tirproof {

enum class Side : std::uint8_t { Before, After };

struct Counterexample {
  Side in = Side::After;
  /// For a differing value, its instances are the last store in AFTER and then in BEFORE.
  Fault fault;
  Sizes sizes;
  /// The inputs are noise of this seed, unless `counterexample_arguments` says more.
  std::uint64_t seed = 0;
  // For a differing value:
  double before_value = 0;
  double after_value = 0;
  /// What went wrong in the program's terms, such as the dependence that was broken; a line each.
  std::vector<std::string> explanation;
};

/// The inputs on which it was reproduced, for the parameters of `function`, which is BEFORE or AFTER.
Arguments counterexample_arguments(const Counterexample& counterexample, const Function& function);

}  // namespace tirproof
