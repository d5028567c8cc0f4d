// Schedule files in Python: the shared evaluator, with the schedule and what it returns as its Objects.
#pragma once

#include <cstddef>

#include "schedule/schedule.h"

namespace tirproof::detail::sched {

constexpr std::size_t kMaxInstructions = 10'000;

/// What cannot be followed is stepped over, and is an error only if a step could depend on it.
void run_script(Schedule& schedule, const Source& source);

}  // namespace tirproof::detail::sched
