// Says what went wrong in the program's own terms. Each sentence states only what a run showed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "verify/detail/refute/provenance.h"

namespace tirproof::detail::refute {

/// Gives a differing value its instances and its explanation, as far as the budget goes.
void explain_difference(const Problem& problem, StepBudget& budget, Counterexample& counterexample);

/// The dependence that the unordered loop carries.
std::vector<std::string> explain_race(const interp::Outcome& outcome);
/// A dependence of BEFORE that AFTER runs backwards; no lines if none is found.
std::vector<std::string> explain_reversal(const Provenance& before, const Provenance& after);

/// The shortest text that reads back as the value.
std::string value_text(Type type, interp::Value value);
/// " (after.py:19)", or "" with no file.
std::string place_text(const SourcePos& pos);
/// " at i = 0, j = 2", or "" with no coordinates.
std::string coordinates_text(const std::vector<std::pair<std::string, std::int64_t>>& coordinates);

}  // namespace tirproof::detail::refute
