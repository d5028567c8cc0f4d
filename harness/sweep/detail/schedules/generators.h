// Random cases, and smaller ones. This is the sweep's one door to RapidCheck.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "harness/sweep/detail/cases/specimen.h"
#include "harness/sweep/detail/schedules/draft.h"

namespace tirproof::detail::sweep {

struct PlannedMove {
  void (*play)(Draft& draft) = nullptr;
  /// For its dice.
  std::uint64_t seed = 0;
};

/// All that is random about a case. Drawing one runs no primitive, so it cannot fail.
struct Plan {
  std::size_t program = 0;
  /// It has no actions yet.
  Trial trial;
  bool gpu = false;
  /// Whether it keeps a move that breaks the program. Otherwise almost every long schedule would be wrong.
  bool reckless = false;
  std::vector<PlannedMove> moves;
};

struct PlanOptions {
  int gpu_percent = 25;
  int reckless_percent = 50;
  /// Sizes that are not random.
  Sizes fixed;
  /// If not 0, neighbouring cases share so many shapes of each program. TVM takes longer to parse than to
  /// schedule.
  std::uint64_t shapes_in_turn = 0;
  /// Whether `lowering_moves` are drawn too.
  bool for_lowering = false;
};

/// It depends on nothing but its arguments.
Plan draw_plan(std::span<const Program> programs, const PlanOptions& options, std::uint64_t seed,
               std::int64_t index);

/// Plays the moves. If a primitive fails other than by refusing, that is the draft's last action.
Draft play(const Plan& plan, const Specimen& specimen, Audience audience, const ActionWatcher& watcher = {});

/// A trial that still fails, and from which no action can be dropped and no size lowered.
Trial shrink(const Trial& trial, const Program& program, const std::function<bool(const Trial&)>& fails);

}  // namespace tirproof::detail::sweep
