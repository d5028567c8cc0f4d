#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/check/text.h"
#include "harness/cli/flags.h"
#include "harness/sweep/sweep.h"

namespace tirproof::detail::cli {
namespace {

class Replay : public Command {
public:
  Usage usage() override {
    return {"Run again the cases that a sweep saved, and say whether they still fail",
            "tirproof replay sweep/findings/matmul-17 --scheduler mine.py",
            {{"CASE", &paths_, "A case's folder or its case.json, or a sweep's folder for all its findings",
              true},
             {"--scheduler", &scheduler_,
              "FILE.py or FILE.py:FUNCTION: your scheduler as it is now, which is executed. Without it, the "
              "result "
              "that was saved is judged"},
             {"--workload", &options_.workload, "A workload's name or folder, in place of the saved program"},
             {"--shape", &options_.shape, "In place of the saved shape, as in 64x64x8"},
             {"--timeout", &timeout_, "Seconds after which it is a hang (60)"},
             jobs_flag(jobs_),
             json_flag(json_)}};
  }

  Exit run() override {
    options_.timeout = timeout_of(timeout_);
    options_.jobs = job_count(jobs_);
    if (!scheduler_.empty()) options_.scheduler = std::make_shared<PythonScheduler>(scheduler_);
    Exit status = Exit::Passed;
    sweep::replay(paths_, options_,
                  [&](const sweep::Replay& done) { status = combined(status, show(done)); });
    return status;
  }

private:
  Exit show(const sweep::Replay& done) const {
    const auto& [path, result, saved_as, note] = done;
    const bool declined = result.verdict.empty() && result.note == sweep::kDeclined;
    const std::string what = result.shape.empty() ? result.workload : result.workload + " " + result.shape;
    if (json_) {
      Json json = Json::parse(sweep::to_line(result));
      json.update({{"case", path.string()}, {"saved_as", saved_as}});
      fmt::print("{}\n", json_line(json));
    } else if (result.finding) {
      fmt::print("{}: {}\n{}", result.finding->property, what, check::indented(result.finding->detail, 2));
    } else if (declined) {
      fmt::print("not run: the scheduler declines {}; it was saved as {}\n", what, saved_as);
    } else if (!result.unbuilt.empty()) {
      fmt::print("not run: {} is {}, but {}; it was saved as {}\n", what, result.verdict, result.unbuilt,
                 saved_as);
    } else if (options_.scheduler && result.verdict == "unknown") {
      fmt::print("unknown: {}: {}; it was saved as {}\n", what, result.note, saved_as);
    } else {
      fmt::print("passed: {} is {}, and every oracle agrees; it was saved as {}\n", what, result.verdict,
                 saved_as);
    }
    if (!json_ && !note.empty()) fmt::print("  {}\n", note);
    std::fflush(stdout);
    if (result.finding) return Exit::Failed;
    return result.unbuilt.empty() && (!options_.scheduler || result.verdict == "proved") ? Exit::Passed
                                                                                         : Exit::Unknown;
  }

  std::vector<std::string> paths_;
  sweep::ReplayOptions options_;
  std::string scheduler_;
  double timeout_ = 60;
  std::int64_t jobs_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> replay_command() { return std::make_unique<Replay>(); }

}  // namespace tirproof::detail::cli
