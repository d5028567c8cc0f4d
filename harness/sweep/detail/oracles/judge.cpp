#include "harness/sweep/detail/oracles/judge.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "harness/sweep/detail/cases/legality.h"
#include "ir/core/calls.h"
#include "ir/core/same_ir.h"
#include "schedule/trace.h"

namespace tirproof::detail::sweep {
namespace {

bool calls_maths(const Function& function) {
  bool found = false;
  rewrite_exprs(function.body, [&](const Expr& node) {
    const PureCall* call = node.op() == Op::Call ? find_pure_call(node.name()) : nullptr;
    found |= call != nullptr && call->kind == CallKind::Maths;
    return node;
  });
  return found;
}

std::set<Type> stored_types(const Function& function) {
  std::set<Type> types;
  visit(function.body, [&](const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>()) types.insert(store->buffer->type);
  });
  return types;
}

class Panel {
public:
  Panel(const Specimen& specimen, const Function& after, const Verdict& verdict, const Target& target,
        bool optimize)
      : specimen_(specimen), after_(after), verdict_(verdict), target_(&target), optimize_(optimize) {}

  Judgement run() {
    try {
      judgement_.finding = verdict_.outcome == Outcome::Refuted ? judge_refutation() : judge_result();
    } catch (const Unsupported&) {
      // The judges agree if none of them models the program.
      if (verdict_.outcome != Outcome::Unknown || verdict_.doubt != UnknownReason::Unmodelled) throw;
    }
    return std::move(judgement_);
  }

private:
  // What is proved matches Eigen. What is unknown does too, if the interpreter finds it right.
  std::optional<Finding> judge_result() {
    if (!passes(specimen_.integers())) return wrong_proof();
    compile();
    for (const Probe* probe : {&specimen_.integers(), &specimen_.reals()}) {
      Arguments results = probe->inputs;
      std::optional<std::string> wrong = executable_(results);
      if (const std::optional<Fault> mismatch = probe->mismatch(after_, results); mismatch && !wrong)
        wrong = mismatch->summary;
      if (wrong && !passes(*probe)) return wrong_proof();
      if (wrong) return wrong_code(*wrong);
      if (probe == &specimen_.reals() && verdict_.outcome == Outcome::Proved &&
          verdict_.equivalence == Equivalence::Exact)
        return judge_exactness(results);
    }
    return std::nullopt;
  }

  std::optional<Finding> judge_exactness(const Arguments& compiled) const {
    const auto results_of = [&](const Function& function, const Target& target) {
      Arguments results = specimen_.reals().inputs;
      const Executable executable = target.compile(function, false);
      if (executable) executable(results);
      return executable ? results : compiled;
    };
    const Target& interpreter = target_named("interp");
    const Arguments before = results_of(specimen_.function(), interpreter);
    if (!differing_bits(after_, compiled, before)) return std::nullopt;
    if (const auto difference = differing_bits(after_, results_of(after_, interpreter), before))
      return Finding{"not-exact", "proved exact, but " + *difference};
    if (optimize_ || !target_->rounds_like_interpreter) return std::nullopt;
    // A back end may have maths functions of its own, but they may not change with the schedule.
    const auto difference = differing_bits(
        after_, compiled, calls_maths(after_) ? results_of(specimen_.function(), *target_) : before);
    return difference ? std::optional(wrong_code("with contraction off " + *difference)) : std::nullopt;
  }

  // A refutation's inputs show a fault in the interpreter, and a wrong value in the compiled code too.
  std::optional<Finding> judge_refutation() {
    const Counterexample& counterexample = *verdict_.counterexample;
    const std::string claim = fmt::format("refuted because {}", counterexample.fault.summary);
    const Probe probe = specimen_.probe(counterexample_arguments(counterexample, specimen_.function()));
    const bool looks_right = passes(probe);
    if (looks_right && rounds_more(probe)) return std::nullopt;
    if (counterexample.in == Side::Before || looks_right)
      return Finding{"false-alarm",
                     fmt::format("{}, but on those inputs it matches {}", claim, specimen_.reference_name())};
    if (judgement_.witness->fault.kind != FaultKind::Value) return std::nullopt;
    compile();
    Arguments results = probe.inputs;
    if (executable_(results) || probe.mismatch(after_, results)) return std::nullopt;
    return wrong_code(fmt::format("it matches {}, though {}", specimen_.reference_name(), claim));
  }

  // A narrower buffer changes the result for real, even where that stays within the bound.
  bool rounds_more(const Probe& probe) const {
    Arguments before = probe.inputs;
    Arguments after = probe.inputs;
    interpret(specimen_.function(), before);
    interpret(after_, after);
    return stored_types(after_) != stored_types(specimen_.function()) &&
           differing_bits(after_, after, before);
  }

  bool passes(const Probe& probe) {
    const std::optional<Fault> fault = probe.failure_of(after_);
    if (fault) judgement_.witness = Witness{probe, *fault};
    return !fault;
  }

  void compile() {
    executable_ = target_->compile(after_, optimize_);
    if (!executable_) {
      target_ = &target_named("interp");
      executable_ = target_->compile(after_, optimize_);
    }
    judgement_.ran_on = target_->name;
  }

  std::optional<Finding> wrong_proof() const {
    if (verdict_.outcome != Outcome::Proved) return std::nullopt;
    return Finding{"wrong-proof",
                   fmt::format("proved, but against {}: {}", specimen_.reference_name(),
                               judgement_.witness->fault.summary),
                   to_string(judgement_.witness->fault.kind)};
  }

  Finding wrong_code(const std::string& how) const {
    return {"wrong-code", fmt::format("on {}, unlike in the interpreter, {}", target_->name, how)};
  }

  const Specimen& specimen_;
  const Function& after_;
  const Verdict& verdict_;
  const Target* target_;
  bool optimize_;
  Executable executable_;
  Judgement judgement_;
};

}  // namespace

std::optional<std::string> differing_bits(const Function& function, const Arguments& got,
                                          const Arguments& wanted) {
  for (std::size_t p = 0; p < got.size(); ++p) {
    for (std::int64_t i = 0; got[p] != wanted[p] && i < got[p].size(); ++i) {
      const double a = got[p].get(i);
      const double b = wanted[p].get(i);
      if ((a == b && std::signbit(a) == std::signbit(b)) || (std::isnan(a) && std::isnan(b))) continue;
      return fmt::format("element {} of {} is {:a}, and was {:a}", i, function.params[p].name(), a, b);
    }
  }
  return std::nullopt;
}

Judgement judge(const Specimen& specimen, const Function& after, const Verdict& verdict, const Target& target,
                bool optimize) {
  return Panel(specimen, after, verdict, target, optimize).run();
}

std::optional<Finding> blame_legal_step(const Schedule& schedule,
                                        const std::vector<Instruction>& instructions, const Probe& probe) {
  const std::vector<Step>& steps = schedule.steps();
  std::size_t culprit = steps.size();
  std::optional<Fault> fault = probe.failure_of(schedule.function());
  while (culprit-- > 0) {
    const std::optional<Fault> earlier = probe.failure_of(steps[culprit].before);
    if (!earlier) break;
    fault = earlier;
  }
  if (culprit >= steps.size() || !fault ||
      !is_surely_legal({instructions.data(), culprit + 1}, steps[culprit].before))
    return std::nullopt;
  return Finding{"wrong-step",
                 fmt::format("{} is legal here, but after it {}", steps[culprit].text, fault->summary),
                 instructions[culprit].primitive};
}

std::optional<Finding> check_round_trips(const Function& before, const Schedule& schedule,
                                         const Trial& trial) {
  const Dialect dialect = trial.old_dialect ? Dialect::Tvm020 : Dialect::Current;
  const auto differs = [&](const char* property, const auto& again) -> std::optional<Finding> {
    try {
      const std::optional<std::string> difference = first_difference(schedule.function(), again());
      return difference ? std::optional(Finding{property, *difference}) : std::nullopt;
    } catch (const InputError& error) {
      return Finding{property, error.what()};
    }
  };
  const auto reread = [&] {
    return read_tvmscript(print_tvmscript(schedule.function(), dialect)).function();
  };
  const auto replayed = [&] {
    Schedule again = start_schedule(before);
    if (trial.json_trace) {
      apply_json(again, print_trace_json(schedule, dialect));
    } else {
      apply_script(again, source_from_text(print_trace(schedule, dialect), "schedule.py"));
    }
    return again.function();
  };
  const std::optional<Finding> finding = differs("program-round-trip", reread);
  return finding ? finding : differs("trace-round-trip", replayed);
}

}  // namespace tirproof::detail::sweep
