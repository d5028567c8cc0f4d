#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "harness/bench/session.h"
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

void warn_if_busy() {
  double load = 0;
  if (getloadavg(&load, 1) != 1 || load < available_cpus() + 1) return;
  fmt::print(stderr,
             "warning: the machine's load is {:.1f}, so times will be rough; --cpu-time is steadier\n", load);
}

/// DIR/bench-TARGET.jsonl. The run that was there moves to a file of its own, which goes once a whole run has
/// measured all its kernels again.
class SavedRun {
public:
  SavedRun(const fs::path& folder, const std::string& target)
      : file_(folder / fmt::format("bench-{}.jsonl", target), "bench", ResultsFile::Earlier::Continue) {
    if (!fs::is_regular_file(file_.path()) || fs::is_empty(file_.path())) return;
    try {
      has_earlier_ = report::supersedes(file_.path(), file_.path());
    } catch (const InputError&) {
      has_earlier_ = false;
    }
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

  void finish() const {
    const std::string prefix = file_.path().stem().string() + ".old";
    for (const fs::directory_entry& entry : fs::directory_iterator(file_.path().parent_path())) {
      if (entry.path().filename().string().starts_with(prefix) && is_own_output(entry) &&
          report::supersedes(file_.path(), entry))
        fs::remove(entry);
    }
  }

private:
  ResultsFile file_;
  bool has_earlier_ = false;
};

class Bench : public Command {
public:
  Usage usage() override {
    return {
        "Time proved kernels beside their baselines",
        "tirproof bench matmul --filter 512x512x512 --out results",
        joined({{{"WORKLOAD", &options_.workloads,
                  "Names in the corpora or your own programs; by default all of the corpora"},
                 {"--schedule", &options_.schedules,
                  "Time this schedule in place of the ladder; may be repeated"},
                 {"--after", &options_.afters, "Likewise for a program that is already scheduled"},
                 {"--shape", &options_.shapes, "A workload's shape, such as 384x384x384; may be repeated"},
                 size_flag(sizes_),
                 library_flag(options_.libraries),
                 {"--filter", &options_.filter,
                  "Only where this regular expression occurs in workload/shape/variant"},
                 target_flag(target_, [](const Target& target) { return target.bench != nullptr; }),
                 {"--arch", &options_.arch,
                  "The GPU that --target cuda compiles for when there is no device; sm_90 by default"},
                 {"--bundle", &options_.bundle,
                  "Write a folder that times a GPU target's kernels on another machine, with nvcc alone"},
                 {"--quick", &options_.quick, "A few kernels with few repetitions"},
                 {"--threads", &threads_, "Time on this many threads; may be repeated; by default 1 and all"},
                 {"--repetitions", &repetitions_, "Of each kernel; slow ones get fewer"},
                 {"--cache",
                  &cache_,
                  "Keep the data in the caches, or evict it before each call",
                  false,
                  {"warm", "cold"}},
                 {"--cpu-time", &options_.timing.cpu_time, "For a busy machine: one thread, by its CPU time"},
                 {"--time-unknown", &options_.time_unknown, "Also time a kernel whose verdict is unknown"},
                 {"-o,--out", &out_, "Save the results in this folder, for `report`"},
                 json_flag(json_)},
                proof_.arguments()})};
  }

  Exit run() override {
    settle_options();
    const Target& target = target_named(target_);
    if (target.is_native && !options_.bundle.empty())
      throw InputError("--bundle is for a GPU: add --target cuda");
    if (target.is_native && !options_.timing.cpu_time) warn_if_busy();
    std::optional<SavedRun> saved;
    if (!out_.empty()) saved.emplace(out_, target_);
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
    bench::Session session(options_, {on_line, on_progress});
    target.bench(session);
    progress.reset();
    if (saved) saved->finish();
    if (!json_) fmt::print("{}", render(report::report_of(lines), report::Format::Terminal));
    std::fflush(stdout);
    if (!options_.bundle.empty())
      fmt::print(stderr, "Take {} to a machine with a GPU and nvcc, and run run.sh there.\n",
                 options_.bundle);
    return exit_for(session.outcome());
  }

private:
  void settle_options() {
    options_.sizes = parse_sizes(sizes_);
    options_.proof = proof_.options();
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

    if (threads_.empty()) threads_ = {1, timing.cpu_time ? 1 : available_cpus()};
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
  std::int64_t repetitions_ = 0;
  std::string target_ = "cpu";
  std::string cache_ = "warm";
  std::string out_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> bench_command() { return std::make_unique<Bench>(); }

}  // namespace tirproof::detail::cli
