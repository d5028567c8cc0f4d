#include "harness/cli/flags.h"

namespace tirproof::detail::cli {
namespace {

class Deps : public Command {
public:
  Usage usage() override {
    return {"Show a program's dependences, the loops that may run in parallel, and its strides",
            "tirproof deps program.py --schedule schedule.py", flags_.arguments()};
  }

  Exit run() override { return flags_.run(check::dependences_of_module); }

private:
  AnalysisFlags flags_;
};

}  // namespace

std::unique_ptr<Command> deps_command() { return std::make_unique<Deps>(); }

}  // namespace tirproof::detail::cli
