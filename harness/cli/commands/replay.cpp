#include <fmt/format.h>

#include "harness/check/text.h"
#include "harness/cli/flags.h"
#include "harness/sweep/sweep.h"

namespace tirproof::detail::cli {
namespace {

class Replay : public Command {
public:
  Usage usage() override {
    return {"Run again a case that a sweep saved, and say whether it still fails",
            "tirproof replay sweep/findings/mm_relu-117",
            {{"CASE", &path_, "The case's folder, or its case.json", true},
             {"--timeout", &timeout_, "Seconds after which it is a hang (60)"},
             json_flag(json_)}};
  }

  Exit run() override {
    const auto [result, saved_as] = sweep::replay(path_, timeout_of(timeout_));
    if (json_) {
      fmt::print("{}\n", sweep::to_line(result));
    } else if (result.finding) {
      fmt::print("{}: {} {}\n{}", result.finding->property, result.workload, result.shape,
                 check::indented(result.finding->detail + "\n", 2));
    } else if (!result.unbuilt.empty()) {
      fmt::print("not run: {} {} is {}, but {}; it was saved as {}\n", result.workload, result.shape,
                 result.verdict, result.unbuilt, saved_as);
    } else {
      fmt::print("passed: {} {} is {}, and every oracle agrees; it was saved as {}\n", result.workload,
                 result.shape, result.verdict, saved_as);
    }
    return result.finding ? Exit::Failed : result.unbuilt.empty() ? Exit::Passed : Exit::Unknown;
  }

private:
  std::string path_;
  double timeout_ = 60;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> replay_command() { return std::make_unique<Replay>(); }

}  // namespace tirproof::detail::cli
