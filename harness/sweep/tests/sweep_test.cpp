#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "harness/sweep/detail/cases/legality.h"
#include "harness/sweep/detail/runner.h"
#include "harness/sweep/detail/saved_case.h"
#include "harness/sweep/detail/schedules/generators.h"
#include "schedule/trace.h"
#include "support/files.h"
#include "support/results_file.h"

namespace tirproof::detail::sweep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

SizedProgram small_mm_relu() { return {load_program("mm_relu"), {{"M", 3}, {"N", 5}, {"K", 6}}, 0}; }

/// The script may use `product`, its loops `i`, `j` and `k`, and `relu`.
Schedule scheduled(const SizedProgram& sized, const std::string& script) {
  Schedule schedule = start_schedule(sized.function());
  apply_script(schedule, source_from_text("product = sch.get_block('product')\nrelu = sch.get_block('relu')\n"
                                          "i, j, k = sch.get_loops(product)\n" +
                                          script));
  return schedule;
}

Verdict proved(Equivalence equivalence = Equivalence::Reassociated) {
  return {.outcome = Outcome::Proved, .equivalence = equivalence};
}

std::string finding_of(const SizedProgram& sized, const Function& after, const Verdict& verdict,
                       const Target& target = target_named("interp")) {
  CaseResult result;
  check_verdict(sized, after, verdict, target, false, result);
  return result.finding.value_or(Finding{"none"}).property;
}

TEST(References, AgreeWithEveryUnscheduledWorkloadAndRefuseASmallError) {
  for (const Reference& reference : references()) {
    const SweptProgram program = load_program(reference.workload);
    for (int index = 0; index < 8; ++index) {
      const SizedProgram sized(program, draw_plan({&program, 1}, {}, 0, index).test_case.sizes, index);
      for (const TestVector* test : {&sized.integers(), &sized.reals()}) {
        SCOPED_TRACE(reference.workload + " " + program.shape_text(sized.sizes()));
        Arguments results = test->inputs;
        ASSERT_FALSE(interpret(sized.function(), results));
        EXPECT_FALSE(test->mismatch(sized.function(), results));
        Tensor& output = results.back();
        const double error = is_float(output.type()) ? 0.01 * (1 + std::abs(output.get(0))) : 1;
        output.set(0, output.get(0) + error);
        EXPECT_TRUE(test->mismatch(sized.function(), results));
      }
    }
  }
}

TEST(SizedProgram, PoisonsWhatIsOnlyWritten) {
  const Source text = source_from_text(print_tvmscript(small_mm_relu().function()));
  for (const SizedProgram& sized : {small_mm_relu(), SizedProgram(program_from("mine", text, ""), {}, 0)}) {
    EXPECT_TRUE(std::isnan(sized.integers().inputs[2].get(0)));
    EXPECT_FALSE(std::isnan(sized.integers().inputs[0].get(0)));
  }
}

TEST(Oracles, CatchesAProofOfAWrongProgram) {
  const SizedProgram sized = small_mm_relu();
  EXPECT_EQ(finding_of(sized, scheduled(sized, "sch.parallel(j)").function(), proved()), "none");
  EXPECT_EQ(finding_of(sized, scheduled(sized, "sch.parallel(k)").function(), proved()), "wrong-proof");
}

TEST(Oracles, CatchesAClaimOfExactnessForAReorderedSum) {
  const SizedProgram sized = small_mm_relu();
  const Function after = scheduled(sized, "a, b = sch.split(k, [None, 2])\nsch.reorder(b, a)").function();
  EXPECT_EQ(finding_of(sized, after, proved()), "none");
  EXPECT_EQ(finding_of(sized, after, proved(Equivalence::Exact)), "not-exact");
}

TEST(Oracles, CatchesARefutationOfARightProgram) {
  const SizedProgram sized = small_mm_relu();
  const Function wrong = scheduled(sized, "sch.decompose_reduction(product, i)\nsch.parallel(k)").function();
  const Verdict refuted = Prover().prove(sized.function(), wrong);
  ASSERT_EQ(refuted.outcome, Outcome::Refuted);
  EXPECT_EQ(finding_of(sized, wrong, refuted), "none");
  EXPECT_EQ(finding_of(sized, sized.function(), refuted), "false-alarm");
}

TEST(Oracles, CatchesATargetThatLeavesItsOutputUnwritten) {
  const Target idle{.name = "idle", .compile = [](const Function&, const CompileOptions&) -> Executable {
                      return [](Arguments&) { return std::optional<RunFailure>(); };
                    }};
  const SizedProgram sized = small_mm_relu();
  EXPECT_EQ(finding_of(sized, sized.function(), proved(), idle), "wrong-code");
}

TEST(Oracles, CountWhatATargetRefusesButNotWhatIsMeantForAnother) {
  Target picky = target_named("cpu");
  picky.require_support = [](const Function&) { throw Unsupported("the loop `j` has 5 iterations"); };
  const SizedProgram sized = small_mm_relu();
  Summary summary({.count = 3});
  for (const char* script : {"sch.parallel(j)", "sch.unroll(j)", "sch.bind(j, 'threadIdx.x')"}) {
    CaseResult result{.index = summary.total().cases};
    check_verdict(sized, scheduled(sized, script).function(), proved(), picky, false, result);
    summary.add(result, {});
  }
  EXPECT_THAT(summary.notes(),
              ElementsAre("ran 3 on interp", "2 not built: cpu refuses it: the loop ... has ... iterations"));
  EXPECT_THAT(summary.text(0), HasSubstr("; 2 refused by the target"));
  EXPECT_THAT(summary.json(0), HasSubstr(R"("findings":0,"refused_by_target":2,"declined":0,"seconds")"));
}

TEST(Legality, VouchesForLegalStepsAlone) {
  const SizedProgram sized = small_mm_relu();
  const auto is_legal = [&](const std::string& script) {
    const Schedule schedule = scheduled(sized, script);
    return is_surely_legal(schedule.trace(), schedule.steps().back().before);
  };
  EXPECT_TRUE(is_legal("sch.split(j, [None, 2])"));
  EXPECT_FALSE(is_legal("sch.split(j, [None, 2], disable_predication=True)"));
  EXPECT_TRUE(is_legal("sch.parallel(j)"));
  EXPECT_FALSE(is_legal("sch.parallel(k)"));
  EXPECT_TRUE(is_legal("sch.reverse_compute_at(relu, j)"));
  EXPECT_FALSE(is_legal("sch.reorder(k, j)\nsch.reverse_compute_at(relu, j)"));
}

std::vector<Action> tiling_actions() {
  return actions_from(Json::parse(R"([
    ["cache_read", [{"block": "product"}, 0, "local"], {}],
    ["split", [{"block": "product", "loop": "k", "depth": 2}, [null, 2]], {}],
    ["unroll", [{"block": "product", "loop": "i", "depth": 0}], {}],
    ["parallel", [{"block": "product", "loop": "k_1", "depth": 3}], {}],
    ["vectorize", [{"block": "relu", "loop": "j", "depth": 1}], {}]])"));
}

TEST(Shrink, DropsTheSplitThatMadeTheLoopAndLowersTheSizes) {
  const SweptProgram program = load_program("mm_relu");
  CaseRunner runner({});
  const TestCase shrunk =
      shrink({{{"M", 7}, {"N", 12}, {"K", 9}}, tiling_actions()}, program, [&](const TestCase& test_case) {
        const SizedProgram sized(program, test_case.sizes, 0);
        return sized.integers()
            .failure_of(runner.schedule(sized, test_case).schedule->function())
            .has_value();
      });
  EXPECT_EQ(program.shape_text(shrunk.sizes), "1x1x2");
  EXPECT_THAT(shrunk.actions, ElementsAre(testing::Field(&Action::primitive, "parallel")));
}

/// Case 2 crashes, and case 4 never ends.
class FailingSuite : public Suite {
public:
  Settings settings() const override { return {}; }
  std::vector<std::string> primitives() const override { return {}; }
  CaseResult describe(std::int64_t) const override { return {.workload = "trap"}; }
  CaseResult run(std::int64_t index) override {
    if (index == 2) raise(SIGKILL);
    if (index == 4) pause();
    return {.workload = "trap", .verdict = "proved"};
  }
  SavedCase save(std::int64_t, const Finding&, const std::filesystem::path&, bool isolate) override {
    return {.detail = isolate ? "isolated" : "not isolated"};
  }
};

TEST(Runner, GoesOnAfterACrashAndAHang) {
  const TemporaryFolder out;
  FailingSuite suite;
  const Summary summary =
      run_suite(suite,
                {.cases = {.timeout = std::chrono::seconds(3)}, .out = out.path(), .count = 7, .jobs = 2})
          .summary;
  EXPECT_EQ(summary.total().proved, 5);
  EXPECT_THAT(summary.findings().at(2).text(), HasSubstr("crash: case 2, trap"));
  EXPECT_THAT(summary.findings().at(4).text(), HasSubstr("hang: case 4, trap"));
  EXPECT_EQ(summary.findings().at(4).saved->detail, "isolated");
}

TEST(Runner, RefusesAFileThatAnotherSweepIsWriting) {
  const TemporaryFolder out;
  const ResultsFile other(out.path() / "sweep.jsonl", "sweep", ResultsFile::Earlier::Continue);
  FailingSuite suite;
  EXPECT_THAT([&] { run_suite(suite, {.out = out.path()}); },
              testing::ThrowsMessage<InputError>(HasSubstr("another sweep is writing")));
}

TEST(SavedCase, ReadsBackAsItWasWritten) {
  const TemporaryFolder folder;
  const SizedProgram sized = small_mm_relu();
  const CaseRecord record{
      load_program("mm_relu"), {.seed = 9}, {sized.sizes(), tiling_actions(), true}, {"hang", "why"}};
  write_case(folder.path(), record, sized, CaseRunner({}).run(sized, record.test_case), {});
  const CaseRecord read = read_case(folder.path() / "case.json");
  EXPECT_EQ(read.options.seed, 9U);
  EXPECT_EQ(read.test_case.sizes, sized.sizes());
  EXPECT_TRUE(read.test_case.optimize);
  EXPECT_EQ(to_json(read.test_case.actions), to_json(tiling_actions()));
  const auto function_in = [&](const char* name) {
    return read_tvmscript(source_from_file(folder.path() / name)).function();
  };
  EXPECT_EQ(Prover().prove(function_in("before.py"), function_in("after.py")).outcome, Outcome::Refuted);
}

// Each file is the case.json of something that a sweep found, and that was then fixed.
TEST(Regressions, StayFixed) {
  int count = 0;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator("corpora/regressions")) {
    CaseRecord record = read_case(file);
    record.options.timeout = std::chrono::minutes(8);
    const SizedProgram sized(record.program, record.test_case.sizes, record.options.seed);
    const CaseResult result = CaseRunner(record.options).run(sized, record.test_case).result;
    EXPECT_FALSE(result.finding) << file << ": " << result.finding->detail;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace tirproof::detail::sweep
