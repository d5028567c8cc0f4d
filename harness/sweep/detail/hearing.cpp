#include "harness/sweep/detail/hearing.h"

#include <fmt/format.h>

#include "backends/runtime/cuda_device.h"
#include "ir/formats/tvmscript.h"

namespace tirproof::detail::sweep {
namespace {

std::string note_on(const Verdict& verdict) {
  switch (verdict.outcome) {
  case Outcome::Proved: return to_string(verdict.equivalence);
  case Outcome::Refuted: return to_string(verdict.counterexample->fault.kind);
  case Outcome::Unknown: break;
  }
  return verdict.reason;
}

std::string first_words(std::string_view text) {
  constexpr std::size_t kMost = 24;
  return std::string(text.substr(0, std::min(kMost, text.find_first_of("0123456789`"))));
}

Function read_result(const TvmResult& result) {
  return read_tvmscript(source_from_text(result.after, "after.py")).function();
}

Hearing guarded(const auto& action) {
  Hearing hearing;
  try {
    action(hearing);
  } catch (const DeviceError&) {
    throw;
  } catch (const std::exception& error) {
    hearing.result.finding = Finding{"exception", error.what(), first_words(error.what())};
  }
  return hearing;
}

}  // namespace

std::string require_tvm(const Rules& rules) {
  if (rules.scheduler != "tvm" && rules.target != kTvmTarget) return {};
  TvmProcess tvm;
  if (rules.target == kTvmTarget) tvm.optional_steps();
  return tvm.version();
}

Hearing Court::hear(const Specimen& specimen, const Trial& trial) {
  return guarded([&](Hearing& hearing) {
    std::vector<Instruction> instructions;
    apply(specimen, trial, hearing, instructions);
    if (hearing.schedule || !hearing.from_tvm->crashed) judge_all(specimen, trial, hearing, instructions);
  });
}

Hearing Court::schedule(const Specimen& specimen, const Trial& trial) {
  return guarded([&](Hearing& hearing) {
    std::vector<Instruction> instructions;
    apply(specimen, trial, hearing, instructions);
  });
}

std::optional<Finding> Court::find_wrong_tvm(const Specimen& specimen, const Trial& trial) {
  return guarded([&](Hearing& hearing) {
           hearing = schedule(specimen, trial);
           if (!hearing.from_tvm || hearing.from_tvm->crashed) return;
           const std::optional<Fault> fault = specimen.integers().failure_of(read_result(*hearing.from_tvm));
           if (!fault) return;
           hearing.witness = Witness{specimen.integers(), *fault};
           hearing.result.finding = blame_tvm(specimen, hearing);
         })
      .result.finding;
}

TvmProcess& Court::tvm() {
  if (!tvm_) tvm_ = std::make_unique<TvmProcess>();
  return *tvm_;
}

void Court::apply(const Specimen& specimen, const Trial& trial, Hearing& hearing,
                  std::vector<Instruction>& instructions) {
  if (rules_.scheduler == "tvm") {
    const TvmResult& result = hearing.from_tvm.emplace(tvm().apply(specimen.function(), trial.actions));
    if (result.crashed) hearing.result.note = "TVM crashed";
    for (std::size_t i = 0; i < result.fates.size(); ++i) {
      const Action& action = trial.actions[i];
      (result.fates[i] == Fate::Refused ? hearing.result.refused : hearing.result.applied)
          .push_back(action.primitive);
      if (result.fates[i] != Fate::Refused) hearing.actions.push_back(action);
      if (result.fates[i] == Fate::Changed) hearing.steps.push_back(action.primitive);
    }
    return;
  }
  Schedule& schedule = hearing.schedule.emplace(start_schedule(specimen.function()));
  Value previous;
  for (const Action& action : trial.actions) {
    hearing.actions.push_back(action);
    const std::size_t recorded = schedule.trace().size();
    try {
      previous = perform(schedule, action, previous);
    } catch (const InputError&) {
      hearing.actions.pop_back();
      continue;
    }
    const bool changed = schedule.steps().size() > instructions.size();
    if (changed) {
      instructions.push_back(schedule.trace().back());
      hearing.steps.push_back(action.primitive);
    }
    // A primitive that could have changed the program and did not has not really been applied.
    for (std::size_t i = recorded; i < schedule.trace().size(); ++i) {
      const std::string& name = schedule.trace()[i].primitive;
      if (changed || name.starts_with("get_") || name.starts_with("sample_") || name == "enter_postproc" ||
          name == "set_axis_separator")
        hearing.result.applied.push_back(name);
    }
  }
}

// Bisects for a step before which the program is right, and after which it is not.
Finding Court::blame_tvm(const Specimen& specimen, const Hearing& hearing) {
  const std::vector<Action>& actions = hearing.actions;
  Fault fault = hearing.witness->fault;
  std::ptrdiff_t wrong = std::ssize(actions);
  for (std::ptrdiff_t right = 0; wrong - right > 1;) {
    const std::ptrdiff_t middle = (right + wrong) / 2;
    const TvmResult partial = tvm().apply(specimen.function(), {actions.begin(), actions.begin() + middle});
    const std::optional<Fault> found = hearing.witness->probe.failure_of(read_result(partial));
    (found ? wrong : right) = middle;
    fault = found.value_or(fault);
  }
  const std::string primitive = wrong > 0 ? actions[wrong - 1].primitive : "printing";
  return {kWrongTvm, fmt::format("TVM accepts {}, but after it {}", primitive, fault.summary),
          fmt::format("{} {}", primitive, to_string(fault.kind))};
}

void Court::judge_build(const Specimen& specimen, const Function& after, Hearing& hearing) {
  const TvmProgram program =
      hearing.schedule ? TvmProgram{after} : TvmProgram{specimen.function(), hearing.actions};
  const Verdict& verdict = *hearing.verdict;
  if (verdict.outcome == Outcome::Unknown && verdict.doubt == UnknownReason::Lowering)
    hearing.result.doubted = try_in_tvm(tvm(), specimen, program, timeout_);
  if (verdict.outcome != Outcome::Proved) return;
  BuildJudgement judgement = judge_tvm_build(tvm(), specimen, program, after, verdict.equivalence, timeout_);
  hearing.result.unbuilt = judgement.unbuilt;
  if (judgement.unbuilt.empty()) hearing.result.ran_on = kTvmTarget;
  hearing.wrong_build = std::move(judgement.wrong);
  if (hearing.wrong_build) hearing.result.finding = hearing.wrong_build->finding;
}

void Court::judge_all(const Specimen& specimen, const Trial& trial, Hearing& hearing,
                      const std::vector<Instruction>& instructions) {
  const Function after = hearing.schedule ? hearing.schedule->function() : read_result(*hearing.from_tvm);
  if (!prover_) prover_.emplace();
  const Lowering lowering = rules_.target == kTvmTarget ? Lowering::Tvm : Lowering::Tirproof;
  const Verdict& verdict = hearing.verdict.emplace(
      prover_->prove(specimen.function(), after, {.timeout = timeout_, .lowering = lowering}));
  hearing.result.verdict = to_string(verdict.outcome);
  hearing.result.note = note_on(verdict);
  if (after.unmodelled) return;

  Judgement judgement = judge(specimen, after, verdict, target_named(rules_.target), trial.optimize);
  hearing.result.ran_on = judgement.ran_on;
  hearing.witness = std::move(judgement.witness);
  std::optional<Finding>& finding = hearing.result.finding = std::move(judgement.finding);
  if (!finding && hearing.witness) {
    finding = hearing.schedule ? blame_legal_step(*hearing.schedule, instructions, hearing.witness->probe)
                               : blame_tvm(specimen, hearing);
  }
  if (!finding && hearing.schedule)
    finding = check_round_trips(specimen.function(), *hearing.schedule, trial);
  if (!finding && !hearing.witness && lowering == Lowering::Tvm) judge_build(specimen, after, hearing);
  if (!finding && rules_.fail_on_unknown && verdict.outcome == Outcome::Unknown)
    finding = Finding{"unknown", verdict.reason, first_words(verdict.reason)};
}

}  // namespace tirproof::detail::sweep
