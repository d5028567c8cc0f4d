// Random cases, and smaller ones.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "harness/sweep/detail/cases/sized_program.h"
#include "harness/sweep/detail/schedules/schedule_builder.h"

namespace tirproof::detail::sweep {

struct PlannedMutation {
  void (*apply)(ScheduleBuilder& builder) = nullptr;
  /// Of its choices.
  std::uint64_t seed = 0;
};

/// All that is random about a case. Drawing one runs no primitive, so it cannot fail.
struct Plan {
  std::size_t program = 0;
  /// It has no actions yet.
  TestCase test_case;
  bool gpu = false;
  /// Whether it keeps a mutation that breaks the program. Otherwise almost every long schedule would be
  /// wrong.
  bool keeps_illegal = false;
  std::vector<PlannedMutation> mutations;
};

struct PlanOptions {
  int gpu_percent = 25;
  int illegal_percent = 50;
  /// Whether shapes reach past the tiles that real schedulers use.
  bool wide = false;
  /// If not 0, neighbouring cases share so many shapes of each program. TVM takes longer to parse than to
  /// schedule.
  std::uint64_t shapes_in_turn = 0;
  /// Whether `lowering_mutations` are drawn too.
  bool for_lowering = false;
};

/// It depends on nothing but its arguments.
Plan draw_plan(std::span<const SweptProgram> programs, const PlanOptions& options, std::uint64_t seed,
               std::int64_t index);

/// Another shape for a case whose own makes no program. It too depends on nothing but its arguments.
Sizes draw_shape(const SweptProgram& program, bool wide, std::uint64_t seed, std::int64_t index, int attempt);
/// The most that the dimensions' volumes multiply to. Faults show at small shapes, and time goes with this.
constexpr double most_volume(bool wide) { return wide ? 20'000 : 900; }
/// Each is here as many times as it is likely.
std::vector<void (*)(ScheduleBuilder&)> weighted_mutations(bool gpu, bool for_lowering);

/// Applies the mutations. If a primitive fails other than by refusing, that is the last action.
ScheduleBuilder generate_schedule(const Plan& plan, const SizedProgram& sized, bool for_tvm,
                                  const ActionWatcher& watcher = {});

// What a shrinker tries, the smallest first.
std::vector<Sizes> smaller_shapes(const Sizes& sizes, const SweptProgram& program);
std::vector<std::vector<Action>> fewer_actions(const std::vector<Action>& actions);

/// A case that still fails, and from which no action can be dropped and no size lowered.
TestCase shrink(const TestCase& test_case, const SweptProgram& program,
                const std::function<bool(const TestCase&)>& fails);

}  // namespace tirproof::detail::sweep
