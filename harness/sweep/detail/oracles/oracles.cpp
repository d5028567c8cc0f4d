#include "harness/sweep/detail/oracles/oracles.h"

#include <algorithm>
#include <cmath>
#include <regex>
#include <set>

#include "harness/sweep/detail/cases/legality.h"
#include "ir/core/calls.h"
#include "ir/core/same_ir.h"
#include "ir/core/search.h"
#include "schedule/trace.h"

namespace tirproof::detail::sweep {
namespace {

bool calls_maths(const Function& function) {
  return any_expr(function.body, [](const Expr& node) {
    const PureCall* call = node.op() == Op::Call ? find_pure_call(node.name()) : nullptr;
    return call != nullptr && call->kind == CallKind::Maths;
  });
}

std::set<Type> stored_types(const Function& function) {
  std::set<Type> types;
  visit(function.body, [&](const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>()) types.insert(store->buffer->type);
  });
  return types;
}

// The code is that of a proved kernel, with guard pages in place of its checks.
Executable compiled_for(const Target& target, const Function& function, bool optimize) {
  return target.compile(function, {.safety = {.in_bounds = true},
                                   .threads = optimize ? 3 : 1,
                                   .optimize = optimize,
                                   .guard_pages = true});
}

/// Why the target does not take the function, without the names and numbers of this case; empty if it does.
std::string refusal_of(const Target& target, const Function& function) {
  const auto general = [&](const Error& error) {
    static const std::regex particular(R"(`[^`]*`|"[^"]*"|\([^)]*\)|\S*[0-9_]\S*)");
    return target.name + " refuses it: " + std::regex_replace(error.cause(), particular, "...");
  };
  try {
    if (target.require_support != nullptr) target.require_support(function);
  } catch (const InputError& error) {
    return general(error);
  } catch (const Unsupported& error) {
    return general(error);
  }
  return {};
}

struct Oracles {
  const SizedProgram& sized;
  const Function& after;
  const Verdict& verdict;
  const Target* target;
  bool optimize;
  CaseResult& result;
  Executable executable = {};
  std::optional<FailingInput> failing_input = {};

  std::optional<FailingInput> run() {
    try {
      result.finding = verdict.outcome == Outcome::Refuted ? check_refutation() : check_result();
    } catch (const Unsupported&) {
      // The oracles agree if none of them models the program.
      if (verdict.outcome != Outcome::Unknown || verdict.doubt != UnknownReason::Unmodelled) throw;
    }
    if (executable) result.ran_on = target->name;
    return std::move(failing_input);
  }

  // What is proved matches Eigen. What is unknown does too, if the interpreter finds it right.
  std::optional<Finding> check_result() {
    if (!passes(sized.integers())) return wrong_proof();
    compile();
    for (const TestVector* test : {&sized.integers(), &sized.reals()}) {
      Arguments results = test->inputs;
      std::optional<RunFailure> wrong = executable(results);
      if (const std::optional<Fault> mismatch = test->mismatch(after, results); mismatch && !wrong)
        wrong = RunFailure::of(*mismatch);
      if (wrong && !passes(*test)) return wrong_proof();
      if (wrong) return wrong_code(wrong->summary);
      if (test == &sized.reals() && verdict.outcome == Outcome::Proved &&
          verdict.equivalence == Equivalence::Exact)
        return check_exactness(results);
    }
    return std::nullopt;
  }

  std::optional<Finding> check_exactness(const Arguments& compiled) const {
    const auto results_of = [&](const Function& function, const Target& where) {
      Arguments results = sized.reals().inputs;
      compiled_for(where, function, false)(results);
      return results;
    };
    const Target& interpreter = target_named("interp");
    const Arguments before = results_of(sized.function(), interpreter);
    if (!differing_bits(after, compiled, before)) return std::nullopt;
    if (const auto difference = differing_bits(after, results_of(after, interpreter), before))
      return Finding{"not-exact", "proved exact, but " + *difference};
    if (optimize || !target->rounds_like_interpreter) return std::nullopt;
    // A back end may have maths functions of its own, but they may not change with the schedule.
    const bool own_maths = calls_maths(after);
    if (own_maths &&
        !(is_meant_for_target(sized.function()) && refusal_of(*target, sized.function()).empty()))
      return std::nullopt;
    const auto difference =
        differing_bits(after, compiled, own_maths ? results_of(sized.function(), *target) : before);
    return difference ? std::optional(wrong_code("with contraction off " + *difference)) : std::nullopt;
  }

  // A refutation's inputs show a fault in the interpreter, and a wrong value in the compiled code too.
  std::optional<Finding> check_refutation() {
    const Counterexample& counterexample = *verdict.counterexample;
    const std::string claim = fmt::format("refuted because {}", counterexample.fault.summary);
    const TestVector test = sized.test_vector(counterexample_arguments(counterexample, sized.function()));
    const bool looks_right = passes(test);
    if (looks_right && rounds_more(test)) return std::nullopt;
    if (counterexample.in == Side::Before || looks_right)
      return Finding{"false-alarm",
                     fmt::format("{}, but on those inputs it matches {}", claim, sized.reference_name())};
    if (failing_input->fault.kind != FaultKind::Value) return std::nullopt;
    compile();
    Arguments results = test.inputs;
    if (executable(results) || test.mismatch(after, results)) return std::nullopt;
    return wrong_code(fmt::format("it matches {}, though {}", sized.reference_name(), claim));
  }

  // A narrower buffer changes the result for real, even where that stays within the bound.
  bool rounds_more(const TestVector& test) const {
    Arguments was = test.inputs, is = test.inputs;
    interpret(sized.function(), was);
    interpret(after, is);
    return stored_types(after) != stored_types(sized.function()) && differing_bits(after, is, was);
  }

  bool passes(const TestVector& test) {
    const std::optional<Fault> fault = test.failure_of(after);
    if (fault) failing_input = FailingInput{test, *fault};
    return !fault;
  }

  // This goes by the table and the function alone, so a back end cannot turn a case away uncounted.
  bool is_meant_for_target(const Function& function) const {
    using enum Target::Schedules;
    return target->compile != nullptr &&
           target->schedules != (has_thread_bindings(function.body) ? Cpu : Gpu);
  }

  // The interpreter runs what the target does not.
  void compile() {
    const bool meant = is_meant_for_target(after);
    if (meant) result.unbuilt = refusal_of(*target, after);
    if (!meant || !result.unbuilt.empty()) target = &target_named("interp");
    executable = compiled_for(*target, after, optimize);
  }

  std::optional<Finding> wrong_proof() const {
    if (verdict.outcome != Outcome::Proved) return std::nullopt;
    return Finding{
        "wrong-proof",
        fmt::format("proved, but against {}: {}", sized.reference_name(), failing_input->fault.summary),
        to_string(failing_input->fault.kind)};
  }

  Finding wrong_code(const std::string& how) const {
    return {"wrong-code", fmt::format("on {}, unlike in the interpreter, {}", target->name, how)};
  }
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

std::int64_t first_failing(std::int64_t most, const std::function<bool(std::int64_t)>& fails) {
  for (std::int64_t passing = 0; most - passing > 1;) {
    const std::int64_t middle = (passing + most) / 2;
    (fails(middle) ? most : passing) = middle;
  }
  return most;
}

std::optional<FailingInput> check_verdict(const SizedProgram& sized, const Function& after,
                                          const Verdict& verdict, const Target& target, bool optimize,
                                          CaseResult& result) {
  return Oracles{sized, after, verdict, &target, optimize, result}.run();
}

std::optional<Finding> blame_legal_step(const Schedule& schedule,
                                        const std::vector<Instruction>& instructions,
                                        const TestVector& test) {
  const std::vector<Step>& steps = schedule.steps();
  std::size_t faulty = steps.size();
  std::optional<Fault> fault = test.failure_of(schedule.function());
  while (faulty-- > 0) {
    const std::optional<Fault> earlier = test.failure_of(steps[faulty].before);
    if (!earlier) break;
    fault = earlier;
  }
  if (faulty >= steps.size() || !fault ||
      !is_surely_legal({instructions.data(), faulty + 1}, steps[faulty].before))
    return std::nullopt;
  return Finding{"wrong-step",
                 fmt::format("{} is legal here, but after it {}", steps[faulty].text, fault->summary),
                 instructions[faulty].primitive};
}

std::optional<Finding> check_round_trips(const Function& before, const Schedule& schedule,
                                         const TestCase& test_case) {
  const Dialect dialect = test_case.old_dialect ? Dialect::Tvm020 : Dialect::Current;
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
    if (test_case.json_trace) {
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
