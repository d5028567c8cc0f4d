// The GPU programs of the corpus, as TVM scheduled them. TIRPROOF_LONG_TESTS runs all of them in place of a
// sample, and prints a table; TIRPROOF_CASES names another folder of families.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <map>
#include <random>
#include <set>

#include "backends/cuda/tests/support.h"
#include "harness/check/program.h"
#include "harness/measure/work.h"
#include "ir/core/control_flow.h"
#include "ir/gpu/counted_loops.h"
#include "ir/gpu/placement.h"
#include "support/files.h"

namespace tirproof::testing_cuda {
namespace {

namespace fs = std::filesystem;

bool thorough() { return std::getenv("TIRPROOF_LONG_TESTS") != nullptr; }

struct Case {
  std::string family;
  std::string name;
  Function before;
  Function after;
};

std::vector<Case> gpu_cases() {
  const char* chosen = std::getenv("TIRPROOF_CASES");
  std::set<fs::path> folders;
  for (const auto& entry : fs::recursive_directory_iterator(chosen != nullptr ? chosen : "corpora/cases")) {
    // The tries probe the prover's corners, which the back end need not have. An algebraic pair rounds unlike
    // its BEFORE.
    if (entry.path().filename() == "case.json" &&
        entry.path().parent_path().parent_path().filename() != "tries" &&
        entry.path().parent_path().parent_path().filename() != "algebra" &&
        detail::read_file(entry.path()).find("\"proved\"") != std::string::npos)
      folders.insert(entry.path().parent_path());
  }
  std::vector<Case> cases;
  for (const fs::path& folder : folders) {
    const Source text = source_from_file(folder / "after.py");
    if (text->text().find("thread_binding") == std::string::npos ||
        folder.parent_path().filename() == "instructions")
      continue;
    const Module before = read_program(source_from_file(folder / "before.py")), after = read_program(text);
    for (const Function& function : after.functions) {
      if (function.unmodelled || detail::Placement(function).kernels().empty()) continue;
      if (detail::first_irregular_statement(detail::with_counted_loops(function).body)) continue;
      cases.push_back({folder.parent_path().filename(), folder.filename().string() + ":" + function.name,
                       before.function(after.functions.size() == 1 ? "" : function.name), function});
    }
  }
  return cases;
}

double operations(const Case& each, std::int64_t size) {
  return detail::bench::work_of(each.before, all_sizes(each.before, size)).operations;
}

std::vector<Case> sample(std::vector<Case> cases, std::size_t count) {
  if (thorough()) return cases;
  // A simulation also pays for the threads that a guard leaves idle, which only AFTER's loops show.
  std::erase_if(cases, [](const Case& each) {
    return operations(each, 37) > 3e6 ||
           detail::bench::work_of(each.after, all_sizes(each.after, 37)).operations > 1e7;
  });
  std::mt19937 random(count);
  for (std::size_t i = 0; i < count; ++i) std::swap(cases.at(i), cases[i + random() % (cases.size() - i)]);
  cases.resize(count);
  return cases;
}

/// Packed weights get noise in all their bits, and indices stay within the smallest table.
Arguments inputs_for(const Function& function, std::int64_t size) {
  Arguments inputs = noise_arguments(function, all_sizes(function, size), Noise::Reals, 0);
  std::mt19937 random(0);
  for (Tensor& input : inputs) {
    for (std::int64_t i = 0; i < input.size() && !input.shape().empty(); ++i) {
      if (input.type() == Type::UInt32) input.set_int(i, random());
      if (input.type() == Type::Int32) input.set_int(i, std::abs(input.get_int(i)));
    }
  }
  return inputs;
}

void print_table(const char* heading, const std::map<std::string, std::vector<int>>& rows) {
  if (!thorough()) return;
  fmt::print("| family | {} |\n|---|{}\n", heading,
             fmt::join(std::vector<std::string>(rows.begin()->second.size(), "--:|"), ""));
  for (const auto& [family, counts] : rows) fmt::print("| {} | {} |\n", family, fmt::join(counts, " | "));
}

TEST(CudaCorpus, EveryFunctionLowersWithinTheLimits) {
  const std::vector<Case> cases = gpu_cases();
  ASSERT_FALSE(cases.empty());
  for (const Case& each : cases) EXPECT_NO_THROW(lower_to_cuda(each.after, "sm_80")) << each.name;
}

TEST(CudaCorpus, CompilesToCubins) {
  std::map<std::string, std::vector<int>> rows;
  for (const Case& each : sample(gpu_cases(), 4)) {
    SCOPED_TRACE(each.name);
    std::vector<int>& row = rows.try_emplace(each.family, 3).first->second;
    ++row[0];
    for (const std::string arch : {"sm_80", "sm_90"}) {
      const auto cubin = cubin_if_possible(lower_to_cuda(each.after, arch));
      if (!cubin) GTEST_SKIP() << "the CUDA Toolkit is missing";
      EXPECT_THAT(cubin->bytes, testing::StartsWith("\177ELF"));
      for (const KernelResources& used : cubin->resources) EXPECT_GT(used.occupancy, 0) << used.kernel;
      ++row[arch == "sm_80" ? 1 : 2];
    }
  }
  print_table("functions | cubins for sm_80 | cubins for sm_90", rows);
}

/// Empty for a function that is too large for its reference to be computed.
std::vector<std::int64_t> sizes_to_run(const Case& each, double most_operations) {
  std::vector<std::int64_t> sizes{1};
  if (!each.before.sizes.empty()) sizes.push_back(37);
  std::erase_if(sizes, [&](std::int64_t size) { return operations(each, size) > most_operations; });
  return sizes;
}

TEST(CudaCorpus, GivesRightResultsInTheSimulator) {
  std::map<std::string, std::vector<int>> rows;
  for (const Case& each : sample(gpu_cases(), 24)) {
    std::vector<int>& row = rows.try_emplace(each.family, 4).first->second;
    ++row[0];
    const std::vector<std::int64_t> sizes = sizes_to_run(each, 6e8);
    if (sizes.empty()) continue;
    ++row[1];
    const CudaSimulation simulation(lower_to_cuda(each.after));
    for (const std::int64_t size : sizes) {
      const std::string error = mismatch(simulation, each.before, inputs_for(each.before, size), size);
      EXPECT_EQ(error, "") << each.name << " at size " << size;
      ++row[2];
      row[3] += error.empty() ? 1 : 0;
    }
  }
  print_table("functions | small enough to simulate | runs | right", rows);
}

TEST(CudaCorpus, GivesRightResultsOnADevice) {
  std::optional<CudaDevice> keeps_the_context;
  try {
    keeps_the_context.emplace();
  } catch (const CudaUnavailable& error) {
    GTEST_SKIP() << error.cause();
  }
  std::map<std::string, std::vector<int>> rows;
  for (const Case& each : sample(gpu_cases(), 24)) {
    std::vector<int>& row = rows.try_emplace(each.family, 4).first->second;
    const std::vector<std::int64_t> sizes = sizes_to_run(each, 3e9);
    ++row[0];
    row[1] += sizes.empty() ? 0 : 1;
    for (const std::int64_t size : sizes) {
      const Arguments inputs = inputs_for(each.before, size);
      Arguments results = inputs;
      run_on_cuda_device(each.after, results);
      const std::string error = mismatch(results, each.before, inputs);
      EXPECT_EQ(error, "") << each.name << " at size " << size;
      ++row[2];
      row[3] += error.empty() ? 1 : 0;
    }
  }
  print_table("functions | small enough to check | runs | right", rows);
}

}  // namespace
}  // namespace tirproof::testing_cuda
