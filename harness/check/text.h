// Verdicts for people.
#pragma once

#include <string>
#include <string_view>

#include "harness/check/proof.h"

namespace tirproof::detail::check {

/// Green, red or yellow for the outcome, if `colour`.
std::string coloured(std::string_view text, Outcome outcome, bool colour);

/// "4.2 ms", "1.3 s"
std::string duration_text(double seconds);

/// Every line of `text`, after `spaces` spaces.
std::string indented(std::string_view text, int spaces);

/// The lines under "refuted: ...": the places, the explanation and the sizes.
std::string counterexample_details(const Counterexample& counterexample);

/// The verdict's first line, and for a failure the lines under it; no assumptions or warnings.
std::string verdict_text(const FunctionProof& proof, bool colour);

}  // namespace tirproof::detail::check
