#include "harness/sweep/detail/case_runner.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backends/runtime/cuda_device.h"
#include "harness/check/text.h"
#include "harness/sweep/detail/scheduler_case.h"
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

constexpr std::size_t kLengthOfARefusal = 72;

std::string first_words(std::string_view text, std::size_t most = 24) {
  return std::string(text.substr(0, std::min(most, text.find_first_of("0123456789`"))));
}

Function read_result(const TvmResult& result) {
  return read_tvmscript(source_from_text(result.after, "after.py")).function();
}

std::optional<Finding> check_program(const SizedProgram& sized) {
  const std::optional<std::string>& difference = sized.difference_from_reference();
  return difference ? std::optional(Finding{kWrongProgram, *difference, sized.program().name}) : std::nullopt;
}

// A scheduler that ignores its argument returns a program at another shape, which no test vector fits.
std::optional<Finding> check_parameters(const SizedProgram& sized, const Function& after) {
  try {
    sizes_of(after, sized.integers().inputs);
    return std::nullopt;
  } catch (const InputError& error) {
    return Finding{kWrongSchedule,
                   "its result does not take the program's arguments: " + error.cause() + "\n", "parameters"};
  }
}

std::string wrong_schedule_text(const Counterexample& found) {
  return found.fault.summary + "\n" + check::counterexample_details(found);
}

CaseReport reported(const auto& action) {
  CaseReport report;
  try {
    action(report);
  } catch (const DeviceError&) {
    throw;
  } catch (const std::exception& error) {
    report.result.finding = Finding{"exception", error.what(), first_words(error.what())};
  }
  return report;
}

}  // namespace

CaseReport CaseRunner::run(const SizedProgram& sized, const TestCase& test_case, bool shrink_trace) {
  return reported([&](CaseReport& report) {
    if ((report.result.finding = check_program(sized))) return;
    if (options_.scheduler) {
      report = run_scheduler(*this, sized, test_case.seed, shrink_trace);
      return;
    }
    apply(sized, test_case, report);
    if (report.schedule || !report.from_tvm->crashed) ask_oracles(sized, test_case, report);
  });
}

CaseReport CaseRunner::judge(const SizedProgram& sized, const ScheduledProgram& given) {
  return reported([&](CaseReport& report) {
    report.given = given;
    if (!(report.result.finding = check_program(sized))) ask_oracles(sized, {}, report);
  });
}

Verdict CaseRunner::prove(const SizedProgram& sized, const Function& after,
                          std::map<std::string, IndexMap> layouts) {
  return prover().prove(
      sized.function(), after,
      {.layouts = std::move(layouts), .timeout = timeout(), .lowering = options_.target->lowering});
}

CaseReport CaseRunner::schedule(const SizedProgram& sized, const TestCase& test_case) {
  return reported([&](CaseReport& report) {
    if (!options_.scheduler) return apply(sized, test_case, report);
    const SchedulerAnswer answer =
        options_.scheduler->schedule(sized.function(), test_case.seed, 2 * timeout());
    if (!answer.schedules.empty()) report.given = answer.schedules.front();
  });
}

CaseReport CaseRunner::find_wrong_tvm(const SizedProgram& sized, const TestCase& test_case) {
  return reported([&](CaseReport& report) {
    apply(sized, test_case, report);
    if (report.from_tvm->crashed) return;
    const std::optional<Fault> fault = sized.integers().failure_of(read_result(*report.from_tvm));
    if (!fault) return;
    report.failing_input = FailingInput{sized.integers(), *fault};
    report.result.finding = blame_tvm(sized, report);
  });
}

TvmTasks& CaseRunner::tvm() {
  if (!tvm_) tvm_ = std::make_unique<TvmTasks>();
  return *tvm_;
}

void CaseRunner::apply(const SizedProgram& sized, const TestCase& test_case, CaseReport& report) {
  if (options_.by_tvm) {
    const TvmResult& result = report.from_tvm.emplace(tvm().apply(sized.function(), test_case.actions));
    if (result.crashed) report.result.note = "TVM crashed";
    for (std::size_t i = 0; i < result.statuses.size(); ++i) {
      const Action& action = test_case.actions[i];
      (result.statuses[i] == StepStatus::Refused ? report.result.refused : report.result.applied)
          .push_back(action.primitive);
      if (result.statuses[i] != StepStatus::Refused) report.actions.push_back(action);
      if (result.statuses[i] == StepStatus::Changed) report.steps.push_back({action.primitive});
    }
    return;
  }
  Schedule& schedule = report.schedule.emplace(start_schedule(sized.function()));
  Value previous;
  for (const Action& action : test_case.actions) {
    report.actions.push_back(action);
    const std::size_t recorded = schedule.trace().size();
    try {
      previous = perform(schedule, action, previous);
    } catch (const InputError&) {
      report.actions.pop_back();
      continue;
    }
    const bool changed = schedule.steps().size() > report.steps.size();
    if (changed) report.steps.push_back(schedule.trace().back());
    // A primitive that could have changed the program and did not has not really been applied.
    for (std::size_t i = recorded; i < schedule.trace().size(); ++i) {
      const std::string& name = schedule.trace()[i].primitive;
      if (changed || name.starts_with("get_") || name.starts_with("sample_") || name == "enter_postproc" ||
          name == "set_axis_separator")
        report.result.applied.push_back(name);
    }
  }
}

Finding CaseRunner::blame_tvm(const SizedProgram& sized, const CaseReport& report) {
  const std::vector<Action>& actions = report.actions;
  Fault fault = report.failing_input->fault;
  const std::int64_t wrong = first_failing(std::ssize(actions), [&](std::int64_t count) {
    const TvmResult partial = tvm().apply(sized.function(), {actions.begin(), actions.begin() + count});
    const std::optional<Fault> found = report.failing_input->test.failure_of(read_result(partial));
    fault = found.value_or(fault);
    return found.has_value();
  });
  const std::string primitive = wrong > 0 ? actions[wrong - 1].primitive : "printing";
  return {kWrongTvm, fmt::format("TVM accepts {}, but after it {}", primitive, fault.summary),
          fmt::format("{} {}", primitive, to_string(fault.kind))};
}

Verdict CaseRunner::prove_build(const SizedProgram& sized, const Function& after, const Verdict& scheduled,
                                CaseReport& report) {
  CaseResult& result = report.result;
  ProofOptions options;
  options.timeout = timeout() / 2;
  const Proof first{
      .functions = {{.verdict = scheduled, .before = sized.function(), .after = after, .given = after}}};
  const FunctionProof built =
      builds_.prove_build(*prover_, first, {options_.tvm_build}, options).functions.at(0);
  if (!built.chain) {
    result.unbuilt = first_words(built.verdict.reason, kLengthOfARefusal);
    return scheduled;
  }
  result.verdict = to_string(built.verdict.outcome);
  result.note = note_on(built.verdict);
  if (const auto& found = built.verdict.counterexample) {
    const std::string passes = fmt::format("{}", fmt::join(built.chain->blamed, " or "));
    Finding finding{kWrongPass, fmt::format("proved, but after TVM's {}, {}", passes, found->fault.summary),
                    fmt::format("{} {}", passes, to_string(found->fault.kind))};
    // These are many and have few causes, so they must not crowd out the faults that nothing foresees.
    const Verdict modelled = prover_->prove(sized.function(), after, {.timeout = timeout()});
    if (modelled.outcome == Outcome::Unknown && modelled.doubt == UnknownReason::Lowering) {
      finding.detail += "\n`prove` foresees it: " + modelled.reason;
      finding.signature = passes + " foreseen";
    }
    result.finding = finding;
    report.wrong_build = {finding, passes, counterexample_arguments(*found, sized.function())};
  } else if (built.verdict.outcome == Outcome::Proved && !built.verdict.unchanged) {
    if (const std::optional<Fault> fault = sized.integers().failure_of(built.after)) {
      result.finding = {"wrong-proof", "TVM's last form is proved, but interpreted, " + fault->summary,
                        "last form " + to_string(fault->kind)};
    }
  }
  return built.verdict;
}

Verdict CaseRunner::prove_lowered(const SizedProgram& sized, const Function& after, bool optimize,
                                  CaseResult& result) {
  const Function form = options_.target->lower(after, {.safety = {.in_bounds = true}, .optimize = optimize});
  const Function lowered = read_tvmscript(source_from_text(print_tvmscript(form), "lowered.py")).function();
  Verdict verdict =
      prover_->prove(sized.function(), lowered, {.timeout = timeout(), .lowering = Lowering::Tirproof});
  result.verdict = to_string(verdict.outcome);
  result.note = note_on(verdict);
  if (const auto& found = verdict.counterexample) {
    result.finding = {"wrong-lowering", "proved, but in the back end's lowered form, " + found->fault.summary,
                      to_string(found->fault.kind)};
  }
  return verdict;
}

void CaseRunner::ask_oracles(const SizedProgram& sized, const TestCase& test_case, CaseReport& report) {
  const Target& target = *options_.target;
  if (!device_ && target.open_device != nullptr) device_ = target.open_device();
  const Function after = report.given      ? report.given->function
                         : report.schedule ? report.schedule->function()
                                           : read_result(*report.from_tvm);
  const auto layouts = report.given ? report.given->layouts() : std::map<std::string, IndexMap>{};
  CaseResult& result = report.result;
  std::optional<Finding>& finding = result.finding;
  if (report.given && !after.unmodelled && layouts.empty()) finding = check_parameters(sized, after);
  if (finding) return;
  Verdict verdict = prove(sized, after, layouts);
  result.verdict = to_string(verdict.outcome);
  result.note = note_on(verdict);
  // The test vectors are in the parameters' first layouts.
  const bool can_run = !after.unmodelled && layouts.empty();
  if (can_run)
    report.failing_input = check_verdict(sized, after, verdict, target, test_case.optimize, result);
  if (!finding && report.given && (report.failing_input || verdict.counterexample)) {
    const std::optional<Counterexample>& found = verdict.counterexample;
    report.fault = report.failing_input ? report.failing_input->fault : found->fault;
    finding = {kWrongSchedule, wrong_schedule_text(found.value_or(Counterexample{.fault = *report.fault})),
               to_string(report.fault->kind)};
  }
  if (!can_run && !finding && options_.fail_on_unknown && verdict.outcome == Outcome::Unknown)
    finding = Finding{"unknown", verdict.reason, first_words(verdict.reason)};
  if (!can_run) return;
  if (!finding && report.failing_input) {
    finding = report.schedule ? blame_legal_step(*report.schedule, report.steps, report.failing_input->test)
                              : blame_tvm(sized, report);
  }
  if (!finding && report.schedule) finding = check_round_trips(sized.function(), *report.schedule, test_case);
  if (!finding && !report.failing_input && target.lowering == Lowering::Tvm) {
    report.wrong_build =
        check_tvm_build(tvm(), sized, report.for_tvm(sized), after, verdict, timeout(), result);
    if (verdict.outcome == Outcome::Proved && result.unbuilt.empty()) result.ran_on = target.name;
    if (report.wrong_build) finding = report.wrong_build->finding;
  }
  if (!finding && !options_.tvm_build.empty() && verdict.outcome == Outcome::Proved)
    verdict = prove_build(sized, after, verdict, report);
  if (!finding && options_.proves_lowered && verdict.outcome == Outcome::Proved &&
      result.ran_on == target.name)
    verdict = prove_lowered(sized, after, test_case.optimize, result);
  if (!finding && options_.fail_on_unknown && verdict.outcome == Outcome::Unknown)
    finding = Finding{"unknown", verdict.reason, first_words(verdict.reason)};
}

}  // namespace tirproof::detail::sweep
