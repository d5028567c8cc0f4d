// The situations in which TVM accepts a step and makes a wrong program, where our replay makes a right one.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "schedule/schedule.h"

namespace tirproof::detail {

/// An instruction, and the step that it made.
struct AppliedStep {
  const Instruction* instruction;
  const Step* step;
};

/// The situation that `trace[index]` is in, such as "block `C` runs only where `i < 10`".
std::optional<std::string> known_schedule_fault(std::span<const AppliedStep> trace, std::size_t index);

}  // namespace tirproof::detail
