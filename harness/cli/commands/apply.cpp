#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/cli/flags.h"
#include "schedule/trace.h"

namespace tirproof::detail::cli {
namespace {

class Apply : public Command {
public:
  Usage usage() override {
    return {"Print a program with a schedule applied, once the result is proved",
            "tirproof apply mm_relu.py schedule.py -o scheduled.py",
            joined({{{"PROGRAM", &program_.name, "TVMScript, a graph, or a workload's name or folder", true},
                     {"SCHEDULE,--schedule", &program_.schedule,
                      "A trace, a script, or the name of a workload's schedule; without one, PROGRAM is "
                      "printed as it is"},
                     shape_flag(program_.shape),
                     size_flag(program_.sizes),
                     {"--unchecked", &unchecked_, "Print the result without proving it"},
                     {"--print",
                      &print_,
                      "What to print; the program by default",
                      false,
                      {"program", "trace", "json"}},
                     dialect_flag(dialect_),
                     lowering_flag(flags_.lowering),
                     out_flag(out_, "Write to this file"),
                     json_flag(json_),
                     jobs_flag(flags_.jobs)},
                    flags_.arguments()})};
  }

  Exit run() override {
    ProofOptions options = flags_.options();
    const Inputs inputs = program_.read(flags_);
    inputs.outputs.check_named(out_);
    const Schedule schedule = check::load_schedule(inputs.sources(), options);
    options = inputs.at_sizes(options, schedule.module());
    std::optional<Proof> proof;
    if (!unchecked_ && !schedule.steps().empty()) {
      Prover prover;
      proof = prove_schedule(prover, schedule, options);
      if (!json_) require_proved(*proof);
    }
    const Outcome outcome = proof ? proof->outcome() : Outcome::Proved;
    const std::string text = outcome == Outcome::Proved ? text_of(schedule) : "";
    if (outcome == Outcome::Proved && !(json_ && out_.empty())) print_or_write(out_, text);
    if (json_) {
      Json json = proof_record(proof);
      if (outcome == Outcome::Proved) json[print_ == "program" ? "program" : "trace"] = text;
      fmt::print("{}\n", json_line(json));
    }
    return exit_for(outcome);
  }

private:
  std::string text_of(const Schedule& schedule) const {
    const Dialect dialect = dialect_named(dialect_);
    if (print_ == "trace") return print_trace(schedule, dialect);
    if (print_ == "json") return print_trace_json(schedule, dialect) + "\n";
    return flags_.function.empty() ? print_tvmscript(schedule.module(), dialect)
                                   : print_tvmscript(schedule.function(), dialect);
  }

  ProgramFlags program_;
  bool unchecked_ = false;
  std::string print_ = "program";
  std::string dialect_ = "current";
  std::string out_;
  bool json_ = false;
  ProofFlags flags_{.lowering = "tvm", .jobs = 0};
};

}  // namespace

std::unique_ptr<Command> apply_command() { return std::make_unique<Apply>(); }

}  // namespace tirproof::detail::cli
