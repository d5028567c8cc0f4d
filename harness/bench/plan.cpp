// From the options to the groups that are timed.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>

#include "backends/llvm/cpu.h"
#include "backends/llvm/target.h"
#include "harness/bench/detail/graph_variants.h"
#include "harness/bench/detail/variants.h"
#include "harness/bench/group.h"
#include "harness/check/program.h"
#include "harness/measure/data.h"
#include "harness/workloads/named_program.h"
#include "harness/workloads/suites.h"
#include "ir/formats/tvmscript.h"
#include "support/files.h"
#include "verify/check.h"

namespace tirproof::detail::bench {
namespace {

namespace fs = std::filesystem;

/// Beyond this the naive program takes about a second, and is timed only on request.
constexpr double kMostNaiveOperations = 1e9;

/// How many times larger or smaller each size is, summed as logarithms.
double distance(const Sizes& a, const Sizes& b) {
  double sum = 0;
  for (const auto& [name, value] : a) sum += std::abs(std::log1p(value) - std::log1p(b.at(name)));
  return sum;
}

std::string digest_of(const Function& program, const Sizes& sizes) {
  std::string text = print_tvmscript(program);
  for (const Var& size : program.sizes) text += fmt::format(" {}", evaluate_size(size, sizes));
  return fmt::format("{:016x}", std::hash<std::string>()(text));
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
    throw InputError(fmt::format("{} would run outside what is proved: {}",
                                 entry_for(group, "", options).problem(), fault.cause()));
  }
}

class Planner {
public:
  Planner(const Session& session, std::string_view target, const std::vector<std::string>& libraries,
          const Sizes& machine)
      : session_(session),
        options_(session.options()),
        target_(target),
        libraries_(libraries),
        machine_(machine),
        maker_(session) {
    for (const std::string& text : options_.baselines) {
      if (text == kNaive || text == kTvm) continue;
      const NamedFile given = named_file(text);
      functions_.push_back(parse_baseline(given.name, given.file, {}));
    }
  }

  /// `only_default_tiles` is for a graph.
  void add_file(const std::string& file, bool only_default_tiles = false) {
    if (!options_.shapes.empty()) {
      throw InputError(
          fmt::format("--shape is for workloads: give the symbolic sizes of {} with --size", file));
    }
    BenchGroup group{.module = read_program(load_program(file).source), .variants = {{std::string(kNaive)}}};
    group.program = group.module.function(options_.proof.function);
    group.program.root();
    if (is_unfused_graph(group.program) && !maker_.has_given())
      group.variants = graph_variants(group.program, options_);
    std::erase_if(group.variants, [&](const Variant& variant) {
      return only_default_tiles && variant.fusion &&
             (!variant.fusion->tile_sizes.empty() || variant.fusion->reduction_tile_size);
    });
    group.workload = group.program.name == "main" ? fs::path(file).stem().string() : group.program.name;
    group.shape = shape_label(group.program, options_.sizes);
    for (const Var& size : group.program.sizes) group.sizes.push_back(evaluate_size(size, options_.sizes));
    name_apart(group, file);
    add(std::move(group), {});
  }

  void add_workload(const Workload& workload) {
    for (const LadderRun& run : runs_of(workload)) {
      BenchGroup group = group_of(workload, run.sizes, run.grade);
      // On a GPU even the simplest kernel has to bind its loops, and so is a rung like any other. A ladder
      // leaves the naive program out where it would take too long.
      const bool has_naive = std::ranges::count(run.variants, kNaive) != 0 &&
                             (options_.shapes.empty() ||
                              work_of(group.program, options_.sizes).operations <= kMostNaiveOperations);
      if (on_cpu() && (has_naive || asks_for(kNaive))) group.variants.push_back({std::string(kNaive)});
      bool tuned = false;
      for (const std::string& rung : run.variants) {
        if (maker_.has_given() || (on_cpu() && rung == kNaive)) continue;
        if (rung == kTuned && std::ranges::count(workload.schedule_names(target_), rung) == 0) {
          tuned = true;
        } else {
          group.variants.push_back(
              stored_variant(rung, workload.schedule(target_, rung, constants(run.sizes))));
        }
      }
      name_apart(group, workload.folder);
      add(std::move(group), {constants(run.sizes), tuned});
    }
  }

  void add_suite(const Suite& suite) {
    if (!on_cpu() && !maker_.has_given())
      throw InputError(fmt::format("{} has schedules for a CPU alone: give a --scheduler", suite.name));
    session_.note_input(suite.file);
    for (const Layer& layer : suite.layers) {
      BenchGroup group = group_of(layer.workload, layer.sizes, layer.grade);
      group.suite = suite.name;
      group.layer = layer.name;
      if (asks_for(kNaive)) group.variants.push_back({std::string(kNaive)});
      const fs::path stored = suite.stored_schedule(layer, cpu::find_target({}).cpu);
      session_.note_input(stored);
      add(std::move(group), {constants(layer.sizes), !maker_.has_given(), stored});
    }
  }

  std::vector<BenchGroup> finish() {
    if (example_.empty()) throw InputError(fmt::format("no workload has a {} ladder for this run", target_));
    if (groups_.empty()) {
      throw InputError(
          fmt::format("the filter `{}` matches nothing; names look like {}", options_.filter, example_));
    }
    for (const BenchGroup& group : groups_) require_assumptions(group, options_);
    return std::move(groups_);
  }

private:
  bool on_cpu() const { return target_ == "cpu"; }
  bool asks_for(std::string_view baseline) const {
    return std::ranges::count(options_.baselines, baseline) != 0;
  }

  /// Results are matched by workload and shape, so a second program of one name is NAME#2.
  void name_apart(BenchGroup& group, const fs::path& origin) {
    std::vector<fs::path>& origins = origins_[{group.workload, group.shape}];
    const fs::path own = resolve_links(origin);
    const auto place = std::ranges::find(origins, own) - origins.begin();
    if (place == std::ssize(origins)) origins.push_back(own);
    if (place > 0) group.workload += fmt::format("#{}", place + 1);
  }

  Sizes constants(Sizes sizes) const {
    sizes.insert(machine_.begin(), machine_.end());
    return sizes;
  }

  /// At a shape that the ladder lacks, the variants are those of the nearest that it has.
  std::vector<LadderRun> runs_of(const Workload& workload) const {
    std::vector<LadderRun> ladder = workload.ladder(target_);
    const bool is_named = !options_.workloads.empty();
    const bool wants_quick = options_.quick && options_.shapes.empty() &&
                             (!is_named || std::ranges::any_of(ladder, &LadderRun::quick));
    std::erase_if(ladder, [&](const LadderRun& run) { return run.quick != wants_quick; });
    if (ladder.empty() && is_named) {
      if (!on_cpu() && !maker_.has_given()) {
        throw InputError(fmt::format("{} has no {} ladder: give a --shape ({}) and a --schedule",
                                     workload.name, target_, fmt::join(workload.sizes, "x")));
      }
      const Sizes sizes =
          options_.shapes.empty() ? workload.default_sizes() : workload.parse_shape(options_.shapes[0]);
      ladder.push_back({sizes, {std::string(kNaive), std::string(kTuned)}});
    }
    if (options_.shapes.empty()) return ladder;
    std::vector<LadderRun> runs;
    for (const std::string& shape : options_.shapes) {
      const Sizes sizes = workload.parse_shape(shape);
      runs.push_back(*std::ranges::min_element(
          ladder, {}, [&](const LadderRun& run) { return distance(run.sizes, sizes); }));
      runs.back().sizes = sizes;
    }
    return runs;
  }

  BenchGroup group_of(const Workload& workload, const Sizes& sizes, Grade grade) const {
    try {
      workload.default_sizes();
    } catch (const InputError& error) {
      // The size may be for its schedules alone.
      session_.warn(error.cause());
    }
    for (const fs::path& file :
         {fs::path("program.py"), fs::path("workload.json"), fs::path(target_) / "ladder.json"})
      session_.note_input(workload.folder / file);
    BenchGroup group{.workload = workload.name, .shape = workload.shape_text(sizes), .grade = grade};
    for (const std::string& size : workload.sizes) group.sizes.push_back(sizes.at(size));
    std::error_code missing;
    group.in_corpora =
        fs::equivalent(workload.folder, corpora_folder() / "workloads" / workload.name, missing);
    group.module = read_program(workload.program(sizes));
    group.program = group.module.function(options_.proof.function);
    DeclaredBaselines declared = read_baselines(workload, sizes, group.program);
    group.op = declared.op;
    group.functions = std::move(declared.functions);
    return group;
  }

  /// Adds the variants and baselines that the options give, and applies the filter.
  void add(BenchGroup group, const VariantMaker::Request& request) {
    std::set<std::string> names(libraries_.begin(), libraries_.end());
    names.emplace(kNaive);
    group.digest = digest_of(group.program, options_.sizes);
    for (const Variant& variant : group.variants) {
      names.insert(variant.name);
      if (variant.source) session_.note_input(variant.source->name());
    }
    const auto wanted = [&](const std::string& name) { return session_.wants(group, name); };
    std::erase_if(group.variants, [&](const Variant& variant) { return !wanted(variant.name); });
    maker_.add_to(group, request, names);
    group.functions.insert(group.functions.end(), functions_.begin(), functions_.end());
    for (const BaselineFunction& function : group.functions) {
      session_.note_input(function.file);
      if (!names.insert(function.name).second) {
        throw InputError(fmt::format("the name `{}` is taken; give the baseline in {} another", function.name,
                                     function.file.string()));
      }
    }
    if (example_.empty())
      example_ = fmt::format("{}/{}", entry_for(group, "", options_).problem(), *names.begin());
    std::erase_if(group.functions, [&](const BaselineFunction& function) { return !wanted(function.name); });
    if (!group.variants.empty() || (on_cpu() && !group.functions.empty()) ||
        ((group.op || (!on_cpu() && group.in_corpora)) && std::ranges::any_of(libraries_, wanted)))
      groups_.push_back(std::move(group));
  }

  const Session& session_;
  const Options& options_;
  std::string_view target_;
  const std::vector<std::string>& libraries_;
  const Sizes& machine_;
  VariantMaker maker_;
  std::vector<BaselineFunction> functions_;
  std::map<std::pair<std::string, std::string>, std::vector<fs::path>> origins_;
  /// For a filter that matches nothing.
  std::string example_;
  std::vector<BenchGroup> groups_;
};

}  // namespace

std::vector<BenchGroup> plan_groups(const Session& session, std::string_view target,
                                    const std::vector<std::string>& libraries, const Sizes& machine) {
  const Options& options = session.options();
  const bool takes_corpora = options.workloads.empty() && options.suites.empty();
  if (options.workloads.size() != 1 && !options.shapes.empty())
    throw InputError("--shape needs exactly one workload");
  if (takes_corpora && options.schedules.size() + options.afters.size() + options.schedulers.size() > 0)
    throw InputError("--schedule, --after and --scheduler need a workload, a program or a --suite");
  Planner planner(session, target, libraries, machine);
  for (const std::string& name : takes_corpora ? workload_names() : options.workloads) {
    if (!takes_corpora && !names_a_workload(name)) {
      planner.add_file(name);
    } else {
      planner.add_workload(load_workload(name));
    }
  }
  std::map<std::string, fs::path> files;
  for (const std::string& name : options.suites) {
    const Suite suite = load_suite(name);
    if (const auto [earlier, is_new] = files.emplace(suite.name, suite.file); !is_new) {
      throw InputError(fmt::format("two suites are called `{}`: {} and {}", suite.name,
                                   earlier->second.string(), suite.file.string()));
    }
    planner.add_suite(suite);
  }
  if (takes_corpora && !options.bundle.empty() && !options.quick) {
    const fs::directory_iterator graphs(corpora_folder() / "graph-workloads");
    // The assembler takes minutes over some larger tiles.
    for (const fs::path& graph : std::set<fs::path>(begin(graphs), end(graphs)))
      planner.add_file(graph, /*only_default_tiles=*/true);
  }
  return planner.finish();
}

}  // namespace tirproof::detail::bench
