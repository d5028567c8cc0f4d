// All the schedules of a file, such as a notebook or a solution to a course's exercises.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/formats/given_values.h"
#include "schedule/intrinsic.h"
#include "schedule/schedule.h"
#include "support/error.h"

namespace tirproof::detail {

struct FileSchedule {
  /// The name of its program, as the file has it.
  std::string program;
  /// Where it is made.
  SourcePos pos;
  /// With all its steps. Present unless there is an obstacle.
  std::optional<Schedule> schedule;
  /// Why its program or one of its steps cannot be followed.
  std::optional<InputError> obstacle;
  std::vector<std::string> warnings;
};

struct ScriptOptions {
  /// Gives the program for `Schedule(name)`; the name may be empty. Without it, the programs are the file's
  /// own: each as it is defined where the schedule is made.
  std::function<Module(std::string_view name)> program;
  /// The function that each schedule works on, if its program has it.
  std::string function;
  Intrinsics intrinsics;
  GivenValues* given = nullptr;
};

/// Those that the file makes a call on, or gives to code that is not followed, in order. If the source names
/// a part, the result is that one schedule or program. Throws InputError, also for an obstacle if the program
/// is given and there is only one schedule.
std::vector<FileSchedule> read_schedules(const Source& source, const ScriptOptions& options);

}  // namespace tirproof::detail
