// Times each algebraic proof, parsing included, and prints a Markdown table. It exits with 1 if one takes a
// second. Run it from the repository root:
//   build/bin/verify_algebra_benchmark [FOLDER OF CASES]
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <regex>
#include <set>

#include "ir/formats/tvmscript.h"
#include "support/files.h"
#include "verify/prove.h"

namespace tirproof {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr double kTarget = 1000;

double median_milliseconds(Prover& prover, const std::string& before, const std::string& after,
                           const ProveOptions& options) {
  std::vector<double> times;
  for (int run = 0; run < 5; ++run) {
    const Clock::time_point start = Clock::now();
    const Verdict verdict =
        prover.prove(read_tvmscript(before).function(), read_tvmscript(after).function(), options);
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
    if (verdict.outcome != Outcome::Proved) return HUGE_VAL;
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

bool run(const fs::path& root) {
  Prover prover;
  bool all_met = true;
  fmt::print("| Case | Median (ms) |\n|---|--:|\n");
  const auto row = [&](const std::string& name, const std::string& before, const std::string& after,
                       bool ignore_casts) {
    const double time =
        median_milliseconds(prover, before, after, {.algebraic = true, .ignore_casts = ignore_casts});
    fmt::print("| {} | {:.1f} |\n", name, time);
    if (time >= kTarget) fmt::print(stderr, "{} is over its target of {} ms\n", name, kTarget);
    all_met &= time < kTarget;
  };
  for (const fs::path& folder : std::set<fs::path>(fs::directory_iterator(root), {})) {
    const std::string label = detail::read_file(folder / "case.json");
    if (label.find("\"proved\"") == std::string::npos) continue;
    const std::string before = detail::read_file(folder / "before.py"),
                      after = detail::read_file(folder / "after.py");
    row(folder.filename(), before, after, std::regex_search(label, std::regex("ignore.casts")));
    if (folder.filename() != "flash-4096x128") continue;
    // The same with more tiles, to show that the cost does not depend on their number.
    const auto longer = [](const std::string& text) {
      return std::regex_replace(std::regex_replace(text, std::regex("4096"), "1048576"),
                                std::regex(R"(t in range\(64\))"), "t in range(16384)");
    };
    row("the same at 1048576x128", longer(before), longer(after), false);
  }
  return all_met;
}

}  // namespace
}  // namespace tirproof

int main(int argc, char** argv) {
  try {
    return tirproof::run(argc > 1 ? argv[1] : "corpora/cases/algebra") ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}
