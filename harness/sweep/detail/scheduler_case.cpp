// The scheduler's own library makes the program after each step again, so a fault of TVM's primitives is
// blamed as surely as one of the user's.
#include "harness/sweep/detail/scheduler_case.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "harness/sweep/detail/cases/legality.h"
#include "schedule/trace.h"
#include "support/deadline.h"
#include "support/text.h"

namespace tirproof::detail::sweep {
namespace {

using Calls = std::vector<std::size_t>;

bool is_step(const SchedulerCall& call) {
  const std::string& name = call.primitive;
  return !name.starts_with("get_") && !name.starts_with("sample_") && name != "enter_postproc" &&
         name != "seed" && name != "work_on";
}

Calls first_calls(std::size_t count) {
  Calls calls(count);
  std::iota(calls.begin(), calls.end(), 0);
  return calls;
}

class StepBlamer {
public:
  StepBlamer(CaseRunner& runner, const SizedProgram& sized, std::size_t schedule, const CaseReport& wrong)
      : runner_(runner), sized_(sized), schedule_(schedule), wrong_(wrong), calls_(wrong.given->calls) {}

  // The search runs backwards, because an early state may be wrong only for a while: a GPU cache is, until it
  // is placed. Of the states since the last right one, the first with the result's fault is blamed.
  void blame() {
    const Deadline deadline(Deadline::Clock::now() + runner_.timeout());
    for (std::size_t count = calls_.size() + 1; count-- > 0;) {
      if (count > 0 && !is_step(calls_[count - 1])) continue;
      const State state = state_after(first_calls(count));
      // Either the trace does not lead to the result, or the fault is older than its first step.
      if (state.shows_fault ? count == 0 : !state_) return state_.reset();
      if (deadline.passed()) return state_.reset();
      if (state.is_right) return;
      follows_right_state_ = state.shows_fault;
      if (!state.shows_fault) continue;
      kept_ = first_calls(count);
      state_ = state.program;
    }
  }

  // Later calls go first, since they need the earlier ones. The blamed step must still break a right program.
  void shrink() {
    if (!state_ || !follows_right_state_) return;
    const Deadline deadline(Deadline::Clock::now() + 4 * runner_.timeout());
    for (std::size_t dropped = kept_.size() - 1; dropped-- > 0 && !deadline.passed();) {
      Calls fewer = kept_;
      fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(dropped));
      const State state = state_after(fewer);
      if (!state.shows_fault || !state_after({fewer.begin(), fewer.end() - 1}).is_right) continue;
      kept_ = fewer;
      state_ = state.program;
    }
    CaseReport shrunk = runner_.judge(sized_, *state_);
    if (shrunk.result.finding && shrunk.result.finding->property == kWrongSchedule)
      wrong_ = std::move(shrunk);
  }

  CaseReport report() && {
    Finding& finding = *wrong_.result.finding;
    if (!state_) return std::move(wrong_);
    const SchedulerCall& call = calls_[kept_.back()];
    const auto steps = std::ranges::count_if(std::span(calls_).first(kept_.back() + 1), is_step);
    wrong_.blamed = {steps, step_text(call), call.place};
    const std::string at = call.place.empty() ? "" : " at " + call.place;
    finding.signature += fmt::format(" after {}{}", call.primitive, at);
    finding.detail +=
        fmt::format("{} step {}{}: {}\n", follows_right_state_ ? "broken by" : "first seen after", steps,
                    at.empty() ? "" : " (" + call.place + ")", wrong_.blamed->text);
    if (!call.code.empty()) finding.detail += fmt::format("  {}\n", call.code);
    if (!follows_right_state_) finding.detail += "before that step the program had another fault\n";
    return std::move(wrong_);
  }

private:
  struct State {
    std::optional<ScheduledProgram> program;
    bool is_right = false;
    bool shows_fault = false;
  };

  State state_after(const Calls& calls) {
    State state{runner_.options().scheduler->replay(schedule_, calls)};
    if (!state.program) return state;
    try {
      std::optional<Fault> fault;
      if (wrong_.failing_input && state.program->layout_steps.empty()) {
        fault = wrong_.failing_input->test.failure_of(state.program->function);
        state.is_right = !fault;
      } else {
        const Verdict verdict = runner_.prove(sized_, state.program->function, state.program->layouts());
        if (verdict.counterexample) fault = verdict.counterexample->fault;
        state.is_right = verdict.outcome == Outcome::Proved;
      }
      // A GPU schedule passes through races of other buffers.
      state.shows_fault =
          fault && fault->kind == wrong_.fault->kind &&
          (fault->buffer == wrong_.fault->buffer || !has_thread_bindings(wrong_.given->function.body));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): half a GPU schedule may have no meaning
    }
    return state;
  }

  // With the program's own names for loops and blocks, where we can apply the trace.
  std::string step_text(const SchedulerCall& call) const {
    if (!state_->trace) return "sch." + call.primitive;
    const std::string start = fmt::format("sch.{}(", call.primitive);
    try {
      Schedule replay(sized_.function());
      apply_script(replay, state_->trace);
      if (!replay.steps().empty() && replay.steps().back().text.starts_with(start))
        return replay.steps().back().text;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the trace's own line will do
    }
    const std::string_view line = split_lines(state_->trace->text()).back();
    return std::string(line.substr(std::min(line.find("sch."), line.size())));
  }

  CaseRunner& runner_;
  const SizedProgram& sized_;
  std::size_t schedule_;
  CaseReport wrong_;
  std::vector<SchedulerCall> calls_;
  /// The calls up to the blamed one, and what they make; null while none is blamed.
  Calls kept_;
  std::optional<ScheduledProgram> state_;
  bool follows_right_state_ = false;
};

void list_steps(CaseReport& report) {
  for (const SchedulerCall& call : report.given->calls) {
    if (!is_step(call)) continue;
    report.steps.push_back({call.primitive});
    report.result.applied.push_back(call.primitive);
  }
}

}  // namespace

CaseReport run_scheduler(CaseRunner& runner, const SizedProgram& sized, std::uint64_t seed,
                         bool shrink_trace) {
  SchedulerAnswer answer;
  try {
    answer = runner.options().scheduler->schedule(sized.function(), seed, 2 * runner.timeout());
  } catch (const Unsupported& limit) {
    CaseReport unread{.result = {.verdict = "unknown", .note = limit.cause()}};
    if (runner.options().fail_on_unknown) unread.result.finding = {"unknown", limit.what(), "unread"};
    return unread;
  }
  // Of several results, the case is the first that is wrong, or else the first that is not proved.
  CaseReport worst{.result = {.note = kDeclined}};
  for (std::size_t index = 0; index < answer.schedules.size() && !worst.result.finding; ++index) {
    CaseReport report = runner.judge(sized, answer.schedules[index]);
    if (report.fault) {
      StepBlamer blamer(runner, sized, index, report);
      blamer.blame();
      if (shrink_trace) blamer.shrink();
      report = std::move(blamer).report();
    }
    list_steps(report);
    if (report.result.finding || worst.result.verdict != "unknown") worst = std::move(report);
  }
  if (answer.failure && !worst.fault) {
    const auto& [kind, signature, detail] = *answer.failure;
    worst = {.result = {.finding = Finding{"scheduler-" + kind, detail, signature}}};
  }
  return worst;
}

}  // namespace tirproof::detail::sweep
