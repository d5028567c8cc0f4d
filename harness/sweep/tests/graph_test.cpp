#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <set>

#include "harness/sweep/detail/graphs/graph_suite.h"
#include "support/files.h"

namespace tirproof::detail::sweep {
namespace {

constexpr int kMostOps = 12;

GraphCase drawn(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  return draw_graph([&](std::int64_t count) { return static_cast<std::int64_t>(random() % count); },
                    kMostOps);
}

TEST(RandomGraphs, NoneIsWrongAndNineInTenBecomeOneProvedKernel) {
  constexpr int kCases = 60;
  const auto suite = graph_suite({.seed = 1});
  int fused = 0;
  for (int index = 0; index < kCases; ++index) {
    const CaseResult result = suite->run(index);
    EXPECT_FALSE(result.finding) << index << ": " << result.finding->detail;
    fused += result.workload == "graph" && result.verdict == "proved" ? 1 : 0;
  }
  EXPECT_GE(fused, kCases * 9 / 10);
}

TEST(RandomGraphs, UseEveryOpAndPinDownMostElements) {
  std::set<std::string> ops;
  double elements = 0;
  double pinned = 0;
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    const GraphCase graph = drawn(seed);
    ASSERT_LE(graph.ops.size(), kMostOps);
    ops.insert(graph.ops.begin(), graph.ops.end());
    for (std::size_t r = 0; r < graph.expected.size(); ++r) {
      for (std::int64_t i = 0; i < graph.expected[r].size(); ++i, ++elements)
        pinned += graph.tolerances[r].get(i) <= 0.01 * std::abs(graph.expected[r].get(i)) ? 1 : 0;
    }
  }
  EXPECT_THAT(ops, testing::UnorderedElementsAreArray(graph_suite({})->primitives()));
  EXPECT_GT(pinned / elements, 0.9);
  RecordProperty("pinned", std::to_string(pinned / elements));
}

TEST(RandomGraphs, AnOpThatComputesSomethingElseIsFound) {
  Prover prover;
  int changed = 0;
  int found = 0;
  for (std::uint64_t seed = 0; changed < 20; ++seed) {
    GraphCase graph = drawn(seed);
    const std::size_t place = graph.text.find("= sub ");
    if (place == std::string::npos) continue;
    graph.text.replace(place, 5, "= add");
    const auto finding = check_graph(prover, graph, {}).finding;
    ++changed;
    found += finding && finding->property == "wrong-reading" ? 1 : 0;
  }
  // A later comparison or maximum may hide it.
  EXPECT_GE(found, 16);
}

TEST(RandomGraphs, ASavedCaseReplays) {
  const TemporaryFolder scratch;
  const std::filesystem::path folder = scratch.path() / "case";
  // It has no time to shrink.
  const auto suite = graph_suite({.seed = 1, .timeout = {}});
  const SavedCase saved = suite->save(3, {kCrash, "signal 11"}, folder, /*isolate=*/true);
  CaseResult again;
  replay({folder / "case.json"}, {}, [&](const Replay& done) { again = done.result; });
  EXPECT_FALSE(again.finding);
  EXPECT_EQ(again.verdict, suite->run(3).verdict);
  EXPECT_FALSE(saved.steps.empty());
}

}  // namespace
}  // namespace tirproof::detail::sweep
