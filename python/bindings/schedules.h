// A schedule as Python holds it.
#pragma once

#include <memory>

#include "harness/check/steps.h"

namespace tirproof::detail::bindings {

/// Each call checks its steps until its own stop, so the check stands beside the schedule.
struct HeldSchedule : Schedule {
  /// Null if it is unchecked.
  std::shared_ptr<check::StepChecker> checker;
};

}  // namespace tirproof::detail::bindings
