#include "harness/check/detail/history.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "harness/check/detail/callees.h"
#include "harness/check/detail/functions.h"
#include "ir/formats/tvmscript.h"
#include "schedule/steps/python_text.h"
#include "support/add_new.h"
#include "support/deadline.h"
#include "support/diff.h"

namespace tirproof::detail::check {
namespace {

// State 0 is the original, and state i follows the i-th step that changed the function.
class History {
public:
  History(Prover& prover, const std::vector<Step>& steps, const Function& function,
          const ProofOptions& options)
      : prover_(prover), all_steps_(steps), options_(options) {
    for (const Step& step : all_steps_) {
      if (step.function == function.name) steps_.push_back(&step);
    }
    original_ = steps_.empty() ? &function : &steps_.front()->before;
  }

  FunctionProof prove(const StepsInFull& in_full) {
    const auto start = std::chrono::steady_clock::now();
    FunctionProof proof = between(0, steps_.size());
    if (proof.verdict.outcome != Outcome::Proved && !options_.stop.stop_requested()) {
      if (const std::vector<Step>* steps = in_full ? in_full() : &all_steps_)
        History(prover_, *steps, *original_, options_).explain(proof);
    }
    for (const Step* step : steps_) {
      for (const std::string& warning : step->warnings)
        proof.verdict.warnings.push_back(fmt::format("step {}: {}", number_of(*step), warning));
      add_new(proof.verdict.assumptions, step->assumptions);
    }
    check_intrinsics(proof.verdict);
    proof.verdict.seconds = seconds_since(start);
    return proof;
  }

private:
  void explain(FunctionProof& proof) {
    deadline_ = {std::chrono::steady_clock::now() + options_.timeout, options_.stop};
    if (proof.verdict.outcome == Outcome::Unknown) prove_in_hops(proof);
    if (proof.verdict.outcome == Outcome::Refuted) blame(proof);
  }

  const Function& state(std::size_t index) const {
    return index == 0 ? *original_ : steps_[index - 1]->after;
  }
  int number_of(const Step& step) const { return static_cast<int>(&step - all_steps_.data()) + 1; }
  bool out_of_time() const { return deadline_.passed(); }

  FunctionProof between(std::size_t from, std::size_t to) {
    ProofOptions options = options_;
    options.layouts.clear();
    if (from != 0 || to != steps_.size()) options.smt_directory.clear();
    for (std::size_t i = 0; i < to; ++i) {
      if (i == from) options.layouts.clear();
      extend_options(options, state(from), *steps_[i]);
    }
    return prove_pair(prover_, state(from), state(to), options);
  }

  // Equivalence is transitive, and a short hop is easier to prove than the whole way. A state that is not
  // proved is stepped over, since a later step may mend it.
  void prove_in_hops(FunctionProof& proof) {
    if (steps_.empty()) return;
    Verdict joined{.function = proof.verdict.function, .outcome = Outcome::Proved};
    std::size_t reached = 0;
    for (std::size_t next = 1; next <= steps_.size() && steps_.size() > 1 && !out_of_time(); ++next) {
      const Verdict hop = between(reached, next).verdict;
      if (hop.outcome != Outcome::Proved) continue;
      reached = next;
      join(joined, hop);
      joined.warnings = hop.warnings;
    }
    if (reached == steps_.size()) {
      proof.verdict = std::move(joined);
    } else if (!out_of_time()) {
      proof.step = describe_step(*steps_[reached], all_steps_);
    }
  }

  // The search runs backwards, because an early state may be wrong only for a while: a GPU cache is, until
  // it is placed. Of the states since the last proved one, the first with the final kind of fault is blamed.
  void blame(FunctionProof& proof) {
    const Counterexample& last = *proof.verdict.counterexample;
    if (last.in == Side::Before || steps_.empty()) return;
    std::size_t blamed = steps_.size();
    for (std::size_t index = steps_.size() - 1; index > 0; --index) {
      if (out_of_time()) return;
      const Verdict earlier = between(0, index).verdict;
      if (earlier.outcome == Outcome::Proved) break;
      if (earlier.counterexample && earlier.counterexample->fault.kind == last.fault.kind) blamed = index;
    }
    proof.step = describe_step(*steps_[blamed - 1], all_steps_);
  }

  // The program holds a copy of the implementation, so its own verdict does not rest on this.
  void check_intrinsics(Verdict& verdict) {
    for (const auto& intrinsic : options_.intrinsics) {
      if (std::ranges::none_of(steps_, [&](const Step* step) { return step->intrinsic == intrinsic; }))
        continue;
      for (const auto& [name, form] : intrinsic->forms()) {
        if (form->is_external()) continue;
        const Verdict fit = prover_.prove(
            form->description, form->implementation,
            {.timeout = options_.timeout, .stop = options_.stop, .lowering = Lowering::Tirproof});
        if (fit.outcome == Outcome::Proved) continue;
        verdict.warnings.push_back(
            fit.counterexample
                ? fmt::format("intrinsic `{}` does not do what its description says: {}", name,
                              fit.counterexample->fault.summary)
                : fmt::format("intrinsic `{}` is not proved against its description: {}", name, fit.reason));
      }
    }
  }

  Prover& prover_;
  const std::vector<Step>& all_steps_;
  const ProofOptions& options_;
  std::vector<const Step*> steps_;
  const Function* original_ = nullptr;
  Deadline deadline_;
};

}  // namespace

std::string text_of(const Instruction& instruction) {
  using namespace detail::sched;
  return fmt::format("sch.{}({})", instruction.primitive,
                     arguments_to_python(primitive_named(instruction.primitive), instruction.arguments,
                                         own_name, Defaults::Omit));
}

std::vector<const Step*> steps_by_instruction(const Schedule& schedule) {
  std::vector<const Step*> made;
  auto next = schedule.steps().begin();
  for (const Instruction& instruction : schedule.trace()) {
    const bool made_it = next != schedule.steps().end() && next->text == text_of(instruction);
    made.push_back(made_it ? &*next++ : nullptr);
  }
  if (next != schedule.steps().end()) throw InternalError("a step has no instruction: " + next->text);
  return made;
}

BrokenStep describe_step(const Step& step, const std::vector<Step>& steps) {
  return {static_cast<int>(&step - steps.data()) + 1, step.text, step.pos,
          unified_diff(print_tvmscript(step.before), print_tvmscript(step.after))};
}

void extend_options(ProofOptions& options, const Function& original, const Step& step) {
  if (step.intrinsic && std::ranges::count(options.intrinsics, step.intrinsic) == 0 &&
      std::ranges::any_of(step.intrinsic->forms(),
                          [](const auto& named) { return named.form->is_external(); }))
    options.intrinsics.push_back(step.intrinsic);
  if (!step.layout) return;
  const auto [layout, is_first] =
      options.layouts.emplace(original.params[step.layout->param].name(), step.layout->map);
  if (!is_first) layout->second.outputs = step.layout->map(layout->second.outputs);
}

Proof prove_steps(Prover& prover, Subject subject, const Module& result, const std::vector<Step>& steps,
                  const ProofOptions& options, const StepsInFull& in_full) {
  std::vector<const Function*> functions;
  if (options.function.empty()) {
    for (const Function& function : result.functions) functions.push_back(&function);
  } else {
    functions = with_callees(result, result.function(options.function));
  }
  if (functions.empty()) throw InputError("there is no function to prove");
  require_options_apply(functions, options);
  return prove_each(prover, subject, functions.size(), options.jobs, [&](Prover& own, std::size_t index) {
    return History(own, steps, *functions[index], options).prove(in_full);
  });
}

}  // namespace tirproof::detail::check

tirproof::Proof tirproof::prove_schedule(Prover& prover, const Schedule& schedule,
                                         const ProofOptions& options) {
  if (!options.layouts.empty())
    throw InputError("a schedule gives its own layouts, so none may be given beside it");
  return detail::check::prove_steps(prover, Subject::Replay, schedule.module(), schedule.steps(), options);
}
