#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "harness/bench/gate.h"
#include "harness/bench/group.h"
#include "harness/cli/flags.h"
#include "harness/report/report.h"
#include "support/cpus.h"
#include "support/files.h"
#include "support/outputs.h"
#include "support/progress.h"
#include "support/results_file.h"

namespace tirproof::detail::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kMostThreads = 1024;
constexpr std::int64_t kMostRepetitions = 10'000;
constexpr double kNotGiven = std::numeric_limits<double>::lowest();

std::optional<double> least_ratio(std::string_view flag, double given) {
  if (given == kNotGiven) return std::nullopt;
  if (given > 0 && std::isfinite(given)) return given;
  throw InputError(fmt::format("{} takes a ratio above 0, such as 0.9, not {:g}", flag, given));
}

void warn_if_busy() {
  double load = 0;
  if (getloadavg(&load, 1) != 1 || load < available_cpus() + 1) return;
  fmt::print(stderr,
             "warning: the machine's load is {:.1f}, so times will be rough; --cpu-time is steadier\n", load);
}

/// DIR/bench-TARGET.jsonl. The run that was there moves to a file of its own, where `report` finds it.
class SavedRun {
public:
  SavedRun(const fs::path& folder, const std::string& target)
      : file_(folder / fmt::format("bench-{}.jsonl", target), "bench", ResultsFile::Earlier::Continue) {
    if (!fs::is_regular_file(file_.path()) || fs::is_empty(file_.path())) return;
    has_earlier_ = first_record(file_.path()).contains("format");
    if (!has_earlier_)
      throw InputError(
          fmt::format("{} holds more than results of `bench`; give another --out", file_.path().string()));
  }

  void append(const std::string& line) {
    if (std::exchange(has_earlier_, false)) {
      fs::path aside;
      for (int number = 1; aside.empty() || fs::exists(fs::symlink_status(aside)); ++number)
        aside = fs::path(file_.path()).replace_extension(fmt::format(".old{}.jsonl", number));
      Outputs outputs;
      outputs.add_side(aside, read_file(file_.path()));
      outputs.write();
      fs::resize_file(file_.path(), 0);
    }
    file_.append(line);
  }

private:
  ResultsFile file_;
  bool has_earlier_ = false;
};

class Bench : public Command {
public:
  Usage usage() override {
    return {
        "Time proved kernels beside their baselines", "tirproof bench --suite bert --threads 1 --out results",
        joined(
            {{{"WORKLOAD", &options_.workloads,
               "Names in the corpora or your own programs; by default all of the corpora"},
              {"--suite", &options_.suites,
               "A model's layers: a name, such as resnet50, or a file; may be repeated"},
              {"--schedule", &options_.schedules,
               "Time this schedule, or `tuned`, in place of the ladder; may be repeated"},
              {"--after", &options_.afters, "Likewise for a program that is already scheduled"},
              {"--scheduler", &options_.schedulers,
               "Likewise for a Python file with `schedule(program)`, which is executed"},
              {"--baseline", &options_.baselines,
               "Also time `naive`, `tvm`, or [NAME=]FILE:FUNCTION in a shared library or a Python file, "
               "which is executed; may be repeated"},
              {"--shape", &options_.shapes, "A workload's shape, such as 384x384x384; may be repeated"},
              size_flag(sizes_),
              library_flag(options_.libraries),
              {"--filter", &options_.filter,
               "Only where this regular expression occurs in workload/shape/variant or suite/layer/variant"},
              target_flag(target_, [](const Target& target) { return target.bench != nullptr; }),
              {"--arch", &options_.arch,
               "The GPU that --target cuda compiles for when there is no device; sm_90 by default"},
              {"--bundle", &options_.bundle,
               "Write a folder that times a GPU target's kernels on another machine, with nvcc alone"},
              {"--quick", &options_.quick, "A few kernels with few repetitions"},
              {"--threads", &threads_, "Time on this many threads; may be repeated; by default 1 and all"},
              jobs_flag(jobs_),
              {"--repetitions", &repetitions_, "Of each kernel; slow ones get fewer"},
              {"--cache",
               &cache_,
               "Keep the data in the caches, or evict it before each call",
               false,
               {"warm", "cold"}},
              {"--cpu-time", &options_.timing.cpu_time, "For a busy machine: one thread, by its CPU time"},
              {"--time-unknown", &options_.time_unknown, "Also time a kernel whose verdict is unknown"},
              {"--no-ceilings", &no_ceilings_,
               "Do not measure the machine's peak rates, which takes a second"},
              {"--min-ratio", &min_ratio_,
               "Fail unless each kernel has this many times its baseline's speed"},
              {"--min-mean", &min_mean_, "Likewise for the geometric mean of each suite"},
              {"--against", &gate_.against,
               "The baseline of those ratios; by default the fastest; may be repeated"},
              {"--junit", &junit_, "Write a JUnit report, with a test for each kernel"},
              {"-o,--out", &out_, "Save the results in this folder, for `report`"},
              json_flag(json_)},
             proof_.arguments(),
             proof_.algebra_arguments()})};
  }

  Exit run() override {
    settle_options();
    const Target& target = target_named(target_);
    if (target.is_native && !options_.bundle.empty())
      throw InputError("--bundle is for a GPU: add --target cuda");
    if (!target.is_native && !options_.baselines.empty()) throw InputError("--baseline is for the CPU");
    Outputs outputs = proof_.outputs(input_files());
    outputs.check_named(junit_);
    if (target.is_native && !options_.timing.cpu_time) warn_if_busy();
    std::optional<SavedRun> saved;
    if (!out_.empty()) {
      saved.emplace(out_, target_);
      for (const fs::path& file : fs::directory_iterator(out_)) {
        if (file.extension() == ".jsonl") outputs.add_input(file);
      }
      outputs.check_named(junit_);
    }
    std::string lines;
    std::optional<Progress> progress;
    const auto on_line = [&](const std::string& line) {
      lines += line + '\n';
      if (saved) saved->append(line);
      if (!json_) return;
      if (progress) progress->clear();
      fmt::print("{}\n", line);
      std::fflush(stdout);
    };
    const auto on_progress = [&](std::string_view what, std::size_t done, std::size_t total) {
      if (!progress) progress.emplace("bench", total);
      progress->update(done, what);
    };
    const auto on_warning = [&](const std::string& warning) {
      if (progress) progress->clear();
      fmt::print(stderr, "warning: {}\n", warning);
    };
    const auto on_input = [&](const fs::path& file) { Outputs({file}).check_named(junit_); };
    bench::Session session(options_, {on_line, on_progress, on_warning, on_input});
    target.bench(session);
    progress.reset();
    if (!json_) fmt::print("{}", render(report::report_of(lines), report::Format::Terminal));
    std::fflush(stdout);
    if (!options_.bundle.empty())
      fmt::print(stderr, "Take {} to a machine with a GPU and nvcc, and run run.sh there.\n",
                 options_.bundle);
    return combined(exit_of(session), apply_gate(session, outputs));
  }

private:
  Exit exit_of(const bench::Session& session) const {
    const auto is_judged = [](const bench::Result& result) { return !result.entry.verdict.empty(); };
    const auto is_variant = [](const bench::Result& result) { return !result.entry.baseline; };
    if (options_.schedulers.empty() || std::ranges::any_of(session.results(), is_judged) ||
        std::ranges::none_of(session.results(), is_variant))
      return exit_for(session.outcome());
    fmt::print(stderr, "the scheduler declined every program\n");
    return exit_for(Outcome::Unknown);
  }

  std::vector<fs::path> input_files() const {
    std::vector<fs::path> files;
    for (const auto* names : {&options_.workloads, &options_.schedules, &options_.afters,
                              &options_.schedulers, &options_.baselines, &options_.libraries}) {
      for (const std::string& name : *names) {
        const fs::path file = bench::named_file(name).file;
        files.insert(files.end(), {file, file.string().substr(0, file.string().rfind(':'))});
      }
    }
    return files;
  }

  Exit apply_gate(const bench::Session& session, Outputs& outputs) const {
    const std::vector<bench::GateCheck> checks = bench::check_gate(gate_, session.results());
    if (!junit_.empty()) {
      std::vector<JunitCase> tests;
      for (const bench::GateCheck& check : checks) tests.push_back(check.test);
      outputs.add_named(junit_, junit_xml("bench", tests));
      outputs.write();
    }
    if (!gate_.is_set()) return Exit::Passed;
    const auto passed = std::ranges::count_if(checks, &bench::GateCheck::passed);
    if (!json_) fmt::print("\ngate: {} of {} checks passed\n", passed, checks.size());
    for (const bench::GateCheck& check : checks) {
      if (json_) {
        fmt::print("{}\n", json_line(record_of(check)));
      } else {
        fmt::print("  {}  {}: {}\n", check.passed() ? "passed" : "FAILED", check.test.name,
                   check.test.details);
      }
    }
    return passed == std::ssize(checks) ? Exit::Passed : Exit::Failed;
  }

  void settle_options() {
    options_.sizes = parse_sizes(sizes_);
    options_.proof = proof_.options();
    gate_.min_ratio = least_ratio("--min-ratio", min_ratio_);
    gate_.min_mean = least_ratio("--min-mean", min_mean_);
    if (!gate_.against.empty() && !gate_.is_set())
      throw InputError("--against needs --min-ratio or --min-mean");
    for (const std::string& name : gate_.against) {
      if (target_named(target_).is_native && (name == bench::kNaive || name == bench::kTvm))
        options_.baselines.push_back(name);
    }
    options_.on_all_threads = gate_.is_set();
    options_.ceilings = !no_ceilings_;
    bench::TimingOptions& timing = options_.timing;
    timing.cold = cache_ == "cold";
    if (options_.quick)
      timing = {.repetitions = 9,
                .repetition_seconds = 0.01,
                .most_seconds = 0.5,
                .cold = timing.cold,
                .cpu_time = timing.cpu_time};
    if (repetitions_ < 0 || repetitions_ > kMostRepetitions) {
      throw InputError(fmt::format("--repetitions takes 1 to {}, not {}", kMostRepetitions, repetitions_));
    }
    if (repetitions_ > 0) timing.repetitions = static_cast<int>(repetitions_);

    if (threads_.empty()) threads_ = {1, timing.cpu_time ? 1 : job_count(jobs_)};
    options_.threads.clear();
    for (const std::int64_t count : threads_) {
      if (count < 1 || count > kMostThreads)
        throw InputError(fmt::format("--threads takes 1 to {}, not {}", kMostThreads, count));
      if (count > 1 && timing.cpu_time)
        throw InputError("--cpu-time follows one thread, so --threads must be 1");
      if (std::ranges::count(options_.threads, count) == 0)
        options_.threads.push_back(static_cast<int>(count));
    }
  }

  bench::Options options_;
  ProofFlags proof_;
  std::vector<std::string> sizes_;
  std::vector<std::int64_t> threads_;
  std::int64_t jobs_ = 0;
  std::int64_t repetitions_ = 0;
  bool no_ceilings_ = false;
  double min_ratio_ = kNotGiven;
  double min_mean_ = kNotGiven;
  bench::Gate gate_;
  std::string junit_;
  std::string target_ = "cpu";
  std::string cache_ = "warm";
  std::string out_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> bench_command() { return std::make_unique<Bench>(); }

}  // namespace tirproof::detail::cli
