#include "harness/cli/flags.h"

namespace tirproof::detail::cli {
namespace {

class Check : public Command {
public:
  Usage usage() override {
    return {"Prove one program free of bounds faults, races, unwritten reads, and untrue labels and regions",
            "tirproof check program.py --assume '1 <= n <= 4096'",
            joined({flags_.arguments(),
                    {lowering_flag(flags_.proof.lowering), barriers_flag(flags_.proof.assume_barriers),
                     faults_flag(flags_.proof.all_faults)}})};
  }

  Exit run() override {
    return flags_.run([&](const Module& module, const ProofOptions& options) {
      return check::check_module(module, options, flags_.report.colour());
    });
  }

private:
  AnalysisFlags flags_;
};

}  // namespace

std::unique_ptr<Command> check_command() { return std::make_unique<Check>(); }

}  // namespace tirproof::detail::cli
