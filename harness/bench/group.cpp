#include "harness/bench/group.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <filesystem>
#include <set>

#include "backends/llvm/cpu.h"
#include "harness/bench/detail/graph_variants.h"
#include "harness/check/program.h"
#include "harness/check/safety.h"
#include "harness/check/text.h"
#include "harness/measure/data.h"
#include "harness/measure/work.h"
#include "harness/workloads/workloads.h"
#include "schedule/trace.h"
#include "verify/check.h"

namespace tirproof::detail::bench {
namespace {

namespace fs = std::filesystem;

/// The naive program and the user's files, each under its stem, or its path where stems collide.
std::vector<Variant> given_variants(const Options& options, const Sizes& constants) {
  std::vector<Variant> variants{{std::string(kNaive)}};
  for (const bool is_scheduled : {false, true}) {
    for (const std::string& file : is_scheduled ? options.afters : options.schedules) {
      const std::string stem = fs::path(file).stem().string();
      const bool taken = std::ranges::count(variants, stem, &Variant::name) != 0;
      variants.push_back(
          {taken ? file : stem, with_constants(source_from_file(file), constants), is_scheduled});
    }
  }
  return variants;
}

BenchGroup group_of_file(const std::string& file, const Options& options) {
  if (!options.shapes.empty()) {
    throw InputError(
        fmt::format("--shape is for workloads: give the symbolic sizes of {} with --size", file));
  }
  BenchGroup group{.module = read_program(source_from_file(file)), .variants = given_variants(options, {})};
  group.program = group.module.function(options.proof.function);
  group.program.root();
  if (is_unfused_graph(group.program) && group.variants.size() == 1)
    group.variants = graph_variants(group.program, options);
  group.workload = group.program.name == "main" ? fs::path(file).stem().string() : group.program.name;
  group.shape = shape_label(group.program, options.sizes);
  return group;
}

/// How many times larger or smaller each size is, summed as logarithms.
double distance(const Sizes& a, const Sizes& b) {
  double sum = 0;
  for (const auto& [name, value] : a) sum += std::abs(std::log1p(value) - std::log1p(b.at(name)));
  return sum;
}

/// The ladder's runs. At a shape that the ladder lacks, the variants are those of the nearest that it has.
std::vector<LadderRun> runs_of(const Workload& workload, std::string_view target, const Options& options) {
  std::vector<LadderRun> ladder = workload.ladder(target);
  const bool wants_quick = options.quick && options.shapes.empty() &&
                           (options.workloads.empty() || std::ranges::any_of(ladder, &LadderRun::quick));
  std::erase_if(ladder, [&](const LadderRun& run) { return run.quick != wants_quick; });
  if (options.shapes.empty()) return ladder;
  std::vector<LadderRun> runs;
  for (const std::string& shape : options.shapes) {
    const Sizes sizes = workload.parse_shape(shape);
    const auto nearest = std::ranges::min_element(
        ladder, {}, [&](const LadderRun& run) { return distance(run.sizes, sizes); });
    runs.push_back({sizes, ladder.empty() ? std::vector{std::string(kNaive)} : nearest->variants});
  }
  return runs;
}

void add_groups(const std::string& name, std::string_view target, const Options& options,
                const Sizes& machine, std::vector<BenchGroup>& groups) {
  const Workload workload = load_workload(name);
  const std::vector<LadderRun> runs = runs_of(workload, target, options);
  if (runs.empty() && !options.workloads.empty()) {
    throw InputError(fmt::format("{} has no {} ladder: give a --shape ({}) and a --schedule", workload.name,
                                 target, fmt::join(workload.sizes, "x")));
  }
  std::error_code missing;
  const bool in_corpora =
      fs::equivalent(workload.folder, corpora_folder() / "workloads" / workload.name, missing);
  // On a GPU even the simplest kernel has to bind its loops.
  const bool naive_is_scheduled = target == "cuda";
  for (const LadderRun& run : runs) {
    BenchGroup group{workload.name, workload.shape_text(run.sizes)};
    if (in_corpora) group.library_sizes = run.sizes;
    group.module = read_program(workload.program(run.sizes));
    group.program = group.module.function(options.proof.function);
    Sizes constants = run.sizes;
    constants.insert(machine.begin(), machine.end());
    group.variants = given_variants(options, constants);
    const bool follows_ladder = group.variants.size() == 1;
    // The ladder leaves the naive program out where it would take too long.
    if (naive_is_scheduled || std::ranges::count(run.variants, kNaive) == 0)
      group.variants.erase(group.variants.begin());
    for (const std::string& rung : run.variants) {
      if (follows_ladder && (naive_is_scheduled || rung != kNaive))
        group.variants.push_back({rung, workload.schedule(target, rung, constants)});
    }
    groups.push_back(std::move(group));
  }
}

Proof prove_scheduled(Prover& prover, const BenchGroup& group, const Variant& variant, ProofOptions options,
                      ProvedVariant& result) {
  options.function = group.program.name;
  if (variant.fusion) {
    result.function = fuse_graph(group.program, *variant.fusion).function;
    result.entry.choice = fusion_flags(*variant.fusion);
    return prove_modules(prover, {{group.program}}, {{*result.function}}, options);
  }
  if (variant.is_scheduled) {
    const Module after = read_program(variant.source);
    if (group.module.functions.size() == 1 && after.functions.size() == 1) options.function.clear();
    result.function = after.function(options.function);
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

// An empty kernel makes the checks that a kernel makes on entry.
void require_assumptions(const BenchGroup& group, const Options& options) {
  const Safety safety{.preconditions = preconditions_of(group.program, options.proof.assumptions)};
  if (safety.preconditions.empty()) return;
  Function entry = group.program;
  entry.body = Stmt(Block{.name = "root", .body = make_sequence({})});
  Arguments arguments = benchmark_arguments(group.program, options.sizes);
  try {
    CpuKernel(entry, {.threads = 1, .optimization = Optimization::Quick, .safety = safety})(arguments);
  } catch (const KernelFault& fault) {
    throw InputError(fmt::format("{}/{} would run outside what is proved: {}", group.workload, group.shape,
                                 fault.cause()));
  }
}

}  // namespace

std::vector<BenchGroup> plan_groups(const Session& session, std::string_view target,
                                    const std::vector<std::string>& baselines, const Sizes& machine) {
  const Options& options = session.options();
  if (options.workloads.size() != 1 &&
      options.schedules.size() + options.afters.size() + options.shapes.size() > 0) {
    throw InputError("--schedule, --after and --shape need exactly one workload or program");
  }
  std::vector<BenchGroup> groups;
  for (const std::string& name : options.workloads.empty() ? workload_names() : options.workloads) {
    std::error_code missing;
    if (!options.workloads.empty() && fs::exists(name, missing) && !fs::is_directory(name, missing)) {
      groups.push_back(group_of_file(name, options));
    } else {
      add_groups(name, target, options, machine, groups);
    }
  }
  if (options.workloads.empty() && !options.bundle.empty() && !options.quick) {
    const fs::directory_iterator graphs(corpora_folder() / "graph-workloads");
    for (const fs::path& graph : std::set<fs::path>(begin(graphs), end(graphs))) {
      // Only with its own tile sizes, since the assembler takes minutes over some larger ones.
      std::erase_if(groups.emplace_back(group_of_file(graph, options)).variants, [](const Variant& variant) {
        return variant.fusion && (!variant.fusion->tile_sizes.empty() || variant.fusion->reduction_tile_size);
      });
    }
  }
  if (groups.empty()) throw InputError(fmt::format("no workload has a {} ladder for this run", target));
  const std::string example =
      fmt::format("{}/{}/{}", groups[0].workload, groups[0].shape,
                  groups[0].variants.empty() ? kNaive : groups[0].variants.back().name);
  for (BenchGroup& group : groups) {
    std::erase_if(group.variants, [&](const Variant& variant) {
      return !session.wants(group.workload, group.shape, variant.name);
    });
  }
  std::erase_if(groups, [&](const BenchGroup& group) {
    const auto wanted = [&](const std::string& name) {
      return session.wants(group.workload, group.shape, name);
    };
    return group.variants.empty() && (!group.library_sizes || std::ranges::none_of(baselines, wanted));
  });
  if (groups.empty()) {
    throw InputError(
        fmt::format("the filter `{}` matches nothing; names look like {}", options.filter, example));
  }
  for (const BenchGroup& group : groups) require_assumptions(group, options);
  return groups;
}

Entry entry_for(const BenchGroup& group, std::string variant, const Options& options) {
  const Work work = work_of(group.program, options.sizes);
  return {.workload = group.workload,
          .shape = group.shape,
          .variant = std::move(variant),
          .flops = work.operations,
          .bytes = work.bytes};
}

ProvedVariant prove_variant(Prover& prover, const BenchGroup& group, const Variant& variant,
                            const Options& options) {
  ProvedVariant result{entry_for(group, variant.name, options), group.program};
  result.entry.baseline = variant.source == nullptr && !variant.fusion;
  if (result.entry.baseline) {
    settle_safety(result, options, /*examined=*/group.library_sizes.has_value());
    return result;
  }
  const Proof proof = prove_scheduled(prover, group, variant, options.proof, result);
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
