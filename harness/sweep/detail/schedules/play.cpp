// From a plan to a schedule.
#include <algorithm>

#include "harness/sweep/detail/schedules/generators.h"

namespace tirproof::detail::sweep {
namespace {

/// A move that does nothing is tried again with other dice.
constexpr int kTriesOfAMove = 3;
/// Kept for `bind_the_rest`.
constexpr std::size_t kStepsToBindTheRest = 5;

class Player {
public:
  Player(const Plan& plan, const Specimen& specimen, Audience audience)
      : plan_(plan),
        specimen_(specimen),
        draft_(specimen.function(), plan.gpu, audience),
        most_cost_(std::max(6000.0, 4 * specimen.cost_of(specimen.function()))) {}

  Draft run(const ActionWatcher& watcher) {
    draft_.watcher = watcher;
    try {
      if (plan_.gpu) draft_.limit_steps(kMostSteps - kStepsToBindTheRest);
      for (const PlannedMove& move : plan_.moves) {
        // One move after the one that broke it may yet hide the fault, or mend it.
        // TVM will have refused most such moves, so its schedule goes on.
        const bool is_last = broken_ && draft_.may_waive_checks;
        play(move);
        if (is_last) break;
      }
      draft_.limit_steps(kMostSteps);
      if (plan_.gpu) attempt(bind_the_rest);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it recurs when the actions are judged
    }
    return std::move(draft_);
  }

private:
  void attempt(void (*move)(Draft&)) {
    try {
      move(draft_);
    } catch (const DeadEnd&) {  // NOLINT(bugprone-empty-catch)
    }
  }

  void play(const PlannedMove& move) {
    draft_.dice = Dice(move.seed);
    Draft earlier = draft_;
    for (int tries = 0; tries < kTriesOfAMove && draft_.actions().size() == earlier.actions().size(); ++tries)
      attempt(move.play);
    if (is_worth_keeping(earlier)) return;
    earlier.refused() = std::move(draft_.refused());
    draft_ = std::move(earlier);
  }

  // A move of surely legal steps is kept unseen, or the interpreter would hide the primitives' bugs.
  bool is_worth_keeping(const Draft& earlier) {
    if (draft_.schedule().steps().size() == earlier.schedule().steps().size()) return true;
    if (specimen_.cost_of(draft_.function()) > most_cost_) return false;
    if (draft_.doubtful_steps() == earlier.doubtful_steps()) return true;
    try {
      if (!specimen_.integers().failure_of(draft_.function())) return true;
    } catch (const Unsupported&) {
      // It has no meaning, as when two loops bind one thread axis with different extents.
      return false;
    }
    broken_ = plan_.reckless;
    return plan_.reckless;
  }

  const Plan& plan_;
  const Specimen& specimen_;
  Draft draft_;
  double most_cost_;
  bool broken_ = false;
};

}  // namespace

Draft play(const Plan& plan, const Specimen& specimen, Audience audience, const ActionWatcher& watcher) {
  return Player(plan, specimen, audience).run(watcher);
}

}  // namespace tirproof::detail::sweep
