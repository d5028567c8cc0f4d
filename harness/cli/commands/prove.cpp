#include <fmt/format.h>

#include <chrono>

#include "harness/check/program.h"
#include "harness/check/repro.h"
#include "harness/check/trace_prover.h"
#include "harness/cli/flags.h"
#include "support/deadline.h"

namespace tirproof::detail::cli {
namespace {

class Prove : public Command {
public:
  Usage usage() override {
    return {"Prove that two programs, or a program and its schedule, compute the same",
            "tirproof prove before.py after.py --assume '1 <= n <= 4096'",
            joined({{{"BEFORE", &before_.name,
                      "TVMScript, a graph, Python loops over NumPy arrays, or a workload", true},
                     {"AFTER", &after_, "TVMScript, or a workload"},
                     shape_flag(before_.shape),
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
    if (after_.empty() == before_.schedule.empty()) throw InputError("give either AFTER or --schedule FILE");
    if (before_.schedule.empty() && !scheduler_.empty())
      throw InputError("--scheduler goes with --schedule FILE");
    if (build_.target.empty() && !build_.config.empty())
      throw InputError("--tvm-config goes with --tvm-build TARGET");
    const auto start = std::chrono::steady_clock::now();
    ProofOptions options = flags_.options();
    options.smt_directory = smt_;
    for (const std::string& layout : layouts_) options.add_layout(layout);

    const Sides sides = read();
    sides.outputs.check_named(report_.out);

    Prover prover;
    const TraceProver tvm;
    const bool builds = !build_.target.empty();
    Proof proof = prove(prover, tvm, sides, builds ? options_before_build(options) : options);
    if (builds) proof = tvm.prove_build(prover, proof, build_, options);
    proof.seconds = seconds_since(start);
    print_or_write(report_.out, report_.json ? to_json(proof) + "\n" : to_text(proof, report_.colour()));
    if (!repro_.empty()) {
      std::vector<std::filesystem::path> inputs = {report_.out};
      for (const Source& source : {sides.before.program, sides.before.schedule, sides.after}) {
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
    check::ProgramSources before;
    Source after;
    Outputs outputs;
  };

  // The shape is that of each side that is a workload. A file beside one gets the same constants.
  Sides read() const {
    if (after_.empty()) {
      const Inputs inputs = before_.read(flags_);
      if (inputs.program.workload && is_whole_program(inputs.schedule))
        return {{inputs.program.source}, inputs.schedule, inputs.outputs};
      return {inputs.sources(), nullptr, inputs.outputs};
    }
    const bool after_leads = !names_a_workload(before_.name) && names_a_workload(after_);
    const NamedProgram first = load_program(after_leads ? after_ : before_.name, before_.shape);
    const std::string& other = after_leads ? before_.name : after_;
    const NamedProgram second = names_a_workload(other)
                                    ? load_program(other, before_.shape)
                                    : NamedProgram{.source = first.companion(other), .files = {other}};
    Outputs outputs = flags_.outputs(first.files);
    for (const std::filesystem::path& file : second.files) outputs.add_input(file);
    return {
        {after_leads ? second.source : first.source}, after_leads ? first.source : second.source, outputs};
  }

  Proof prove(Prover& prover, const TraceProver& tvm, const Sides& sides, const ProofOptions& options) const {
    if (!sides.after)
      return tvm.prove(prover, check::load_schedule(sides.before, options), options,
                       scheduler_named(scheduler_));
    const Module after = read_program(sides.after);
    return prove_modules(prover, read_before(sides.before.program, after), after, options);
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
