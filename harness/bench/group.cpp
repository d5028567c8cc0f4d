#include "harness/bench/group.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "harness/bench/detail/graph_variants.h"
#include "harness/check/options.h"
#include "harness/check/program.h"
#include "harness/check/safety.h"
#include "harness/check/text.h"
#include "schedule/trace.h"

namespace tirproof::detail::bench {
namespace {

Proof prove_scheduled(Prover& prover, const BenchGroup& group, const Variant& variant,
                      const ProofOptions& given, ProvedVariant& result) {
  ProofOptions options = proof_options(group, given);
  if (variant.fusion) {
    result.function = fuse_graph(group.program, *variant.fusion).function;
    result.entry.choice = fusion_flags(*variant.fusion);
    return prove_modules(prover, {{group.program}}, {{*result.function}}, options);
  }
  if (variant.is_scheduled) {
    const Module after = read_program(variant.source);
    if (group.module.functions.size() == 1 && after.functions.size() == 1) options.function.clear();
    result.function = after.function(options.function);
    result.layouts = variant.layouts;
    for (const Step& step : variant.layouts) check::extend_options(options, group.program, step);
    return prove_modules(prover, group.module, after, options);
  }
  Schedule schedule(group.module);
  schedule.work_on(group.program.name);
  for (const auto& intrinsic : options.intrinsics) schedule.add_intrinsic(intrinsic);
  apply_script(schedule, variant.source);
  result.function = schedule.module().function(group.program.name);
  for (const Step& step : schedule.steps()) {
    if (step.layout && step.function == group.program.name) result.layouts.push_back(step);
  }
  return prove_schedule(prover, schedule, options);
}

/// A name from TVM's JSON may be any text, which an assumption could not spell.
bool is_identifier(const std::string& name) {
  return std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
         std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

/// `examined` is false if no proof has looked into the function.
void settle_safety(ProvedVariant& variant, const Options& options, bool examined) {
  // It runs at these sizes alone.
  ProofOptions own = options.proof;
  for (const Var& size : variant.function->sizes) {
    const auto given = options.sizes.find(size.name());
    if (given != options.sizes.end() && is_identifier(size.name()))
      own.assumptions.push_back(fmt::format("{} == {}", size.name(), given->second));
  }
  SafetyResult found = check::safety_of(*variant.function, own, examined);
  variant.safety = std::move(found.safety);
  if (!found.fault || !check::forbids_compiling(found.fault->fault, *variant.function)) return;
  variant.entry.verdict = to_string(Outcome::Refuted);
  variant.entry.equivalence.reset();
  variant.entry.note = found.fault->fault.summary;
  variant.function.reset();
}

}  // namespace

std::string built_by_tvm(std::string_view variant) { return fmt::format("{}-{}", kTvm, variant); }

ProofOptions proof_options(const BenchGroup& group, ProofOptions options) {
  options.function = group.program.name;
  options.algebraic |= group.grade.algebraic && !options.exact;
  options.ignore_casts |= group.grade.ignore_casts && !options.exact;
  return options;
}

Entry entry_for(const BenchGroup& group, std::string variant, const Options& options) {
  const Work work = work_of(group.program, options.sizes);
  return {.suite = group.suite,
          .layer = group.layer,
          .workload = group.workload,
          .shape = group.shape,
          .digest = group.digest,
          .variant = std::move(variant),
          .flops = work.operations,
          .bytes = work.bytes,
          .arithmetic = work.arithmetic};
}

ProvedVariant prove_variant(Prover& prover, const BenchGroup& group, const Variant& variant,
                            const Options& options) {
  ProvedVariant result{entry_for(group, variant.name, options), group.program};
  if (!variant.why_absent.empty()) {
    result.function.reset();
    result.entry.note = variant.why_absent;
    if (variant.failed) result.entry.verdict = to_string(Outcome::Unknown);
    return result;
  }
  result.entry.baseline = variant.source == nullptr && !variant.fusion;
  if (result.entry.baseline) {
    settle_safety(result, options, /*examined=*/group.in_corpora);
    return result;
  }
  Proof proof;
  try {
    proof = prove_scheduled(prover, group, variant, options.proof, result);
  } catch (const InputError& error) {
    if (group.suite.empty()) throw;
    throw InputError(fmt::format("on {}: {}", result.entry.problem(), error.cause()), error.pos());
  }
  result.entry.verdict = to_string(proof.outcome());
  result.entry.proof_seconds = proof.seconds;
  if (const FunctionProof* failure = proof.failure()) {
    const std::string text = check::verdict_text(*failure, /*colour=*/false);
    result.entry.note = text.substr(0, text.find('\n'));
    if (proof.outcome() == Outcome::Refuted || !options.time_unknown) result.function.reset();
  } else {
    result.entry.equivalence = proof.equivalence();
  }
  if (result.function)
    settle_safety(result, options, proof.failure() == nullptr && !proof.functions[0].verdict.unchanged);
  return result;
}

}  // namespace tirproof::detail::bench
