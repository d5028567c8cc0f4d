#include "harness/sweep/schedule_campaign.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "backends/runtime/cuda_device.h"
#include "harness/sweep/detail/schedules/generators.h"
#include "harness/sweep/runner.h"
#include "schedule/steps/json_value.h"
#include "support/files.h"
#include "support/process.h"

namespace tirproof::detail::sweep {
namespace {

/// Raise it whenever a seed comes to mean other cases, so that old results are not resumed or merged with
/// new.
constexpr int kGeneratorVersion = 3;

Court court_for(const Rules& rules, std::chrono::milliseconds timeout) { return {rules, timeout / 4}; }

class ScheduleCampaign : public Campaign {
public:
  explicit ScheduleCampaign(const CampaignOptions& options)
      : options_(options), court_(court_for(options.rules, options.timeout)) {
    for (const std::string& name : options.workloads)
      programs_.push_back(load_program(name, options.function));
    for (const Reference& reference : references()) {
      if (options.workloads.empty()) programs_.push_back(load_program(reference.workload));
    }
    if (options.workloads.empty() && for_tvm())
      std::ranges::move(lowering_programs(), std::back_inserter(programs_));
    // TVM's results are confirmed by running them, which takes a CPU schedule. Only the wrong schedules that
    // it accepts are of interest, and it refuses most.
    plan_options_ = by_tvm() ? PlanOptions{0, 100, options.sizes, 8}
                             : PlanOptions{.gpu_percent = target_named(options.rules.target).gpu_percent,
                                           .fixed = options.sizes};
    plan_options_.for_lowering = for_tvm();
    // TVM builds only what is proved.
    if (for_tvm() && !by_tvm()) plan_options_.reckless_percent = 10;
    if (const auto require = target_named(options.rules.target).require) require();
    require_sizes_exist();
    specimens_.resize(programs_.size());
    for (const Program& program : programs_) require_sweepable(program);
    tvm_version_ = require_tvm(options.rules);
  }

  Settings settings() const override {
    std::vector<std::string> names;
    std::string texts;
    for (const Program& program : programs_) {
      names.push_back(program.name);
      texts += program.function + program.source->text();
    }
    Settings settings = {{"generator", fmt::format("schedules {}", kGeneratorVersion)},
                         {"seed", std::to_string(options_.rules.seed)},
                         {"workloads", fmt::format("{}", fmt::join(names, " "))},
                         {"program hash", fmt::format("{:016x}", stable_hash(texts))},
                         {"target", options_.rules.target},
                         {"scheduler", by_tvm() ? "tvm " + tvm_version_ : options_.rules.scheduler}};
    if (for_tvm()) settings["compiler"] = "tvm " + tvm_version_;
    for (const auto& [name, value] : options_.sizes) settings["size " + name] = std::to_string(value);
    if (options_.rules.fail_on_unknown) settings["unknown"] = "fails";
    return settings;
  }

  std::vector<std::filesystem::path> inputs() const override {
    std::vector<std::filesystem::path> files;
    for (const Program& program : programs_) files.emplace_back(program.source->name());
    return files;
  }

  std::vector<std::string> primitives() const override {
    std::vector<std::string> names = Schedule::primitives();
    // It is get_sblock's old name. TVM's own queries are not counted.
    std::erase_if(names, [&](const std::string& name) {
      return name == "get_block" || (by_tvm() && (name == "get_sblock" || name == "get_loops"));
    });
    return names;
  }

  CaseResult outline(std::int64_t index) const override {
    const Plan plan = plan_of(index);
    const Program& program = programs_[plan.program];
    return {.workload = program.name, .shape = program.shape_text(plan.trial.sizes)};
  }

  CaseResult run(std::int64_t index) override {
    Plan plan = plan_of(index);
    const std::vector<std::string> refused = write_actions(plan);
    if (!held_) held_ = target_named(options_.rules.target).hold();
    CaseResult result = court_.hear(specimen_for(plan), plan.trial).result;
    result.workload = programs_[plan.program].name;
    result.shape = programs_[plan.program].shape_text(plan.trial.sizes);
    if (!by_tvm()) result.refused = refused;
    return result;
  }

  SavedCase save(std::int64_t index, const Finding& finding, const std::filesystem::path& folder,
                 bool isolate) override {
    Plan plan = plan_of(index);
    isolate ? write_actions_apart(plan) : void(write_actions(plan));
    CaseRecord record{programs_[plan.program], options_.rules, plan.trial, finding};
    if (!isolate && !held_) held_ = target_named(options_.rules.target).hold();
    // TVM refuses much of a trace, and finding that out by shrinking is slow.
    if (by_tvm() && !isolate) record.trial.actions = court_.schedule(specimen_for(plan), plan.trial).actions;
    shrink_record(record, isolate);
    const Specimen specimen(record.program, record.trial.sizes, record.rules.seed);
    SavedCase saved{record.program.shape_text(record.trial.sizes), {}, record.finding.detail};
    if (isolate) {
      for (const Action& action : record.trial.actions) saved.steps.push_back(action.primitive);
      // If it is scheduling that crashes, the case has no after.py.
      write_case(folder, record, specimen, {});
      survive([&] { write_case(folder, record, specimen, court_.schedule(specimen, record.trial)); });
      return saved;
    }
    Hearing hearing = court_.hear(specimen, record.trial);
    if (hearing.from_tvm)
      hearing.from_tvm = court_.tvm().apply(specimen.function(), record.trial.actions, true);
    saved.steps = hearing.steps;
    write_case(folder, record, specimen, hearing, tvm_evidence(record, specimen, hearing));
    return saved;
  }

private:
  bool by_tvm() const { return options_.rules.scheduler == "tvm"; }
  bool for_tvm() const { return options_.rules.target == kTvmTarget; }

  Plan plan_of(std::int64_t index) const {
    return draw_plan(programs_, plan_options_, options_.rules.seed, index);
  }

  // A user's program often has one shape, and is slow to interpret.
  const Specimen& specimen_for(const Plan& plan) {
    std::optional<Specimen>& kept = specimens_[plan.program];
    if (!kept || kept->sizes() != plan.trial.sizes)
      kept.emplace(programs_[plan.program], plan.trial.sizes, options_.rules.seed);
    return *kept;
  }

  // Gives the primitives that were refused on the way.
  std::vector<std::string> write_actions(Plan& plan, const ActionWatcher& watcher = {}) {
    Draft draft = play(plan, specimen_for(plan), by_tvm() ? Audience::Tvm : Audience::Ourselves, watcher);
    plan.trial.actions = draft.actions();
    return std::move(draft.refused());
  }

  // In another process, whose crash or hang is ignored.
  void survive(const std::function<void()>& risky) const {
    run_apart([&] { return risky(), std::string(); }, options_.timeout);
  }

  // If a primitive crashes, the actions end with it.
  void write_actions_apart(Plan& plan) {
    const TemporaryFolder scratch;
    const std::filesystem::path file = scratch.path() / "actions.json";
    const auto keep = [&](const std::vector<Action>& actions) {
      write_file(file, sched::print_json(to_value(actions)));
    };
    keep({});
    survive([&] {
      write_actions(plan, keep);
      keep(plan.trial.actions);
    });
    plan.trial.actions = actions_from(sched::parse_json(read_file(file)));
  }

  Value::Dict tvm_evidence(const CaseRecord& record, const Specimen& specimen, const Hearing& hearing) {
    if (hearing.wrong_build) {
      return {{"built_by", "tvm-" + tvm_version_},
              {"pass", hearing.wrong_build->pass},
              {"tvm_fault", record.finding.property == kMiscompile ? Value(record.finding.clue) : Value()}};
    }
    if (record.finding.property != kWrongTvm || !hearing.witness) return {};
    const auto [differs, text] = confirm_in_tvm(court_.tvm(), {specimen.function(), record.trial.actions},
                                                hearing.witness->probe.inputs, court_.timeout());
    return {{"after_from", "tvm-" + tvm_version_}, {"confirmed_in_tvm", differs}, {"run_in_tvm", text}};
  }

  void shrink_record(CaseRecord& record, bool isolate) {
    const auto deadline = std::chrono::steady_clock::now() + options_.timeout * kTimeoutsToShrink;
    // The quick way misses a fault that only a counterexample's inputs show.
    const bool quick =
        !isolate && record.finding.property == kWrongTvm &&
        court_.find_wrong_tvm(Specimen(record.program, record.trial.sizes, record.rules.seed), record.trial);
    const auto finding_of = [&](const Trial& trial) -> std::optional<Finding> {
      if (isolate) return replay({record.program, record.rules, trial}, options_.timeout).finding;
      const Specimen specimen(record.program, trial.sizes, record.rules.seed);
      return quick ? court_.find_wrong_tvm(specimen, trial) : court_.hear(specimen, trial).result.finding;
    };
    record.trial = shrink(record.trial, record.program, [&](const Trial& trial) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      try {
        const std::optional<Finding> finding = finding_of(trial);
        if (!finding || finding->property != record.finding.property || finding->clue != record.finding.clue)
          return false;
        record.finding = *finding;
        return true;
      } catch (const DeviceError&) {
        throw;
      } catch (const InputError&) {
        // The user's program does not take these sizes.
        return false;
      }
    });
  }

  void require_sizes_exist() const {
    for (const auto& [name, value] : options_.sizes) {
      const auto has_it = [&name = name](const Program& program) {
        return std::ranges::count(program.dimensions, name, &Dimension::name) != 0;
      };
      if (std::ranges::none_of(programs_, has_it))
        throw InputError(fmt::format("--size names `{}`, which no swept program has", name));
    }
  }

  // What is wrong with the program itself must be an error now, and not a finding in every case.
  void require_sweepable(const Program& program) const {
    constexpr int kShapesTried = 8;
    const bool varies = program.reference == nullptr && !program.dimensions.empty();
    for (int index = 0; index < (varies ? kShapesTried : 1); ++index) {
      const Sizes sizes = draw_plan({&program, 1}, plan_options_, options_.rules.seed, index).trial.sizes;
      if (!program.fits(sizes))
        throw InputError(fmt::format("{} has no shape with these sizes", program.name));
      if (sched::child_blocks(Specimen(program, sizes, options_.rules.seed).function().body).empty())
        throw InputError(fmt::format("{} has no block, so there is nothing to schedule", program.name));
    }
  }

  CampaignOptions options_;
  std::vector<Program> programs_;
  PlanOptions plan_options_;
  std::string tvm_version_;
  Court court_;
  std::shared_ptr<void> held_;
  std::vector<std::optional<Specimen>> specimens_;
};

}  // namespace

std::unique_ptr<Campaign> schedule_campaign(const CampaignOptions& options) {
  return std::make_unique<ScheduleCampaign>(options);
}

CaseResult replay(const CaseRecord& record, std::chrono::milliseconds timeout) {
  const Specimen specimen(record.program, record.trial.sizes, record.rules.seed);
  const auto hear = [&] {
    return to_line(court_for(record.rules, timeout).hear(specimen, record.trial).result);
  };
  CaseResult result = result_of(run_apart(hear, timeout));
  result.workload = record.program.name;
  result.shape = record.program.shape_text(record.trial.sizes);
  return result;
}

}  // namespace tirproof::detail::sweep
