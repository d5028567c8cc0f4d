#include "harness/sweep/detail/schedule_suite.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/sweep/detail/saved_case.h"
#include "harness/sweep/detail/schedules/generators.h"
#include "harness/sweep/detail/schedules/valid_shapes.h"
#include "support/files.h"

namespace tirproof::detail::sweep {
namespace {

/// Raise it whenever a seed comes to mean other cases, so that old results are not resumed or merged with
/// new.
constexpr int kGeneratorVersion = 3;

/// Gives the version of TVM, if the options need one. What is missing is the user's to mend, and no finding.
std::string require_tools(const CaseOptions& options) {
  require_device(*options.target);
  const bool builds = options.target->lowering == Lowering::Tvm;
  if (!options.by_tvm && !builds && options.tvm_build.empty()) return {};
  TvmTasks tvm;
  if (builds) tvm.optional_steps();
  return tvm.version();
}

CaseResult run_case_isolated(const CaseOptions& options, const SizedProgram& sized,
                             const TestCase& test_case) {
  return run_isolated([&] { return CaseRunner(options).run(sized, test_case).result; }, options.timeout);
}

class ScheduleSuite : public Suite {
public:
  explicit ScheduleSuite(const SweepOptions& options)
      : options_(options.cases),
        sizes_(ranges_by_name(options.sizes)),
        shape_(options.shape),
        runner_(options_) {
    for (const std::string& name : options.workloads)
      programs_.push_back(load_program(name, options.function));
    for (const Reference& reference : references()) {
      if (options.workloads.empty()) programs_.push_back(load_program(reference.workload));
    }
    if (options.workloads.empty() && for_tvm())
      std::ranges::move(lowering_programs(), std::back_inserter(programs_));
    plan_options_ = {.wide = options_.scheduler != nullptr, .for_lowering = for_tvm()};
    if (options_.target->schedules == Target::Schedules::Gpu) plan_options_.gpu_percent = 100;
    // TVM's results are confirmed by running them, which takes a CPU schedule.
    if (options_.by_tvm || for_tvm()) plan_options_.gpu_percent = 0;
    if (!options_.tvm_build.empty()) plan_options_.gpu_percent = options_.tvm_build == "cuda" ? 100 : 0;
    // TVM builds only what is proved.
    if (for_tvm() || !options_.tvm_build.empty()) plan_options_.illegal_percent = 10;
    if (options_.by_tvm) {
      // Only the wrong schedules that it accepts are of interest, and it refuses most.
      plan_options_.illegal_percent = 100;
      plan_options_.shapes_in_turn = 8;
    }
    require_sizes_exist();
    sized_.resize(programs_.size());
    for (SweptProgram& program : programs_) {
      if (std::ranges::count(programs_, program.name, &SweptProgram::name) > 1 && !program.folder.empty())
        throw InputError(fmt::format("two of the workloads are called {}", program.name));
      program.narrow(sizes_, shape_);
      known_shapes_.push_back(require_sweepable(program, plan_options_.wide));
    }
    tvm_version_ = require_tools(options_);
  }

  Settings settings() const override {
    std::vector<std::string> names;
    std::string texts;
    for (const SweptProgram& program : programs_) {
      names.push_back(program.name);
      texts += program.function + program.source->text();
      if (program.numpy_reference) texts += program.numpy_reference->text();
      if (!program.library.empty()) texts += program.symbol + read_file(program.library);
      if (!program.folder.empty()) texts += read_file(program.folder / "workload.json");
    }
    Settings settings = {{"generator", fmt::format("schedules {}", kGeneratorVersion)},
                         {"seed", std::to_string(options_.seed)},
                         {"workloads", fmt::format("{}", fmt::join(names, " "))},
                         {"program hash", fmt::format("{:016x}", stable_hash(texts))},
                         {"target", options_.target->name},
                         {"scheduler", options_.by_tvm ? "tvm " + tvm_version_ : "tirproof"}};
    if (for_tvm()) settings["compiler"] = "tvm " + tvm_version_;
    if (!options_.tvm_build.empty()) settings["tvm build"] = options_.tvm_build + " " + tvm_version_;
    if (options_.scheduler) {
      settings["scheduler"] = std::filesystem::path(options_.scheduler->name()).filename();
      settings[kSchedulerHash] = options_.scheduler->fingerprint();
    }
    for (const auto& [name, range] : sizes_) settings["size " + name] = range;
    if (!shape_.empty()) settings["shape"] = shape_;
    if (options_.proves_lowered) settings["lowered form"] = "proved";
    if (options_.fail_on_unknown) settings["unknown"] = "fails";
    return settings;
  }

  std::vector<std::filesystem::path> inputs() const override {
    std::vector<std::filesystem::path> files;
    for (const SweptProgram& program : programs_)
      std::ranges::copy(program.files(), std::back_inserter(files));
    if (options_.scheduler) files.push_back(options_.scheduler->file());
    return files;
  }

  std::vector<std::string> primitives() const override {
    if (options_.scheduler) return {};
    std::vector<std::string> names = Schedule::primitives();
    // It is get_sblock's old name. TVM's own queries are not counted.
    std::erase_if(names, [&](const std::string& name) {
      return name == "get_block" || (options_.by_tvm && (name == "get_sblock" || name == "get_loops"));
    });
    return names;
  }

  CaseResult describe(std::int64_t index) const override { return describe(plan_of(index)); }

  CaseResult run(std::int64_t index) override {
    Plan plan = plan_of(index);
    const std::vector<std::string> refused = write_actions(plan);
    CaseResult result = runner_.run(sized_for(plan), plan.test_case).result;
    const CaseResult described = describe(plan);
    result.workload = described.workload;
    result.shape = described.shape;
    result.invalid_shapes = described.invalid_shapes;
    result.why_invalid = described.why_invalid;
    if (!options_.by_tvm) result.refused = refused;
    return result;
  }

  SavedCase save(std::int64_t index, const Finding& finding, const std::filesystem::path& folder,
                 bool isolate) override {
    Plan plan = plan_of(index);
    isolate ? write_actions_in_child(plan) : void(write_actions(plan));
    CaseRecord record{programs_[plan.program], options_, plan.test_case, finding};
    if (options_.scheduler) record.scheduler = options_.scheduler->name();
    // TVM refuses much of a trace, and finding that out by shrinking is slow.
    if (options_.by_tvm && !isolate)
      record.test_case.actions = runner_.schedule(sized_for(plan), plan.test_case).actions;
    shrink_record(record, isolate);
    const SizedProgram sized(record.program, record.test_case.sizes, record.options.seed);
    SavedCase saved{record.program.shape_text(record.test_case.sizes), {}, record.finding.detail};
    if (options_.scheduler) saved.flags = {"--scheduler", record.scheduler};
    if (finding.property == kWrongProgram)
      saved.flags.insert(saved.flags.end(), {"--workload", record.program.folder});
    if (isolate) {
      for (const Action& action : record.test_case.actions) saved.steps.push_back(action.primitive);
      // If it is scheduling that crashes, the case has no after.py.
      write_case(folder, record, sized, {}, {});
      try_in_child([&] { write_case(folder, record, sized, runner_.schedule(sized, record.test_case), {}); });
      return saved;
    }
    CaseReport report = run_again(record, sized);
    saved.detail = record.finding.detail;
    saved.blamed = report.blamed;
    if (report.from_tvm)
      report.from_tvm = runner_.tvm().apply(sized.function(), record.test_case.actions, true);
    for (const Instruction& step : report.steps) saved.steps.push_back(step.primitive);
    write_case(folder, record, sized, report, tvm_evidence(record, sized, report));
    return saved;
  }

private:
  bool for_tvm() const { return options_.target->lowering == Lowering::Tvm; }

  Plan plan_of(std::int64_t index) const {
    Plan plan = draw_plan(programs_, plan_options_, options_.seed, index);
    if (options_.scheduler)
      plan.test_case = {.sizes = plan.test_case.sizes, .seed = plan.mutations[0].seed >> 33};
    // A user's program often has one shape, and is slow to interpret.
    std::optional<ValidShape>& kept = sized_[plan.program];
    if (kept && kept->sized.sizes() == plan.test_case.sizes) {
      kept->invalid = 0;
      return plan;
    }
    const SweptProgram& program = programs_[plan.program];
    const auto draw = [&](int attempt) {
      return attempt == 0 ? plan.test_case.sizes
                          : draw_shape(program, plan_options_.wide, options_.seed, index, attempt);
    };
    kept = draw_valid_shape(program, draw, known_shapes_[plan.program], options_.seed);
    plan.test_case.sizes = kept->sized.sizes();
    return plan;
  }

  // These two are for the plan that was drawn last.

  const SizedProgram& sized_for(const Plan& plan) const { return sized_[plan.program]->sized; }

  CaseResult describe(const Plan& plan) const {
    const SweptProgram& program = programs_[plan.program];
    const ValidShape& shape = *sized_[plan.program];
    return {.workload = program.name,
            .shape = program.shape_text(plan.test_case.sizes),
            .invalid_shapes = shape.invalid,
            .why_invalid = shape.why};
  }

  // A scheduler may draw from a source that we do not seed, so it gets some chances to fail again.
  CaseReport run_again(CaseRecord& record, const SizedProgram& sized) {
    constexpr int kChances = 20;
    if (!options_.scheduler) return runner_.run(sized, record.test_case);
    for (int chance = 0; chance < kChances; ++chance) {
      CaseReport report = runner_.run(sized, record.test_case, /*shrink_trace=*/true);
      if (!report.result.finding || report.result.finding->property != record.finding.property) continue;
      record.finding = *report.result.finding;
      return report;
    }
    if (!record.finding.detail.ends_with('\n')) record.finding.detail += '\n';
    record.finding.detail += "it did not recur: a scheduler that is random should take a parameter `seed`\n";
    return {};
  }

  // Gives the primitives that were refused on the way.
  std::vector<std::string> write_actions(Plan& plan, const ActionWatcher& watcher = {}) {
    if (options_.scheduler) return {};
    ScheduleBuilder builder = generate_schedule(plan, sized_for(plan), options_.by_tvm, watcher);
    plan.test_case.actions = builder.actions();
    return std::move(builder.refused());
  }

  // Its crash or hang is ignored.
  void try_in_child(const std::function<void()>& risky) const {
    run_in_child([&] { return risky(), std::string(); }, options_.timeout);
  }

  // If a primitive crashes, the actions end with it.
  void write_actions_in_child(Plan& plan) {
    const TemporaryFolder scratch;
    const std::filesystem::path file = scratch.path() / "actions.json";
    const auto keep = [&](const std::vector<Action>& actions) {
      write_file(file, json_line(to_json(actions)));
    };
    keep({});
    try_in_child([&] {
      write_actions(plan, keep);
      keep(plan.test_case.actions);
    });
    read_json(file, [&](const Json& json) { plan.test_case.actions = actions_from(json); });
  }

  Json tvm_evidence(const CaseRecord& record, const SizedProgram& sized, const CaseReport& report) {
    Json evidence;
    const auto confirm = [&](const TvmProgram& program, const Arguments& inputs) {
      const auto [differs, text] =
          confirm_in_tvm(runner_.tvm(), sized.function(), program, inputs, runner_.timeout());
      evidence.update({{"confirmed_in_tvm", differs}, {"run_in_tvm", text}});
    };
    if (report.wrong_build) {
      evidence = {
          {"built_by", "tvm-" + tvm_version_},
          {"pass", report.wrong_build->pass},
          {"tvm_fault", record.finding.property == kMiscompile ? Json(record.finding.signature) : Json()}};
      if (record.finding.property == kWrongPass && options_.tvm_build == "llvm")
        confirm(report.for_tvm(sized), report.wrong_build->inputs);
    } else if (record.finding.property == kWrongTvm && report.failing_input) {
      evidence = {{"after_from", "tvm-" + tvm_version_}};
      confirm(report.for_tvm(sized), report.failing_input->test.inputs);
    }
    return evidence;
  }

  void shrink_record(CaseRecord& record, bool isolate) {
    const auto deadline = std::chrono::steady_clock::now() + options_.timeout * kTimeoutsToShrink;
    // The quick way misses a fault that only a counterexample's inputs show.
    const bool quick =
        !isolate && record.finding.property == kWrongTvm &&
        runner_.find_wrong_tvm({record.program, record.test_case.sizes, options_.seed}, record.test_case)
            .result.finding;
    record.test_case = shrink(record.test_case, record.program, [&](const TestCase& test_case) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      std::optional<SizedProgram> sized;
      try {
        sized.emplace(record.program, test_case.sizes, options_.seed);
      } catch (const Error&) {
        // The user's program does not take these sizes.
        return false;
      }
      const std::optional<Finding> finding = isolate ? run_case_isolated(options_, *sized, test_case).finding
                                             : quick
                                                 ? runner_.find_wrong_tvm(*sized, test_case).result.finding
                                                 : runner_.run(*sized, test_case).result.finding;
      if (!finding || finding->property != record.finding.property ||
          finding->signature != record.finding.signature)
        return false;
      record.finding = *finding;
      return true;
    });
  }

  void require_sizes_exist() const {
    for (const auto& [name, range] : sizes_) {
      const auto has_it = [&name = name](const SweptProgram& program) {
        return std::ranges::count(program.dimensions, name, &Dimension::name) != 0;
      };
      if (std::ranges::none_of(programs_, has_it))
        throw InputError(fmt::format("--size names `{}`, which no swept program has", name));
    }
  }

  CaseOptions options_;
  std::map<std::string, std::string> sizes_;
  std::string shape_;
  std::vector<SweptProgram> programs_;
  /// A valid one for each program.
  std::vector<Sizes> known_shapes_;
  PlanOptions plan_options_;
  std::string tvm_version_;
  CaseRunner runner_;
  /// The last that was drawn of each program.
  mutable std::vector<std::optional<ValidShape>> sized_;
};

}  // namespace

std::unique_ptr<Suite> schedule_suite(const SweepOptions& options) {
  return std::make_unique<ScheduleSuite>(options);
}

Replay replay_schedule(const std::filesystem::path& file, const ReplayOptions& options) {
  CaseRecord record = read_case(file);
  Replay replay{.saved_as = record.finding.property};
  record.options.timeout = options.timeout;
  record.options.scheduler = options.scheduler;
  if (options.scheduler) record.options.by_tvm = false;
  SweptProgram& program = record.program;
  Sizes& sizes = record.test_case.sizes;
  if (!options.workload.empty()) {
    program = load_program(options.workload, program.function);
    program.open_reference();
  } else if (replay.saved_as == kWrongProgram && !program.library.empty()) {
    throw InputError(fmt::format("{} needs its reference's library: give --workload FOLDER", file.string()));
  }
  if (!options.shape.empty()) {
    program.narrow({}, options.shape);
    for (const Dimension& dimension : program.dimensions) {
      if (dimension.given.size() > 1) throw InputError("a replay has one shape, so --shape takes no range");
      sizes[dimension.name] = dimension.given[0];
    }
  }
  require_tools(record.options);
  const SizedProgram sized(program, sizes, record.options.seed);
  if (record.scheduler.empty() || options.scheduler || replay.saved_as == kWrongProgram) {
    replay.result = run_case_isolated(record.options, sized, record.test_case);
  } else {
    const std::optional<ScheduledProgram> given = read_given(file.parent_path(), sized.function());
    if (!given || !options.shape.empty() || !options.workload.empty())
      throw InputError(
          fmt::format("{} needs a scheduler to run: give --scheduler {}", file.string(), record.scheduler));
    replay.note = fmt::format("this is the saved result; to run the scheduler again, give --scheduler {}",
                              record.scheduler);
    replay.result =
        run_isolated([&] { return CaseRunner(record.options).judge(sized, *given).result; }, options.timeout);
    // The saved words also name the step.
    if (std::optional<Finding>& found = replay.result.finding; found && found->property == replay.saved_as)
      found->detail = record.finding.detail;
  }
  replay.result.workload = program.name;
  replay.result.shape = program.shape_text(sizes);
  return replay;
}

}  // namespace tirproof::detail::sweep
