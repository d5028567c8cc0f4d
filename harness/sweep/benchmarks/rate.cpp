// How fast a sweep is, beside TVM's own loop and on two cores, as Markdown. It takes about two minutes on an
// idle machine. Given a new folder, it then sweeps 100,000 cases into it to measure memory, which takes ten
// more. The targets are 25 schedules a second, 1.8x on two cores, 3x over TVM, 1.2x in memory, under 1%
// unknown, and 200 uses of the rarest primitive.
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>

#include "harness/sweep/detail/case_runner.h"
#include "harness/sweep/detail/runner.h"
#include "harness/sweep/detail/schedules/generators.h"
#include "support/cpus.h"
#include "support/deadline.h"
#include "support/files.h"

namespace tirproof::detail::sweep {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::int64_t kTimedCases = 1000;
constexpr int kRounds = 7;
constexpr int kCasesBesideTvm = 61;

SweepResult sweep(std::int64_t count, int jobs, const std::filesystem::path& out = TemporaryFolder().path()) {
  return run_sweep({.cases = {.seed = 1}, .out = out, .count = count, .jobs = jobs});
}

// A core's speed drifts, so one job and two take turns, and the medians count.
void print_speeds() {
  std::vector<double> rates;
  std::vector<double> gains;
  for (int round = 0; round < kRounds; ++round) {
    const double one_job = sweep(kTimedCases, 1).seconds;
    rates.push_back(kTimedCases / one_job);
    gains.push_back(one_job / sweep(kTimedCases, 2).seconds);
  }
  std::ranges::sort(rates);
  std::ranges::sort(gains);
  fmt::print("| Schedules a second on one core, through all oracles | {:.0f} |\n", rates[kRounds / 2]);
  fmt::print("| Two jobs against one, the median of {} rounds | {:.2f}x ({:.2f} to {:.2f}) |\n", kRounds,
             gains[kRounds / 2], gains.front(), gains.back());
}

/// In a process of its own, which may start threads and has its own peak of memory.
void print_from_child(const std::function<std::string()>& measure) {
  fmt::print("{}\n", run_in_child(measure, std::chrono::hours(3)).output);
}

// Both sides get the CPU schedules that are proved, and that TVM accepts whole and compiles. We are timed for
// drawing each and for all three oracles. TVM is not timed for starting or for parsing the workload.
std::string beside_tvm() {
  std::vector<SweptProgram> programs;
  for (const Reference& reference : references()) programs.push_back(load_program(reference.workload));
  CaseRunner runner({});
  double ours = 0;
  double theirs = 0;
  for (int index = 0, counted = 0; counted < kCasesBesideTvm; ++index) {
    const Clock::time_point start = Clock::now();
    Plan plan = draw_plan(programs, {.gpu_percent = 0}, 0, index);
    const SizedProgram sized(programs[plan.program], plan.test_case.sizes, 0);
    plan.test_case.actions = generate_schedule(plan, sized, /*for_tvm=*/true).actions();
    const bool proved = runner.run(sized, plan.test_case).result.verdict == "proved";
    const double our_seconds = seconds_since(start);
    const TvmResult applied = runner.tvm().apply(sized.function(), plan.test_case.actions);
    if (!proved || applied.crashed || std::ranges::count(applied.statuses, StepStatus::Refused) != 0)
      continue;
    const Clock::time_point tvm_start = Clock::now();
    // The first of them warms both up.
    if (!runner.tvm().run({sized.function(), plan.test_case.actions}, sized.integers().inputs) ||
        counted++ == 0)
      continue;
    theirs += seconds_since(tvm_start);
    ours += our_seconds;
  }
  const double cases = kCasesBesideTvm - 1;
  return fmt::format(
      "| Against TVM {}'s schedule, compile and run, on the same {} schedules | {:.1f}x ({:.0f} and {:.1f} a "
      "second) |",
      runner.tvm().version(), cases, theirs / ours, cases / ours, cases / theirs);
}

double peak_mebibytes(int whose) {
  rusage usage{};
  getrusage(whose, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

// The sweep stops at 10,000 cases and then resumes. Peaks only grow, so the second is that of the whole.
std::string large_sweep(const std::filesystem::path& out) {
  const auto peak = [] { return peak_mebibytes(RUSAGE_SELF) + peak_mebibytes(RUSAGE_CHILDREN); };
  sweep(10'000, available_cpus(), out);
  const double small = peak();
  const Summary summary = sweep(100'000, available_cpus(), out).summary;
  const auto& [rarest, counts] = *std::ranges::min_element(
      summary.primitives(), {}, [](const auto& entry) { return entry.second.applied; });
  return fmt::format(
      "| Peak memory of the sweep and its largest worker, at 100,000 cases against 10,000 "
      "| {:.2f}x ({:.0f} and {:.0f} MiB) |\n"
      "| Findings in those {} cases | {} |\n"
      "| Unknown | {} |\n"
      "| Times that the rarest primitive, `{}`, was applied | {} |",
      peak() / small, peak(), small, summary.total().cases, summary.total().findings, summary.total().unknown,
      rarest, counts.applied);
}

}  // namespace
}  // namespace tirproof::detail::sweep

int main(int argc, char** argv) {
  using namespace tirproof::detail::sweep;
  fmt::print("| Measure | Result |\n|---|--:|\n");
  print_speeds();
  std::fflush(stdout);
  print_from_child(beside_tvm);
  if (argc > 1) print_from_child([&] { return large_sweep(argv[1]); });
}
