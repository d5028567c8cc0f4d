#include <fmt/format.h>

#include <cstdlib>
#include <iostream>
#include <limits>
#include <set>

#include "harness/cli/flags.h"
#include "harness/sweep/sweep.h"

namespace tirproof::detail::cli {
namespace {

// A folder of findings must outlive the command, which a TemporaryFolder does not.
class DefaultFolder {
public:
  DefaultFolder() : path_(std::filesystem::temp_directory_path() / "tirproof-sweep-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw InputError(fmt::format("cannot make {}; give --out", path_));
  }
  DefaultFolder(const DefaultFolder&) = delete;
  DefaultFolder& operator=(const DefaultFolder&) = delete;
  ~DefaultFolder() {
    if (std::error_code ignored; !keep) std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

  bool keep = false;

private:
  std::string path_;
};

class Sweep : public Command {
public:
  Usage usage() override {
    return {
        "Test your scheduler, or random schedules, at random shapes, and shrink any failure",
        "tirproof sweep matmul conv2d --scheduler mine.py --count 500 -o sweep",
        {{"WORKLOAD", &options_.workloads,
          "A workload's name or folder, or your own program; by default those that have an Eigen reference"},
         {"-o,--out", &out_,
          "The folder for results and findings; a sweep that is there is resumed. By default a temporary "
          "one, which is kept if there is a finding"},
         {"--count", &options_.count, "Cases in all, over every workload and shard (1000)"},
         {"--seed", &seed_, "It alone decides the cases (0)"},
         {"--shard", &shard_, "I/N: run only the cases whose index is I modulo N"},
         target_flag(target_, sweep::can_sweep),
         {"--scheduler", &scheduler_,
          "FILE.py or FILE.py:FUNCTION: your `schedule(program)`, which is executed by $TIRPROOF_PYTHON or "
          "python3. "
          "Or who applies random schedules: tirproof, or that Python's tvm"},
         {"--tvm-build",
          &options_.cases.tvm_build,
          "Also prove what TVM's passes make of each proved schedule, for this target",
          false,
          {"llvm", "cuda"}},
         {"--prove-lowered", &options_.cases.proves_lowered,
          "Also prove what the target's own back end makes of each proved schedule"},
         {"--graphs", &options_.graphs, "Sweep random tensor graphs instead: fuse, prove and run each"},
         {"--assemble", &options_.cases.assemble,
          "With --graphs: NVIDIA's tileiras must also accept each kernel"},
         {"--fail-on-unknown", &options_.cases.fail_on_unknown,
          "An unknown verdict is a finding too, so it is shrunk and saved"},
         {"--max-findings", &options_.max_findings, "Stop after this many findings"},
         {"--max-alike", &max_alike_,
          "Shrink and save only so many findings that look alike (10, or 1 for your scheduler)"},
         {"--timeout", &timeout_, "Seconds for one case, after which it is a hang (60)"},
         {"--size", &options_.sizes,
          "NAME=VALUES: what a size may be, as in K=64, K=1..64, K=16..256:16 or K=1,8,64"},
         {"--shape", &options_.shape, "The same for all of a workload's sizes, as in 64x1..64x8"},
         {"--verbose", &verbose_, "Print every saved finding, every workload, and a table by primitive"},
         {"--serve", &serve_, "Answer tirproof.strategies on the standard streams, in place of a sweep"},
         function_flag(options_.function),
         jobs_flag(jobs_),
         json_flag(json_)}};
  }

  Exit run() override {
    if (serve_) {
      sweep::serve_python(std::cin, std::cout);
      return Exit::Passed;
    }
    const bool is_users = scheduler_ != "tirproof" && scheduler_ != "tvm";
    options_.max_alike = max_alike_ != kNotGiven ? max_alike_ : is_users ? 1 : options_.max_alike;
    if (options_.count < 1) throw InputError("--count must be at least 1");
    if (options_.max_findings < 0 || options_.max_alike < 0)
      throw InputError("--max-findings and --max-alike cannot be negative");
    if (!options_.cases.tvm_build.empty() && options_.graphs)
      throw InputError("--tvm-build goes with schedules, and not with --graphs");
    if (options_.cases.tvm_build == "cuda" && scheduler_ == "tvm")
      throw InputError("--scheduler tvm makes only CPU schedules, so it does not go with --tvm-build cuda");
    options_.cases.seed = static_cast<std::uint64_t>(seed_);
    options_.cases.target = &target_named(target_);
    if (options_.cases.proves_lowered &&
        (options_.graphs || !options_.cases.tvm_build.empty() || options_.cases.target->lower == nullptr)) {
      throw InputError(
          "--prove-lowered goes with schedules for the target cpu, cuda or cuda-sim, and not with "
          "--tvm-build");
    }
    options_.cases.by_tvm = scheduler_ == "tvm";
    options_.cases.timeout = timeout_of(timeout_);
    options_.shard = sweep::Shard::parse(shard_);
    options_.jobs = job_count(jobs_);
    if (is_users) options_.cases.scheduler = std::make_shared<PythonScheduler>(scheduler_);
    std::optional<DefaultFolder> temporary;
    options_.out = out_.empty() ? temporary.emplace().path() : out_;
    std::set<std::pair<std::string, std::string>> shown;
    options_.on_finding = [&](const sweep::FoundCase& found) {
      if (temporary) temporary->keep = true;
      const sweep::Finding& finding = *found.result.finding;
      if (shown.emplace(finding.property, finding.signature).second || json_ || verbose_)
        fmt::print("{}\n", json_ ? found.json() : found.text());
      std::fflush(stdout);
    };

    const auto [summary, resumed, seconds] = sweep::run_sweep(options_);
    if (resumed > 0) fmt::print(stderr, "{} of the cases were in {} already\n", resumed, out_);
    fmt::print("{}", json_ ? summary.json(seconds) + "\n" : summary.text(seconds, verbose_));
    if (summary.total().findings > 0) return Exit::Failed;
    if (!summary.is_vacuous(summary.total())) return Exit::Passed;
    std::fflush(stdout);
    fmt::print(stderr, "{}\n", sweep::kVacuous);
    return Exit::Unknown;
  }

private:
  static constexpr std::int64_t kNotGiven = std::numeric_limits<std::int64_t>::min();

  sweep::SweepOptions options_;
  std::string target_ = "cpu";
  std::string scheduler_ = "tirproof";
  std::string out_;
  std::int64_t seed_ = 0;
  std::string shard_ = "0/1";
  double timeout_ = 60;
  std::int64_t max_alike_ = kNotGiven;
  bool verbose_ = false;
  bool serve_ = false;
  std::int64_t jobs_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> sweep_command() { return std::make_unique<Sweep>(); }

}  // namespace tirproof::detail::cli
