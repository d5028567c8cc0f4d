#include <fmt/format.h>

#include <chrono>

#include "harness/check/file_proof.h"
#include "harness/check/program.h"
#include "harness/check/repro.h"
#include "harness/check/trace_prover.h"
#include "harness/cli/flags.h"
#include "support/deadline.h"

namespace tirproof::detail::cli {
namespace {

// `apply` takes a schedule as its second file, so people give one to `prove` too.
bool is_only_schedule(const Source& source) {
  const auto has = [&](std::string_view word) { return source->text().find(word) != std::string::npos; };
  return has("sch.") && !has("prim_func") && !has("T.function") && !has("nv_tensor_ir") && !has("PrimFunc");
}

class Prove : public Command {
public:
  Usage usage() override {
    return {"Prove that two programs, or a program and its schedule, compute the same",
            "tirproof prove before.py after.py --assume '1 <= n <= 4096'",
            joined({{{"BEFORE", &before_.name,
                      "TVMScript, a graph, Python loops over NumPy arrays, or a workload; alone, a file with "
                      "its schedules",
                      true},
                     {"AFTER", &after_, "TVMScript, or a workload; FILE:NAME is one program of a file"},
                     shape_flag(before_.shape),
                     size_flag(before_.sizes),
                     {"--schedule", &before_.schedule,
                      "In place of AFTER: a trace, a script, or the name of a workload's schedule"},
                     scheduler_flag(scheduler_),
                     lowering_flag(flags_.lowering),
                     barriers_flag(flags_.assume_barriers),
                     faults_flag(flags_.all_faults),
                     {"--tvm-build", &build_.target,
                      "Prove what TVM's passes make of AFTER, for llvm, cuda, or a target in JSON"},
                     {"--tvm-config", &build_.config,
                      "An option of those passes: tirx.use_async_copy=true; may be repeated"},
                     {"--layout", &layouts_,
                      "A parameter's new layout: 'B=lambda i, j: (j, i)'; may be repeated"}},
                    flags_.arguments(),
                    flags_.algebra_arguments(),
                    {{"--smt", &smt_, "Write each obligation to this folder, as SMT-LIB 2"},
                     {"--repro", &repro_,
                      "Save a refutation to this folder, with a script that shows it on stock TVM"},
                     jobs_flag(flags_.jobs)},
                    report_.arguments()})};
  }

  Exit run() override {
    if (!after_.empty() && !before_.schedule.empty())
      throw InputError("give either AFTER or --schedule FILE");
    if (!after_.empty() && !scheduler_.empty()) throw InputError("--scheduler goes with --schedule FILE");
    if (build_.target.empty() && !build_.config.empty())
      throw InputError("--tvm-config goes with --tvm-build TARGET");
    const auto start = std::chrono::steady_clock::now();
    ProofOptions options = flags_.options();
    options.smt_directory = smt_;
    for (const std::string& layout : layouts_) options.add_layout(layout);

    const Sides sides = read();
    sides.before.outputs.check_named(report_.out);

    Proof proof = prove(sides, options);
    proof.seconds = seconds_since(start);
    print_or_write(report_.out, report_.json ? to_json(proof) + "\n" : to_text(proof, report_.colour()));
    if (!repro_.empty()) {
      std::vector<std::filesystem::path> inputs = {report_.out};
      for (const Source& source : {sides.before.program.source, sides.before.schedule, sides.after}) {
        if (source) inputs.emplace_back(source->name());
      }
      inputs.insert(inputs.end(), flags_.intrinsics.begin(), flags_.intrinsics.end());
      for (const std::filesystem::path& folder : write_repro(repro_, proof, inputs))
        fmt::print(stderr, "to see it on stock TVM: python {}\n", (folder / "repro.py").string());
    }
    return exit_for(proof.outcome());
  }

private:
  struct Sides {
    Inputs before;
    Source after;
  };

  // The shape is that of each side that is a workload. A file beside one gets the same constants.
  Sides read() const {
    if (after_.empty()) {
      Sides sides{before_.read(flags_)};
      if (sides.before.program.workload && sides.before.schedule && is_whole_program(sides.before.schedule))
        sides.after = std::exchange(sides.before.schedule, nullptr);
      return sides;
    }
    const bool after_leads = !names_a_workload(before_.name) && names_a_workload(after_);
    ProgramFlags leading = before_;
    if (after_leads) leading.name = after_;
    Sides sides{leading.read(flags_)};
    const std::string& other = after_leads ? before_.name : after_;
    const NamedProgram second = names_a_workload(other) ? load_program(other, before_.shape)
                                                        : NamedProgram{sides.before.program.companion(other)};
    sides.before.outputs.add_input(second.source->name());
    for (const std::filesystem::path& file : second.files) sides.before.outputs.add_input(file);
    sides.after = second.source;
    if (after_leads) std::swap(sides.before.program.source, sides.after);
    if (is_only_schedule(sides.after)) sides.before.schedule = std::exchange(sides.after, nullptr);
    return sides;
  }

  Proof prove(const Sides& sides, ProofOptions options) const {
    Prover prover;
    const TraceProver tvm;
    const TvmTarget* build = build_.target.empty() ? nullptr : &build_;
    if (!sides.after) {
      const std::vector<FileSchedule> schedules = check::load_schedules(sides.before.sources(), options);
      options = sides.before.at_sizes(options, check::programs_of(schedules));
      return check::prove_schedules(prover, tvm, schedules, options, scheduler_named(scheduler_), build);
    }
    GivenValues* given = sides.before.given.get();
    const Module after = read_program(sides.after, given);
    const Module before = read_before(sides.before.program.source, after, given);
    options = sides.before.at_sizes(options, before);
    const Proof proof =
        prove_modules(prover, before, after, build != nullptr ? options_before_build(options) : options);
    return build != nullptr ? tvm.prove_build(prover, proof, *build, options) : proof;
  }

  ProgramFlags before_;
  std::string after_;
  std::string scheduler_;
  std::vector<std::string> layouts_;
  TvmTarget build_;
  std::string smt_;
  std::string repro_;
  ReportFlags report_;
  ProofFlags flags_{.lowering = "tvm", .jobs = 0};
};

}  // namespace

std::unique_ptr<Command> prove_command() { return std::make_unique<Prove>(); }

}  // namespace tirproof::detail::cli
