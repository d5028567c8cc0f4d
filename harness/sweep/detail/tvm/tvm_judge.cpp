// A difference is traced in two ways. First the interpreter runs what each of TVM's passes made, as far as we
// can read that. It sees an unwritten read or an overrun for certain, where a kernel shows one only by luck.
// If all of those are right, TVM builds the program again with more and more of its optional passes, by
// bisection, until one turns a right kernel into a wrong one. tvm_faults.cpp then says whose fault that is.
#include "harness/sweep/detail/tvm/tvm_judge.h"

#include <fmt/format.h>

#include <cmath>
#include <functional>

#include "harness/sweep/detail/oracles/judge.h"
#include "harness/sweep/detail/tvm/tvm_faults.h"
#include "ir/core/visit.h"
#include "ir/formats/tvmscript.h"

namespace tirproof::detail::sweep {
namespace {

using Steps = std::optional<std::int64_t>;

std::optional<std::string> wrong_result(const Function& function, const TvmBuild& build, std::size_t run,
                                        const Probe& probe) {
  if (!build.unbuilt.empty()) return std::nullopt;
  if (run >= build.results.size()) return "its kernel " + build.mishap;
  const std::optional<Fault> mismatch = probe.mismatch(function, build.results[run]);
  return mismatch ? std::optional(mismatch->summary) : std::nullopt;
}

Function without_annotations(Function function) {
  const auto stripped = [](const Stmt& stmt, auto copy) {
    if (copy.annotations.empty()) return stmt;
    copy.annotations.clear();
    return stmt.with(std::move(copy));
  };
  function.body = rewrite(function.body, [&](const Stmt& stmt) {
    if (const auto* loop = stmt.as<For>()) return stripped(stmt, *loop);
    return stmt.as<Block>() != nullptr ? stripped(stmt, *stmt.as<Block>()) : stmt;
  });
  return function;
}

class BuildJudge {
public:
  BuildJudge(TvmProcess& tvm, const Specimen& specimen, const TvmProgram& program, const Function& after,
             std::chrono::milliseconds timeout)
      : tvm_(tvm), specimen_(specimen), program_(program), after_(after), timeout_(timeout) {}

  BuildJudgement run(Equivalence equivalence) {
    const std::vector<const Probe*> probes = {&specimen_.integers(), &specimen_.reals()};
    const TvmBuild build = tvm_.build(program_, {probes[0]->inputs, probes[1]->inputs}, timeout_);
    if (!build.unbuilt.empty()) return {build.unbuilt};
    for (std::size_t run = 0; run < probes.size(); ++run) {
      if (const std::optional<std::string> how = wrong_result(after_, build, run, *probes[run]))
        return {.wrong = trace_wrong_result(*probes[run], *how)};
    }
    if (equivalence != Equivalence::Exact) return {};
    // TVM has its own maths functions and its own bfloat16, so only its build of BEFORE settles a difference.
    Arguments interpreted = specimen_.reals().inputs;
    interpret(specimen_.function(), interpreted);
    if (!differing_bits(after_, build.results[1], interpreted)) return {};
    const std::optional<std::string> how = unlike_before(build.results[1], {});
    if (!how) return {};
    const auto is_wrong = [&](Steps steps) {
      const TvmBuild partial = tvm_.build(program_, {specimen_.reals().inputs}, timeout_, steps);
      return !partial.results.empty() && unlike_before(partial.results[0], steps);
    };
    return {.wrong = classed("not-exact", "proved exact, but built by TVM, " + *how, bisect(is_wrong),
                             specimen_.reals())};
  }

private:
  std::optional<std::string> unlike_before(const Arguments& results, Steps steps) {
    const TvmBuild before = tvm_.build({specimen_.function()}, {specimen_.reals().inputs}, timeout_, steps);
    return before.results.empty() ? std::nullopt : differing_bits(after_, results, before.results[0]);
  }

  WrongBuild trace_wrong_result(const Probe& probe, const std::string& how) {
    const auto is_wrong = [&](Steps steps) {
      return wrong_result(after_, tvm_.build(program_, {probe.inputs}, timeout_, steps), 0, probe)
          .has_value();
    };
    const std::vector<TvmStage> stages = tvm_.lower(program_, timeout_);
    const std::optional<Culprit> interpreted = first_faulty_stage(stages, probe);
    Culprit culprit = interpreted ? *interpreted : bisect(is_wrong);
    if (!stages.empty() && stages.back().pass == "FlattenBuffer") culprit.flattened = stages.back().text;
    if (const Function plain = without_annotations(after_); !plain.body.same_as(after_.body)) {
      const TvmBuild build = tvm_.build({plain}, {probe.inputs}, timeout_);
      culprit.needs_annotations = build.unbuilt.empty() && !wrong_result(plain, build, 0, probe);
    }
    return classed("wrong-proof", "proved, but built by TVM, " + how, culprit, probe);
  }

  static std::optional<Culprit> first_faulty_stage(const std::vector<TvmStage>& stages, const Probe& probe) {
    for (const TvmStage& stage : stages) {
      try {
        const Function lowered = read_tvmscript(source_from_text(stage.text, stage.pass)).function();
        if (std::optional<Fault> fault = probe.failure_of(lowered))
          return Culprit{stage.pass, std::move(fault)};
      } catch (const InputError&) {
        break;
      } catch (const Unsupported&) {
        break;
      }
    }
    return std::nullopt;
  }

  Culprit bisect(const std::function<bool(Steps)>& is_wrong) {
    if (is_wrong(0)) return {};
    const std::vector<std::string> steps = tvm_.optional_steps();
    std::int64_t wrong = std::ssize(steps);
    for (std::int64_t right = 0; wrong - right > 1;) {
      const std::int64_t middle = (right + wrong) / 2;
      (is_wrong(middle) ? wrong : right) = middle;
    }
    // A kernel that is wrong only now and then would send the search anywhere.
    if (!is_wrong(wrong) || is_wrong(wrong - 1)) return {.pass = kUnsteady};
    return {.pass = steps[wrong - 1]};
  }

  WrongBuild classed(const char* if_ours, const std::string& how, const Culprit& culprit,
                     const Probe& probe) const {
    const std::string evidence =
        culprit.fault ? fmt::format("In what its pass {} makes, {}", culprit.pass, culprit.fault->summary)
        : culprit.pass.empty()      ? "It is so without any pass that can be left out"
        : culprit.pass == kUnsteady ? "The result changes from one run to the next"
                                    : fmt::format("The kernel is right until {} is turned on", culprit.pass);
    const std::string detail = fmt::format(
        "{}\n{}.{}", how, evidence, culprit.needs_annotations ? " Without its annotations it is right." : "");
    if (const std::optional<TvmFault> fault = tvm_fault_of(culprit, after_)) {
      return {
          {kMiscompile, fmt::format("{}\nThis is TVM's fault `{}`: {}.", detail, fault->name, fault->summary),
           fault->name},
          fault->pass,
          probe.inputs};
    }
    const std::string clue = fmt::format("tvm {} {}", culprit.pass.empty() ? "lowering" : culprit.pass,
                                         to_string(culprit.fault ? culprit.fault->kind : FaultKind::Value));
    return {
        {if_ours,
         detail + "\nNo known fault of TVM's explains it, so our reading of the program is not TVM's.", clue},
        culprit.pass,
        probe.inputs};
  }

  TvmProcess& tvm_;
  const Specimen& specimen_;
  const TvmProgram& program_;
  const Function& after_;
  std::chrono::milliseconds timeout_;
};

}  // namespace

BuildJudgement judge_tvm_build(TvmProcess& tvm, const Specimen& specimen, const TvmProgram& program,
                               const Function& after, Equivalence equivalence,
                               std::chrono::milliseconds timeout) {
  return BuildJudge(tvm, specimen, program, after, timeout).run(equivalence);
}

std::string try_in_tvm(TvmProcess& tvm, const Specimen& specimen, const TvmProgram& program,
                       std::chrono::milliseconds timeout) {
  const TvmBuild build = tvm.build(program, {specimen.integers().inputs, specimen.reals().inputs}, timeout);
  if (!build.unbuilt.empty()) return "unbuilt";
  const bool wrong = wrong_result(program.function, build, 0, specimen.integers()) ||
                     wrong_result(program.function, build, 1, specimen.reals());
  return wrong ? "wrong" : "right";
}

Confirmation confirm_in_tvm(TvmProcess& tvm, const TvmProgram& program, const Arguments& inputs,
                            std::chrono::milliseconds timeout) {
  constexpr double kTolerance = 1e-4;
  const TvmBuild before = tvm.build({program.function}, {inputs}, timeout);
  const TvmBuild after = tvm.build(program, {inputs}, timeout);
  if (!after.unbuilt.empty()) return {false, after.unbuilt + "."};
  if (before.results.empty()) return {false, "TVM does not run the unscheduled program."};
  if (after.results.empty()) return {true, fmt::format("Compiled with TVM and run, it {}.", after.mishap)};
  for (std::size_t p = 0; p < inputs.size(); ++p) {
    for (std::int64_t i = 0; i < inputs[p].size(); ++i) {
      const double was = before.results[0][p].get(i);
      const double is = after.results[0][p].get(i);
      if (is == was || std::abs(is - was) <= kTolerance * (1 + std::abs(was)) ||
          (std::isnan(is) && std::isnan(was)))
        continue;
      return {true, fmt::format(
                        "Compiled with TVM and run, element {} of argument {} is {:g} before and {:g} after.",
                        i, p, was, is)};
    }
  }
  return {false, "Compiled with TVM and run, both gave the same results."};
}

}  // namespace tirproof::detail::sweep
