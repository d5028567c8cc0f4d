#include "harness/sweep/detail/hearing.h"

#include <fmt/format.h>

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

Hearing guarded(const auto& action) {
  Hearing hearing;
  try {
    action(hearing);
  } catch (const std::exception& error) {
    hearing.result.finding = Finding{"exception", error.what()};
  }
  return hearing;
}

}  // namespace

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

TvmScheduler& Court::tvm() {
  if (!tvm_) tvm_ = std::make_unique<TvmScheduler>();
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

void Court::judge_all(const Specimen& specimen, const Trial& trial, Hearing& hearing,
                      const std::vector<Instruction>& instructions) {
  const Function after =
      hearing.schedule ? hearing.schedule->function()
                       : read_tvmscript(source_from_text(hearing.from_tvm->after, "after.py")).function();
  if (!prover_) prover_.emplace();
  const Verdict& verdict =
      hearing.verdict.emplace(prover_->prove(specimen.function(), after, {.timeout = proof_timeout_}));
  hearing.result.verdict = to_string(verdict.outcome);
  hearing.result.note = note_on(verdict);
  if (after.unmodelled) return;

  Judgement judgement = judge(specimen, after, verdict, target_named(rules_.target), trial.optimize);
  hearing.result.ran_on = judgement.ran_on;
  hearing.witness = std::move(judgement.witness);
  std::optional<Finding>& finding = hearing.result.finding = std::move(judgement.finding);
  if (!finding && hearing.witness) {
    finding = hearing.schedule
                  ? blame_legal_step(*hearing.schedule, instructions, hearing.witness->probe)
                  : Finding{kWrongTvm, "TVM accepts every step, but " + hearing.witness->fault.summary};
  }
  if (!finding && hearing.schedule)
    finding = check_round_trips(specimen.function(), *hearing.schedule, trial);
}

}  // namespace tirproof::detail::sweep
