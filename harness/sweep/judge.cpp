#include "harness/sweep/judge.h"

#include <fmt/format.h>

#include "harness/sweep/detail/case_runner.h"

namespace tirproof {
namespace {

using namespace detail::sweep;

SizedProgram sized_workload(const std::string& workload, const Sizes& sizes,
                            const std::filesystem::path& corpora) {
  SweptProgram program = load_program(workload, {}, corpora);
  program.open_reference();
  return {program, sizes, 0};
}

Judgement judgement_of(const CaseResult& result) {
  if (!result.finding) return {result.verdict, {}, result.note};
  return {result.verdict, result.finding->property, result.finding->detail};
}

}  // namespace

TestProgram::TestProgram(const std::string& workload, const Sizes& sizes,
                         const std::filesystem::path& corpora)
    : TestProgram(sized_workload(workload, sizes, corpora)) {}
TestProgram::TestProgram(SizedProgram sized) : sized_(std::make_shared<SizedProgram>(std::move(sized))) {}

const std::string& TestProgram::workload() const { return sized_->program().name; }
const Sizes& TestProgram::sizes() const { return sized_->sizes(); }
const Function& TestProgram::function() const { return sized_->function(); }
const Arguments& TestProgram::inputs() const { return sized_->reals().inputs; }

Judge::Judge(const JudgeOptions& options)
    : runner_(std::make_unique<CaseRunner>(
          CaseOptions{.target = &detail::target_named(options.target),
                      .fail_on_unknown = options.fail_on_unknown,
                      .timeout = CaseRunner::kProofsInACase * options.timeout})) {
  if (!can_sweep(*runner_->options().target))
    throw InputError(fmt::format("the target {} runs no schedules", options.target));
}

Judge::~Judge() = default;

Judgement Judge::operator()(const TestProgram& program, const Function& result) {
  return judgement_of(runner_->judge(program.sized(), {.function = result}).result);
}

Judgement Judge::operator()(const TestProgram& program, const Schedule& schedule) {
  detail::ScheduledProgram given{.function = schedule.function(), .layout_steps = schedule.steps()};
  std::erase_if(given.layout_steps, [](const Step& step) { return !step.layout; });
  const CaseReport report = runner_->judge(program.sized(), given);
  Judgement judgement = judgement_of(report.result);
  if (!report.fault) return judgement;
  ProofOptions options;
  options.timeout = runner_->timeout();
  options.lowering = runner_->options().target->lowering;
  if (const std::optional<BrokenStep> step =
          prove_schedule(runner_->prover(), schedule, options).functions.at(0).step)
    judgement.detail += fmt::format("broken by step {}: {}\n", step->number, step->text);
  return judgement;
}

}  // namespace tirproof
