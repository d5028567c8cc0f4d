// What `check` and `deps` say of a module's functions, for people and as JSON.
#pragma once

#include <string>

#include "harness/check/proof.h"

namespace tirproof::detail::check {

struct Analysis {
  /// Refuted if any function is, or else unknown if any is.
  Outcome outcome = Outcome::Proved;
  /// Whole lines, both.
  std::string text;
  std::string json;
};

// These cover the TensorIR functions that `options` asks for, with their external calls described. They throw
// InputError if there is none.

/// One JSON object for all.
Analysis check_module(const Module& module, const ProofOptions& options, bool colour = false);
/// One JSON object for each. The outcome is unknown if a function is not modelled or its time runs out.
Analysis dependences_of_module(const Module& module, const ProofOptions& options);

}  // namespace tirproof::detail::check
