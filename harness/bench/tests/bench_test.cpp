#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "harness/bench/cpu_bench.h"
#include "harness/bench/detail/libraries.h"
#include "harness/bench/gate.h"
#include "harness/bench/group.h"
#include "harness/bench/reference.h"
#include "harness/check/program.h"
#include "harness/measure/data.h"
#include "harness/measure/work.h"
#include "harness/workloads/workloads.h"
#include "support/files.h"

namespace tirproof::detail::bench {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr TimingOptions kBrief{.repetitions = 1, .repetition_seconds = 0};

struct Results {
  /// By "variant/threads".
  std::map<std::string, json> kernels;
  Outcome outcome;
};

Results bench(Options options) {
  options.timing = kBrief;
  options.ceilings = false;
  Results results;
  Session session(options, {[&](const std::string& line) {
                    const json record = json::parse(line);
                    if (record.contains("kind")) return;
                    results.kernels[fmt::format("{}/{}", record["variant"].get<std::string>(),
                                                record["threads"].get<int>())] = record;
                  }});
  bench_cpu(session);
  results.outcome = session.outcome();
  return results;
}

Function workload_at(const std::string& name, const std::string& shape) {
  const Workload workload = load_workload(name);
  return read_program(workload.program(workload.parse_shape(shape))).function();
}

TEST(Timing, SummarizesByQuartiles) {
  const Measurement measured = summarize({5, 100, 3, 4, 1});
  EXPECT_EQ(measured.median, 4);
  EXPECT_EQ(measured.fastest, 1);
  EXPECT_EQ(measured.spread, 0.5);
  EXPECT_THAT(measured.samples, testing::ElementsAre(5, 100, 3, 4, 1));
}

TEST(Timing, InterleavesRepetitionsAndKeepsThemApart) {
  std::string order;
  const auto taking = [&](char name, double seconds) {
    return [&order, name, seconds](std::int64_t calls) {
      if (!order.ends_with(name)) order += name;
      return seconds * static_cast<double>(calls);
    };
  };
  const auto measured =
      measure_together({taking('a', 2), taking('b', 3)}, {.repetitions = 40, .repetition_seconds = 1e-5});
  EXPECT_DOUBLE_EQ(measured[0].median, 2);
  EXPECT_DOUBLE_EQ(measured[1].median, 3);
  EXPECT_EQ(measured[1].repetitions, 40);
  EXPECT_GT(order.size(), 8);
}

TEST(Work, CountsArithmeticOnDataAndEachParameterOnce) {
  const Work work = work_of(workload_at("mm_relu", "3x5x7"), {});
  EXPECT_EQ(work.operations, 2 * 3 * 5 * 7 + 3 * 5);
  EXPECT_EQ(work.bytes, 4 * (3 * 7 + 7 * 5 + 3 * 5));
  EXPECT_EQ(work_of(workload_at("conv2d", "1x8x8x2x4x3x2x1"), {}).operations, 2 * 4 * 4 * 4 * 3 * 3 * 2);
}

TEST(Work, NamesTheArithmeticThatMostOfItIs) {
  const auto arithmetic = [](const char* name) { return work_of(workload_at(name, "3x5x7"), {}).arithmetic; };
  EXPECT_EQ(arithmetic("mm_relu"), Arithmetic::Float);
  EXPECT_EQ(arithmetic("mm_relu_bfloat16"), Arithmetic::BFloat16);
  EXPECT_EQ(arithmetic("int8_matmul"), Arithmetic::Int8);
}

TEST(Data, RoundingPassesAndAMissingTermDoesNot) {
  const Function program = workload_at("add", "4x8");
  const Arguments expected = benchmark_arguments(program, {});
  Arguments results = expected;
  results[2].set(11, expected[2].get(11) + 1e-6);
  EXPECT_EQ(first_error(program, results, expected), std::nullopt);
  for (const double wrong : {expected[2].get(11) + 0.01, double{NAN}, HUGE_VAL}) {
    results[2].set(11, wrong);
    EXPECT_THAT(first_error(program, results, expected).value_or(""), HasSubstr("C[1, 3] is"));
  }
}

TEST(Session, NeverTimesWhatIsRefutedOrWrong) {
  std::vector<json> lines;
  Session session({.timing = kBrief}, {[&](const std::string& line) { lines.push_back(json::parse(line)); }});
  const Timer forbidden = [](std::int64_t) -> double { throw InternalError("timed"); };
  session.add_timed(
      {{.verdict = "wrong", .timer = forbidden},
       {.verdict = "refuted", .timer = forbidden},
       {.verdict = "proved", .timer = [](std::int64_t calls) { return 0.25 * static_cast<double>(calls); }}});
  EXPECT_EQ(json({lines[0]["seconds"], lines[1]["seconds"], lines[2]["seconds"]}),
            json({nullptr, nullptr, 0.25}));
  EXPECT_EQ(session.outcome(), Outcome::Refuted);
}

TEST(Ladders, EveryRungIsProvedAtItsShapesForEveryVectorWidth) {
  Prover prover;
  const Session session({}, {});
  for (const auto& [lanes, registers] : {std::pair{16, 32}, {8, 16}, {4, 32}}) {
    for (const BenchGroup& group :
         plan_groups(session, "cpu", {}, {{"LANES", lanes}, {"REGISTERS", registers}})) {
      for (const Variant& variant : group.variants) {
        if (!variant.source || (lanes != 16 && variant.name != "parallel")) continue;
        const Entry entry = prove_variant(prover, group, variant, session.options()).entry;
        EXPECT_EQ(entry.verdict, "proved")
            << entry.workload << "/" << entry.shape << "/" << entry.variant << ": " << entry.note;
      }
    }
  }
}

TEST(Baselines, AgreeWithTheNaiveProgramAndTheTopRungAtAwkwardShapes) {
  const std::pair<const char*, const char*> shapes[] = {
      {"add", "5x37"},      {"matmul", "13x70x9"}, {"bmm_relu", "3x7x70x9"}, {"conv2d", "2x9x33x3x5x3x2x1"},
      {"softmax", "5x203"}, {"rms_norm", "5x203"}};
  for (const auto& [workload, shape] : shapes) {
    const Results results = bench({.workloads = {workload},
                                   .shapes = {shape},
                                   .filter = "parallel|eigen|openblas|onednn",
                                   .threads = {2}});
    EXPECT_TRUE(results.kernels.contains("eigen/2") && results.kernels.contains("parallel/2")) << workload;
    for (const auto& [name, record] : results.kernels) EXPECT_TRUE(record["seconds"].is_number()) << record;
  }
}

// `bench` drops a wrong routine if the library has a right one, which would hide a fault in our modules.
TEST(Baselines, HaveNoWrongRoutine) {
  const std::pair<const char*, const char*> shapes[] = {{"linear", "1x37x19"},
                                                        {"linear", "37x1x19"},
                                                        {"linear", "5x37x19"},
                                                        {"linear", "37x5x19"},
                                                        {"mm_relu", "1x37x19"},
                                                        {"bmm_transposed", "3x5x7x9"},
                                                        {"conv2d", "2x17x19x3x5x1x1x0"},
                                                        {"conv2d", "1x39x33x3x5x3x2x1"},
                                                        {"depthwise_conv2d", "9x7x19x3x2x1"},
                                                        {"attention", "3x7x5"},
                                                        {"layer_norm", "5x37"},
                                                        {"max_pool", "3x9x8x3x2"},
                                                        {"transpose", "5x7"},
                                                        {"int8_matmul", "5x37x19"},
                                                        {"mm_relu_bfloat16", "5x37x19"}};
  const std::vector<LoadedLibrary> libraries = load_libraries();
  int checked = 0;
  for (const auto& [name, shape] : shapes) {
    const Session session({.workloads = {name}, .shapes = {shape}, .filter = "/naive"}, {});
    const BenchGroup group = plan_groups(session, "cpu", {}).at(0);
    const Arguments inputs = benchmark_arguments(group.program, {});
    const Arguments expected = reference_results(group.program, inputs);
    for (const LoadedLibrary& each : libraries) {
      Arguments arguments = inputs;
      for (const Routine& routine :
           routines_of(each.library, group.op.value(), arguments, is_layout_free(group.program, 1), 2)) {
        std::memcpy(arguments.back().data(), inputs.back().data(), inputs.back().byte_size());
        routine.call();
        EXPECT_EQ(first_error(group.program, arguments, expected), std::nullopt)
            << each.name << "'s " << routine.name << " on " << name << "/" << shape;
        ++checked;
      }
    }
  }
  EXPECT_GE(checked, 15);
}

TEST(Gate, HoldsEachKernelAndTheMeanToTheFastestRivalOnAsManyThreads) {
  const auto result = [](const char* layer, const char* variant, std::optional<double> seconds,
                         int threads = 1) {
    return Result{
        {.suite = "s", .layer = layer, .variant = variant, .baseline = variant != kTuned, .threads = threads},
        seconds};
  };
  std::vector<Result> results{result("a", "tuned", 1),  result("a", "eigen", 8),
                              result("a", "onednn", 4), result("a", "onednn", 0.1, 2),
                              result("b", "tuned", 4),  result("b", "eigen", 1),
                              result("b", "naive", 0.1)};
  const auto outcome = [&](const Gate& gate) {
    std::vector<std::string> parts;
    for (const GateCheck& check : check_gate(gate, results))
      parts.push_back(fmt::format("{} {:g}", check.passed() ? "pass" : "fail", check.ratio.value_or(0)));
    return fmt::format("{}", fmt::join(parts, ", "));
  };
  EXPECT_EQ(outcome({.min_ratio = 0.25, .min_mean = 1.01}), "pass 4, pass 0.25, fail 1");
  EXPECT_EQ(outcome({.min_ratio = 0.3, .against = {"eigen"}}), "pass 8, fail 0.25");
  EXPECT_EQ(outcome({.min_mean = 0.1, .against = {"onednn"}}), "pass 4, fail 0, fail 0");
  results[0].seconds.reset();
  EXPECT_EQ(outcome({.min_ratio = 0.1}), "fail 0, pass 0.25");
  results = {result("b", "tuned", 1), result("b", "naive", 9)};
  EXPECT_EQ(outcome({.min_ratio = 0.1}), "fail 0");
  results = {result("b", "eigen", 1)};
  EXPECT_EQ(outcome({.min_ratio = 0.1}), "fail 0");
}

TEST(UserPrograms, AreTimedOnlyIfProved) {
  const std::string folder = "corpora/cases/reports/epilogue-relu-every-step/";
  Results results = bench({.workloads = {folder + "before.py"}, .afters = {folder + "after.py"}});
  EXPECT_EQ(results.outcome, Outcome::Refuted);
  EXPECT_TRUE(results.kernels["naive/1"]["seconds"].is_number());
  EXPECT_TRUE(results.kernels["after/1"]["seconds"].is_null());
  EXPECT_EQ(results.kernels["after/1"]["verdict"], "refuted");
}

TEST(UserPrograms, MayHaveSymbolicSizesAndNewLayouts) {
  const TemporaryFolder folder;
  const std::string program = folder.path() / "scale.py";
  const std::string schedule = folder.path() / "turned.py";
  write_file(program, R"(@T.prim_func
def main(a: T.handle, b: T.handle):
    n = T.int64()
    A = T.match_buffer(a, (n, 6))
    B = T.match_buffer(b, (n, 6))
    for i, j in T.grid(n, 6):
        with T.block("B"):
            vi, vj = T.axis.remap("SS", [i, j])
            B[vi, vj] = A[vi, vj] * T.float32(2)
)");
  write_file(schedule, "sch.transform_layout('B', ('write', 0), lambda i, j: (j, i))\n");
  Results results = bench({.workloads = {program}, .schedules = {schedule}, .sizes = {{"n", 37}}});
  const json& record = results.kernels["turned/1"];
  EXPECT_TRUE(record["seconds"].is_number()) << record;
  EXPECT_EQ(json({record["workload"], record["shape"], record["flops"]}), json({"scale", "37x6", 37 * 6}));
}

TEST(UserPrograms, OneThatLeavesItsBoundsNeverRuns) {
  const TemporaryFolder folder;
  const std::string program = folder.path() / "wild.py";
  write_file(program,
             "@T.prim_func\ndef main(A: T.Buffer((8,))):\n    for i in range(8):\n        A[i * 1000000] = "
             "T.float32(0)\n");
  Results results = bench({.workloads = {program}, .afters = {program}});
  for (const char* name : {"naive/1", "wild/1"})
    EXPECT_EQ(results.kernels[name]["verdict"], "refuted") << name;
}

TEST(Requests, BadOnesShowTheWayOut) {
  const auto asking = [](const Options& options) { return [=] { bench(options); }; };
  EXPECT_THAT(asking({.workloads = {"matmull"}}), ThrowsMessage<InputError>(HasSubstr("matmul, ")));
  EXPECT_THAT(asking({.filter = "("}), ThrowsMessage<InputError>(HasSubstr("not a regular expression")));
  EXPECT_THAT(asking({.workloads = {"matmul"}, .filter = "nothing"}),
              ThrowsMessage<InputError>(HasSubstr("matmul/512x512x512/")));
  EXPECT_THAT(asking({.workloads = {"matmul"}, .shapes = {"8x8"}}),
              ThrowsMessage<InputError>(HasSubstr("MxNxK")));
  EXPECT_THAT(asking({.shapes = {"8x8"}}), ThrowsMessage<InputError>(HasSubstr("exactly one workload")));
}

}  // namespace
}  // namespace tirproof::detail::bench
