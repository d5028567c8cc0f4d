#include "harness/tune/detail/search/candidates.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/tune/detail/space/sampled.h"
#include "schedule/script.h"
#include "schedule/trace.h"
#include "support/add_new.h"
#include "support/deadline.h"
#include "verify/check.h"

namespace tirproof::detail::tune {
namespace {

Candidate finished(const Space& space) {
  return {space.overrides(), space.decisions(), print_script(space.schedule)};
}

}  // namespace

Candidates::Candidates(const Module& program, const TuneOptions& options)
    : options_(options),
      proof_(options.proof),
      unscheduled_(program),
      machine_(describe_machine(options.cpu)) {
  unscheduled_.work_on(proof_.function = program.function(proof_.function).name);
  for (const auto& intrinsic : proof_.intrinsics) unscheduled_.add_intrinsic(intrinsic);
  proof_.lowering = Lowering::Tirproof;
}

Space Candidates::start(const Overrides& overrides) const {
  Space space(unscheduled_, machine_, options_.sizes, overrides);
  space.exact = proof_.exact;
  return space;
}

Candidate Candidates::build(const Overrides& overrides) const {
  Space space = start(overrides);
  if (options_.space) {
    apply_samples(space, *options_.space);
  } else {
    apply_rules(space);
  }
  return finished(space);
}

Candidate Candidates::guess(Rules rules) {
  if (options_.space && rules == Rules::All) return first_proved_sample();
  Space quick = start({});
  apply_rules(quick, rules);
  if (Candidate whole = finished(quick); prove(whole.script).proved) return whole;

  std::vector<std::string> warnings;
  Space careful = start({});
  careful.check = [&](const Schedule& schedule) {
    const CheckedScript& checked = prove(print_script(schedule));
    if (!checked.proved)
      add_new(warnings, {"the guess leaves out steps that are not proved: " + checked.reason});
    return checked.proved;
  };
  apply_rules(careful, rules);
  Candidate rest = finished(careful);
  if (const CheckedScript& checked = prove(rest.script); !checked.proved)
    throw Unsupported("no schedule of this program is proved: " + checked.reason);
  rest.warnings = std::move(warnings);
  return rest;
}

Candidate Candidates::first_proved_sample() {
  constexpr std::int64_t kSeeds = 64;
  std::string first_failure;
  for (std::int64_t seed = 0; seed < kSeeds; ++seed) {
    std::string failure;
    try {
      Candidate sample =
          build({{kSeed, static_cast<std::int64_t>(options_.seed % INT32_MAX) * kSeeds + seed}});
      if (prove(sample.script).proved) return sample;
      failure = prove(sample.script).reason;
    } catch (const InputError& error) {
      failure = error.what();
    }
    if (seed == 0) first_failure = failure;
  }
  throw InputError(
      fmt::format("none of {} samples of the space is proved; the first: {}", kSeeds, first_failure));
}

Schedule Candidates::replay(const std::string& script) const {
  Schedule schedule = unscheduled_;
  if (!script.empty()) apply_script(schedule, source_from_text(script, "<candidate>"));
  return schedule;
}

const CheckedScript& Candidates::prove(const std::string& script, std::chrono::milliseconds timeout) {
  if (const auto known = checked_.find(script); known != checked_.end()) return known->second;
  const Schedule schedule = replay(script);
  ProofOptions options = proof_;
  options.timeout = std::min(options.timeout, timeout);
  const auto began = std::chrono::steady_clock::now();
  const Proof proof = prove_schedule(prover_, schedule, options);
  proving_seconds_ += seconds_since(began);
  CheckedScript checked{.proved = proof.outcome() == Outcome::Proved,
                        .equivalence = proof.equivalence(),
                        .assumptions = proof.assumptions};
  if (!checked.proved) {
    const std::string text = to_text(proof);
    checked.reason = text.substr(0, text.find('\n'));
    if (proof.failure()->step) checked.reason += ", after " + proof.failure()->step->text;
  }
  for (const Step& step : schedule.steps())
    if (step.layout) add_new(checked.new_layouts, {step.before.params[step.layout->param].name()});
  return checked_[script] = std::move(checked);
}

Safety Candidates::safety() {
  const auto began = std::chrono::steady_clock::now();
  Safety safety = prove_in_bounds(unscheduled_.function(), proof_);
  proving_seconds_ += seconds_since(began);
  return safety;
}

}  // namespace tirproof::detail::tune
