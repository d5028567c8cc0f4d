#include "harness/check/trace_prover.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "harness/check/detail/history.h"
#include "harness/check/detail/tvm_build.h"
#include "harness/check/detail/tvm_states.h"
#include "harness/tvm/schedule_faults.h"
#include "schedule/trace.h"

namespace tirproof {
namespace {

using namespace detail::check;
using Kind = TvmFailure::Kind;
using States = std::vector<TvmState>;

// The schedule's steps, with TVM's programs in place of ours. They keep their numbers unless TVM changes the
// program where we do not.
std::vector<Step> steps_of_tvm(const Schedule& schedule, const States& states) {
  std::map<std::string, Function> now;
  for (const Step& step : schedule.steps()) now.try_emplace(step.function, step.before);
  for (const Function& function : schedule.module().functions) now.try_emplace(function.name, function);

  const std::vector<const Step*> ours = steps_by_instruction(schedule);
  std::vector<Step> steps;
  auto state = states.begin();
  for (std::size_t index = 0; index < ours.size(); ++index) {
    const auto add = [&](Step step, const Function& after) {
      step.warnings.clear();
      step.before = now.at(step.function);
      step.after = now.at(step.function) = Function(after);
      steps.push_back(std::move(step));
    };
    const bool changed = state != states.end() && state->instruction == index;
    const Step* own = ours[index];
    if (own != nullptr) add(*own, changed ? state->module.function(own->function) : now.at(own->function));
    if (!changed) continue;
    const Instruction& instruction = schedule.trace()[index];
    for (const Function& function : state++->module.functions) {
      if (own != nullptr && own->function == function.name) continue;
      if (print_tvmscript(function) == print_tvmscript(now.at(function.name))) continue;
      add({.text = text_of(instruction), .pos = instruction.pos, .function = function.name}, function);
    }
  }
  return steps;
}

// Turns what is proved into unknown: in the function of `step`, or with none, in all.
void mark_unknown(Proof& proof, const Schedule& schedule, const Step* step, const std::string& reason) {
  for (FunctionProof& function : proof.functions) {
    Verdict& verdict = function.verdict;
    if (verdict.outcome != Outcome::Proved || (step != nullptr && step->function != verdict.function))
      continue;
    verdict.outcome = Outcome::Unknown;
    verdict.unchanged = false;
    verdict.doubt = UnknownReason::Scheduler;
    verdict.reason = reason;
    if (step != nullptr) function.step = describe_step(*step, schedule.steps());
  }
}

void mark_known_faults(Proof& proof, const Schedule& schedule) {
  const std::vector<const Step*> steps = steps_by_instruction(schedule);
  std::vector<detail::AppliedStep> trace;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    if (steps[index] != nullptr) trace.push_back({&schedule.trace()[index], steps[index]});
  }
  for (std::size_t index = 0; index < trace.size(); ++index) {
    std::optional<std::string> situation;
    try {
      situation = detail::known_schedule_fault(trace, index);
    } catch (const Unsupported& limit) {
      situation = "none can be ruled out, since " + limit.cause();
    }
    if (!situation) continue;
    mark_unknown(
        proof, schedule, trace[index].step,
        fmt::format("TVM is known to get {} wrong in this situation: {}. tirproof's replay is proved, "
                    "which is all that "
                    "`--scheduler tirproof` asks; TVM's own result is proved where a TVM is found",
                    trace[index].instruction->primitive, *situation));
  }
}

// TVM has no way to state an intrinsic's further forms, so a schedule that uses one is not meant for it.
bool needs_our_scheduler(const Step& step) { return step.intrinsic && step.intrinsic->forms().size() > 1; }

bool only_queries(const Schedule& schedule) {
  return std::ranges::all_of(schedule.trace(), [](const Instruction& instruction) {
    const std::string& name = instruction.primitive;
    return name.starts_with("get_") || name.starts_with("sample_") || name == "enter_postproc";
  });
}

std::string describe(const TvmFailure& failure, const std::string& version) {
  if (failure.instruction == nullptr) return fmt::format("on this trace TVM {} {}", version, failure.what);
  const SourcePos& pos = failure.instruction->pos;
  return fmt::format("at {}{} TVM {} {}", text_of(*failure.instruction),
                     pos ? fmt::format(" ({})", pos.file_and_line()) : "", version, failure.what);
}

// Our replay stands in for a result that TVM did not give.
Proof prove_in_place_of_tvm(Prover& prover, const Schedule& schedule, const ProofOptions& options,
                            Scheduler scheduler, const TvmFailure& failure, const std::string& version) {
  Proof proof = prove_schedule(prover, schedule, options);
  const std::string what = describe(failure, version);
  const bool was_proved = proof.outcome() == Outcome::Proved;
  const bool in_doubt = scheduler == Scheduler::Tvm || failure.kind == Kind::NoResult;
  if (in_doubt) {
    const Step* step = failure.instruction == nullptr
                           ? nullptr
                           : steps_by_instruction(schedule)[failure.instruction - schedule.trace().data()];
    mark_unknown(proof, schedule, step, what);
    mark_unknown(proof, schedule, nullptr, what);
  } else if (failure.kind == Kind::Failed) {
    mark_known_faults(proof, schedule);
  }
  if (!in_doubt || !was_proved) proof.warnings.push_back(what);
  return proof;
}

}  // namespace

Scheduler scheduler_named(std::string_view name) {
  if (name.empty()) return Scheduler::Default;
  if (name == "tvm") return Scheduler::Tvm;
  if (name == "tirproof") return Scheduler::Tirproof;
  throw InputError(fmt::format("the scheduler must be `tvm` or `tirproof`, but is `{}`", name));
}

ProofOptions options_before_build(ProofOptions options) {
  options.lowering = Lowering::Tirproof;
  options.assume_barriers = true;
  return options;
}

struct TraceProver::State : detail::TvmProcess {
  using TvmProcess::TvmProcess;

  detail::TvmInstallation find(Scheduler scheduler, const std::stop_token& stop) {
    if (scheduler == Scheduler::Tvm) return require(stop);
    if (scheduler == Scheduler::Tirproof) return {};
    std::call_once(looked, [&] { worth_asking = may_have_tvm(); });
    return worth_asking ? installation(stop) : detail::TvmInstallation{};
  }

  std::once_flag looked;
  bool worth_asking = false;
};

TraceProver::TraceProver(std::string python, std::vector<std::string> module_path)
    : state_(std::make_unique<State>(std::move(python), std::move(module_path))) {}
TraceProver::TraceProver(TraceProver&&) noexcept = default;
TraceProver& TraceProver::operator=(TraceProver&&) noexcept = default;
TraceProver::~TraceProver() = default;

void TraceProver::require(Scheduler scheduler) const {
  if (scheduler == Scheduler::Tvm) state_->find(scheduler, {});
}

Proof TraceProver::prove(Prover& prover, const Schedule& schedule, const ProofOptions& options,
                         Scheduler scheduler) const {
  const bool ours_alone = std::ranges::any_of(schedule.steps(), needs_our_scheduler);
  if (scheduler == Scheduler::Tirproof || !options.layouts.empty() ||
      (scheduler == Scheduler::Default && (ours_alone || only_queries(schedule))))
    return prove_schedule(prover, schedule, options);

  const detail::TvmInstallation tvm = state_->find(scheduler, options.stop);
  if (tvm.version.empty()) {
    Proof proof = prove_schedule(prover, schedule, options);
    mark_known_faults(proof, schedule);
    if (tvm.broken)
      proof.warnings.push_back(fmt::format("{} cannot import its TVM: {}", state_->python(), tvm.why_not));
    return proof;
  }
  if (only_queries(schedule)) return prove_schedule(prover, schedule, options);
  const TvmAnswer answer = ours_alone ? TvmFailure{Kind::Refused, nullptr,
                                                   "lacks the `first`, `last` and `only` forms of intrinsics"}
                                      : apply_in_tvm(*state_, schedule, Printing::LastState, options);
  if (const auto* failure = std::get_if<TvmFailure>(&answer))
    return prove_in_place_of_tvm(prover, schedule, options, scheduler, *failure, tvm.version);

  // TVM prints slowly, so the states between are asked for only to explain a failure.
  std::once_flag asked;
  std::optional<std::vector<Step>> each_step;
  const auto in_full = [&] {
    std::call_once(asked, [&] {
      const TvmAnswer full = apply_in_tvm(*state_, schedule, Printing::EveryChange, options);
      if (const auto* states = std::get_if<States>(&full)) each_step = steps_of_tvm(schedule, *states);
    });
    return each_step ? &*each_step : nullptr;
  };
  Proof proof = prove_steps(prover, Subject::Tvm, schedule.module(),
                            steps_of_tvm(schedule, std::get<States>(answer)), options, in_full);
  proof.tvm_version = tvm.version;
  return proof;
}

Proof TraceProver::prove(Prover& prover, const TuningRecord& record, const ProofOptions& options,
                         Scheduler scheduler) const {
  Schedule schedule(record.module);
  for (const auto& intrinsic : options.intrinsics) schedule.add_intrinsic(intrinsic);
  try {
    apply_json(schedule, record.trace, record.pos);
  } catch (const InputError&) {
    const std::string version = state_->find(scheduler, options.stop).version;
    if (version.empty()) throw;
    const TvmAnswer answer = apply_json_in_tvm(*state_, record.module, record.trace, options);
    if (std::holds_alternative<TvmFailure>(answer)) throw;
    Proof proof = prove_modules(prover, record.module, std::get<States>(answer).back().module, options);
    proof.subject = Subject::Tvm;
    proof.tvm_version = version;
    return proof;
  }
  return prove(prover, schedule, options, scheduler);
}

Proof TraceProver::prove_build(Prover& prover, const Proof& proof, const TvmTarget& build,
                               const ProofOptions& options) const {
  return detail::check::prove_build(*state_, prover, proof, build, options);
}

}  // namespace tirproof
