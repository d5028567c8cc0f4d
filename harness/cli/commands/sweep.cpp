#include <fmt/format.h>

#include "harness/cli/flags.h"
#include "harness/sweep/graph_campaign.h"
#include "harness/sweep/runner.h"
#include "harness/sweep/schedule_campaign.h"

namespace tirproof::detail::cli {
namespace {

class Sweep : public Command {
public:
  Usage usage() override {
    std::vector<std::string> targets;
    for (const sweep::Target& target : sweep::targets()) targets.push_back(target.name);
    return {"Judge random schedules by the prover, the compiled code and Eigen, and shrink any disagreement",
            "tirproof sweep mm_relu conv2d --count 500 --out sweep",
            {{"WORKLOAD", &campaign_.workloads,
              "A workload's name or your own program; by default those that have an Eigen reference"},
             {"--out", &out_, "The folder for results and findings; a sweep that is there is resumed", true},
             {"--count", &run_.count, "Cases in all, over every workload and shard (1000)"},
             {"--seed", &seed_, "It alone decides the cases (0)"},
             {"--shard", &shard_, "I/N: run only the cases whose index is I modulo N"},
             {"--target", &campaign_.rules.target,
              "What runs the schedules (cpu); with tvm, real TVM builds and runs each that is proved", false,
              targets},
             {"--scheduler",
              &campaign_.rules.scheduler,
              "Who applies them; tvm is the TVM of $TIRPROOF_PYTHON, or of python3",
              false,
              {"tirproof", "tvm"}},
             {"--graphs", &graphs_, "Sweep random tensor graphs instead: fuse, prove and run each"},
             {"--assemble", &assemble_, "With --graphs: NVIDIA's tileiras must also accept each kernel"},
             {"--fail-on-unknown", &campaign_.rules.fail_on_unknown,
              "An unknown verdict is a finding too, so it is shrunk and saved"},
             {"--max-findings", &run_.max_findings, "Stop after this many findings"},
             {"--max-alike", &run_.max_alike, "Shrink and save only so many findings that look alike (10)"},
             {"--timeout", &timeout_, "Seconds for one case, after which it is a hang (60)"},
             size_flag(sizes_),
             function_flag(campaign_.function),
             jobs_flag(jobs_),
             json_flag(json_)}};
  }

  Exit run() override {
    if (run_.count < 1) throw InputError("--count must be at least 1");
    if (run_.max_findings < 0 || run_.max_alike < 0)
      throw InputError("--max-findings and --max-alike cannot be negative");
    campaign_.rules.seed = static_cast<std::uint64_t>(seed_);
    campaign_.sizes = parse_sizes(sizes_);
    campaign_.timeout = run_.timeout = timeout_of(timeout_);
    run_.out = out_;
    run_.shard = sweep::Shard::parse(shard_);
    run_.jobs = job_count(jobs_);
    run_.on_finding = [&](const sweep::FoundCase& found) {
      fmt::print("{}\n", json_ ? found.json() : found.text());
    };

    const auto [summary, resumed, seconds] = sweep::run_sweep(*campaign(), run_);
    if (resumed > 0) fmt::print(stderr, "{} of the cases were in {} already\n", resumed, out_);
    fmt::print("{}", json_ ? summary.json(seconds) + "\n" : summary.text(seconds));
    return summary.total().findings == 0 ? Exit::Passed : Exit::Failed;
  }

private:
  std::unique_ptr<sweep::Campaign> campaign() const {
    if (!graphs_ && assemble_) throw InputError("--assemble needs --graphs");
    if (!graphs_) return sweep::schedule_campaign(campaign_);
    const sweep::Rules& rules = campaign_.rules;
    if (!campaign_.workloads.empty() || rules.scheduler == "tvm" || rules.target == "interp" ||
        rules.target == sweep::kTvmTarget)
      throw InputError(
          "--graphs takes no workload and no scheduler, and only the targets cpu, cuda-sim and cuda");
    if (rules.fail_on_unknown || !campaign_.sizes.empty() || !campaign_.function.empty())
      throw InputError("--fail-on-unknown, --size and --function do not go with --graphs");
    return sweep::graph_campaign({rules.seed, rules.target == "cuda-sim", assemble_, rules.target == "cuda"});
  }

  sweep::CampaignOptions campaign_;
  sweep::RunOptions run_;
  std::string out_;
  std::int64_t seed_ = 0;
  std::string shard_ = "0/1";
  double timeout_ = 60;
  std::vector<std::string> sizes_;
  std::int64_t jobs_ = 0;
  bool graphs_ = false;
  bool assemble_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> sweep_command() { return std::make_unique<Sweep>(); }

}  // namespace tirproof::detail::cli
