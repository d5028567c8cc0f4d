#include "harness/cli/flags.h"
#include "schedule/trace.h"

namespace tirproof::detail::cli {
namespace {

class Apply : public Command {
public:
  Usage usage() override {
    return {"Print a program with a schedule applied, once the result is proved",
            "tirproof apply mm_relu.py schedule.py -o scheduled.py",
            joined({{{"PROGRAM", &program_, "TVMScript, or a graph", true},
                     {"SCHEDULE,--schedule", &schedule_,
                      "A trace or script; without one, PROGRAM is printed as it is"},
                     {"--unchecked", &unchecked_, "Print the result without proving it"},
                     {"--print",
                      &print_,
                      "What to print; the program by default",
                      false,
                      {"program", "trace", "json"}},
                     dialect_flag(dialect_),
                     lowering_flag(flags_.lowering),
                     {"-o,--out", &out_, "Write to this file"}},
                    flags_.arguments()})};
  }

  Exit run() override {
    flags_.outputs({program_, schedule_}).check_named(out_);
    const ProofOptions options = flags_.options();
    const Schedule schedule = check::load_schedule({program_, schedule_}, options);
    if (!unchecked_ && !schedule.steps().empty()) {
      Prover prover;
      require_proved(prove_schedule(prover, schedule, options));
    }
    print_or_write(out_, text_of(schedule));
    return Exit::Passed;
  }

private:
  std::string text_of(const Schedule& schedule) const {
    const Dialect dialect = dialect_named(dialect_);
    if (print_ == "trace") return print_trace(schedule, dialect);
    if (print_ == "json") return print_trace_json(schedule, dialect) + "\n";
    return flags_.function.empty() ? print_tvmscript(schedule.module(), dialect)
                                   : print_tvmscript(schedule.function(), dialect);
  }

  std::string program_;
  std::string schedule_;
  bool unchecked_ = false;
  std::string print_ = "program";
  std::string dialect_ = "current";
  std::string out_;
  ProofFlags flags_{.lowering = "tvm"};
};

}  // namespace

std::unique_ptr<Command> apply_command() { return std::make_unique<Apply>(); }

}  // namespace tirproof::detail::cli
