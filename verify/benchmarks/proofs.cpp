// Times proofs, parsing included, and prints a Markdown table. It exits with 1 if a figure misses its
// target. Run it from the repository root:
//   build/bin/verify_proofs_benchmark [PATH OF tirproof]
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "ir/formats/tvmscript.h"
#include "support/files.h"
#include "support/process.h"
#include "verify/prove.h"

namespace tirproof {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

struct Texts {
  std::string before, after;
};

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double quantile(std::vector<double> times, double share) {
  std::ranges::sort(times);
  return times[static_cast<std::size_t>(std::ceil(share * static_cast<double>(times.size()))) - 1];
}

Texts read_case(const fs::path& folder) {
  return {detail::read_file(folder / "before.py"), detail::read_file(folder / "after.py")};
}

/// For each function that changed, with an equal share of the parsing.
std::vector<double> time_functions(Prover& prover, const Texts& texts, Outcome expected) {
  const Clock::time_point start = Clock::now();
  const Module before = read_tvmscript(texts.before), after = read_tvmscript(texts.after);
  const double parsing = milliseconds_since(start);
  std::vector<double> times;
  for (const Function& old : before.functions) {
    const Verdict verdict =
        prover.prove(old, after.functions.size() == 1 ? after.functions[0] : after.function(old.name));
    if (verdict.outcome != expected)
      throw std::runtime_error(
          fmt::format("{} is {}: {}", old.name, to_string(verdict.outcome), verdict.reason));
    if (!verdict.unchanged) times.push_back(verdict.seconds * 1e3);
  }
  for (double& time : times) time += parsing / static_cast<double>(times.size());
  return times;
}

double median_time(Prover& prover, const Texts& texts) {
  std::vector<double> times;
  for (int run = 0; run < 15; ++run) times.push_back(time_functions(prover, texts, Outcome::Proved).at(0));
  return quantile(times, 0.5);
}

std::vector<double> time_corpus(Prover& prover, Outcome expected) {
  std::set<fs::path> folders;
  for (const char* family : {"course", "primitives", "tuned-cpu", "tuned-gpu", "dlight", "mutants", "models",
                             "traps", "reports"}) {
    for (const auto& entry : fs::directory_iterator(fs::path("corpora/cases") / family))
      folders.insert(entry.path());
  }
  std::vector<double> times;
  for (const fs::path& folder : folders) {
    if (detail::read_file(folder / "case.json").find(fmt::format(R"("expect": "{}")", to_string(expected))) ==
        std::string::npos)
      continue;
    std::ranges::copy(time_functions(prover, read_case(folder), expected), std::back_inserter(times));
  }
  return times;
}

/// A GPU product with shared tiles and a local accumulator.
Texts product(int size) {
  const std::string head = fmt::format(
      "@T.prim_func\ndef main(A: T.Buffer(({0}, {0}), \"float32\"), B: T.Buffer(({0}, {0}), \"float32\"), C: "
      "T.Buffer(({0}, {0}), \"float32\")):\n",
      size);
  return {head + fmt::format(R"(  for i, j, k in T.grid({0}, {0}, {0}):
    with T.block("C"):
      vi, vj, vk = T.axis.remap("SSR", [i, j, k])
      with T.init():
        C[vi, vj] = T.float32(0)
      C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]
)",
                             size),
          head + fmt::format(R"(  L = T.alloc_buffer(({0}, {0}), scope="local")
  X = T.alloc_buffer(({0}, {0}), scope="shared")
  Y = T.alloc_buffer(({0}, {0}), scope="shared")
  for b in T.thread_binding({1} * {1}, thread="blockIdx.x"):
    for t in T.thread_binding(64, thread="threadIdx.x"):
      for i, j in T.grid(4, 4):
        L[b // {1} * 32 + t // 8 * 4 + i, b % {1} * 32 + t % 8 * 4 + j] = T.float32(0)
      for ko in range({1}):
        for f in range(16):
          for u in T.thread_binding(64, thread="threadIdx.x"):
            X[b // {1} * 32 + (f * 64 + u) // 32, ko * 32 + u % 32] = A[b // {1} * 32 + (f * 64 + u) // 32, ko * 32 + u % 32]
            Y[ko * 32 + (f * 64 + u) // 32, b % {1} * 32 + u % 32] = B[ko * 32 + (f * 64 + u) // 32, b % {1} * 32 + u % 32]
        for k, i, j in T.grid(32, 4, 4):
          with T.block("C"):
            vi = T.axis.spatial({0}, b // {1} * 32 + t // 8 * 4 + i)
            vj = T.axis.spatial({0}, b % {1} * 32 + t % 8 * 4 + j)
            vk = T.axis.reduce({0}, ko * 32 + k)
            L[vi, vj] = L[vi, vj] + X[vi, vk] * Y[vk, vj]
      for i, j in T.grid(4, 4):
        with T.block("out"):
          vi = T.axis.spatial({0}, b // {1} * 32 + t // 8 * 4 + i)
          vj = T.axis.spatial({0}, b % {1} * 32 + t % 8 * 4 + j)
          C[vi, vj] = L[vi, vj]
)",
                             size, size / 32)};
}

/// Stencils in a row, each split by a factor that leaves a tail.
Texts chain(int blocks) {
  const auto program = [&](const char* loops, const char* binding) {
    std::string text = fmt::format(
        "@T.prim_func\ndef main(X0: T.Buffer((100000,), \"float32\"), X{}: T.Buffer((100000,), "
        "\"float32\")):\n",
        blocks);
    for (int i = 1; i < blocks; ++i) text += fmt::format("  X{} = T.alloc_buffer((100000,))\n", i);
    for (int i = 1; i <= blocks; ++i) {
      text += fmt::format(
          "  for {0}:\n    with T.block(\"X{2}\"):\n      v = T.axis.spatial(100000, {1})\n      T.where({1} "
          "< 100000)\n"
          "      X{2}[v] = X{3}[v] * T.float32(0.5) + X{3}[(v + 1) % 100000]\n",
          loops, binding, i, i - 1);
    }
    return text;
  };
  return {program("i in range(100000)", "i"), program("a, b in T.grid(1563, 64)", "a * 64 + b")};
}

/// The median time and the peak memory in MB, on a case that needs Z3.
std::pair<double, double> cold_process(const std::string& program) {
  const std::string folder = "corpora/cases/primitives/rolling_buffer/";
  std::vector<double> times;
  for (int run = 0; run < 15; ++run) {
    const Clock::time_point start = Clock::now();
    if (detail::run_process({program, "prove", folder + "before.py", folder + "after.py"}).status != 0)
      throw std::runtime_error(program + " did not prove " + folder);
    times.push_back(milliseconds_since(start));
  }
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return {quantile(times, 0.5), static_cast<double>(usage.ru_maxrss) / 1024};
}

bool run(const std::string& program) {
  bool all_met = true;
  fmt::print("| Measure | Value |\n|---|--:|\n");
  const auto row = [&](const std::string& name, double value, double target, const char* unit) {
    fmt::print("| {} | {:.2f}{} |\n", name, value, unit);
    if (value > target) fmt::print(stderr, "{} is over its target of {}{}\n", name, target, unit);
    all_met &= value <= target;
  };
  const auto [cold, memory] = cold_process(program);
  row("A cold `prove` process", cold, 80, " ms");
  row("Its peak memory", memory, 200, " MB");
  Prover prover;
  for (const Outcome outcome : {Outcome::Proved, Outcome::Refuted}) {
    const std::vector<double> times = time_corpus(prover, outcome);
    row(fmt::format("Median of {} {} functions", times.size(), to_string(outcome)), quantile(times, 0.5), 15,
        " ms");
    row("Their 99th percentile", quantile(times, 0.99), 200, " ms");
  }
  const auto ratio = [&](std::string_view name, const Texts& large, const Texts& small, double target) {
    const double a = median_time(prover, large), b = median_time(prover, small);
    row(fmt::format("{} ({:.2f} ms, {:.2f} ms)", name, a, b), a / b, target, "x");
  };
  ratio("A GPU product of 4096^3 against 128^3", product(4096), product(128), 1.5);
  ratio("A chain of 200 blocks against 20", chain(200), chain(20), 15);
  row("32 chained diamonds", median_time(prover, read_case("corpora/cases/traps/diamond-chain-32")), 1000,
      " ms");
  row("The same, with no stage in common",
      median_time(prover, read_case("corpora/cases/traps/diamond-chain-32-staggered")), 1000, " ms");
  return all_met;
}

}  // namespace
}  // namespace tirproof

int main(int argc, char** argv) {
  try {
    return tirproof::run(argc > 1 ? argv[1] : "build/bin/tirproof") ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}
