// A schedule as a script for people to read and edit.
#pragma once

#include <string>

#include "schedule/schedule.h"

namespace tirproof {

/// The steps as calls on `sch`, for `apply_script`. Unlike a printed trace, it names blocks and loops as the
/// program does, and leaves out default arguments and the queries whose answers are not used.
std::string print_script(const Schedule& schedule);

}  // namespace tirproof
