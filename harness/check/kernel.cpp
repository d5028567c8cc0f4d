#include "harness/check/kernel.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/check/detail/functions.h"
#include "harness/check/file_proof.h"
#include "harness/check/program.h"
#include "harness/check/safety.h"
#include "ir/core/specialize.h"
#include "ir/formats/python/lexer.h"
#include "ir/formats/tvmscript.h"
#include "ir/gpu/launch.h"
#include "ir/gpu/tile_kernel.h"
#include "schedule/trace.h"
#include "support/document.h"

namespace tirproof::detail::check {
namespace {

Function original_of(const Schedule& schedule) {
  const Function& now = schedule.function();
  const auto first = std::ranges::find(schedule.steps(), now.name, &Step::function);
  return first != schedule.steps().end() ? first->before : now;
}

bool is_to_be_fused(const Function& function, const ProgramSources& sources, const KernelOptions& options) {
  const FuseOptions& fusion = options.fusion;
  if (!fusion.tile_sizes.empty() || fusion.reduction_tile_size || fusion.allow_split) return true;
  if (options.fusing == Fusing::All)
    return find_attribute(function.attributes, graph::kTiledAttribute) == nullptr;
  return options.fusing == Fusing::Graphs && is_unfused_graph(function) && !sources.schedule;
}

ProofOptions at_sizes(ProofOptions options, const Sizes& known) {
  for (const auto& [name, value] : known) {
    // A name from TVM's JSON may be any text, which an assumption could not spell.
    if (python::to_identifier(name) == name)
      options.assumptions.push_back(fmt::format("{} == {}", name, value));
  }
  return options;
}

}  // namespace

Schedule load_schedule(const ProgramSources& sources, const ProofOptions& options) {
  if (!sources.schedule) {
    Schedule schedule(read_program(sources.program, sources.given.get()));
    if (!options.function.empty()) schedule.work_on(options.function);
    return schedule;
  }
  std::vector<FileSchedule> all = load_schedules(sources, options);
  if (all.size() > 1) {
    std::string list;
    for (std::size_t i = 0; i < all.size(); ++i)
      list += fmt::format("\n  {}:{}  {} ({})", sources.schedule->name(), i + 1, all[i].program,
                          line_name(all[i].pos));
    throw InputError(
        fmt::format("{} has {} schedules; name one of them:{}", sources.schedule->name(), all.size(), list));
  }
  if (all[0].obstacle) throw InputError(*all[0].obstacle);
  if (!options.function.empty()) all[0].schedule->module().function(options.function);
  return std::move(*all[0].schedule);
}

Module load_module(const ProgramSources& sources, const ProofOptions& options) {
  return sources.schedule ? load_schedule(sources, options).module()
                          : read_program(sources.program, sources.given.get());
}

Kernel load_kernel(const ProgramSources& sources, KernelOptions options) {
  const Schedule schedule = load_schedule(sources, options.proof);
  options.proof.lowering = Lowering::Tirproof;
  options.proof.function = schedule.function().name;
  Kernel kernel{original_of(schedule), schedule.function(), options};
  for (const Step& step : schedule.steps())
    if (step.layout && step.function == kernel.function.name) kernel.layouts.push_back(step);
  kernel.function.root();  // It throws for a function that is not modelled.
  if (options.proof.assume_barriers) kernel.function = with_assumed_barriers(std::move(kernel.function));
  require_options_apply({&kernel.original}, options.proof);
  // The lowered form has the parameters as the schedule lays them out.
  for (const Step& step : schedule.steps()) {
    if (step.layout && step.function == kernel.original.name)
      extend_options(kernel.options.proof, kernel.original, step);
  }
  const bool fuses = is_to_be_fused(kernel.function, sources, options);
  if (fuses) {
    FusedGraph fused = fuse_graph(kernel.function, options.fusion);
    kernel.function = std::move(fused.function);
    kernel.splits = std::move(fused.splits);
  }
  if (options.unchecked || (!fuses && schedule.steps().empty())) return kernel;
  Prover prover;
  kernel.proof = fuses ? prove_modules(prover, {{kernel.original}}, {{kernel.function}}, options.proof)
                       : prove_schedule(prover, schedule, options.proof);
  if (kernel.proof->outcome() != Outcome::Proved) throw Unproved{*kernel.proof};
  return kernel;
}

std::vector<Precondition> Kernel::preconditions() const {
  return preconditions_of(function, options.proof.assumptions);
}

SafetyResult Kernel::safety(const Sizes& known) const {
  if (options.unchecked) return {};
  const ProofOptions given = at_sizes(options.proof, known);
  // "Unchanged" is said without looking at the function.
  const auto is_unchanged = [](const FunctionProof& each) { return each.verdict.unchanged; };
  return safety_of(function, given, proof && std::ranges::none_of(proof->functions, is_unchanged));
}

Proof Kernel::prove_lowered(const Source& text, const Sizes& known) const {
  const Function before = specialized(original, {}, known).first, after = read_tvmscript(text).function();
  ProofOptions given = at_sizes(options.proof, known);
  given.assume_barriers = false;
  Prover prover;
  return prove_each(prover, Subject::Pair, 1, 1,
                    [&](Prover& own, std::size_t) { return prove_pair(own, before, after, given); });
}

}  // namespace tirproof::detail::check
