#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "harness/sweep/detail/cases/legality.h"
#include "harness/sweep/detail/oracles/fence.h"
#include "harness/sweep/detail/schedules/generators.h"
#include "harness/sweep/runner.h"
#include "harness/sweep/schedule_campaign.h"
#include "schedule/steps/json_value.h"
#include "schedule/trace.h"
#include "support/process.h"
#include "support/results_file.h"

namespace tirproof::detail::sweep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Specimen small_mm_relu() { return {load_program("mm_relu"), {{"M", 3}, {"N", 5}, {"K", 6}}, 0}; }

/// The script may use `product`, its loops `i`, `j` and `k`, and `relu`.
Schedule scheduled(const Specimen& specimen, const std::string& script) {
  Schedule schedule = start_schedule(specimen.function());
  apply_script(schedule, source_from_text("product = sch.get_block('product')\nrelu = sch.get_block('relu')\n"
                                          "i, j, k = sch.get_loops(product)\n" +
                                          script));
  return schedule;
}

Verdict proved(Equivalence equivalence = Equivalence::Reassociated) {
  return {.outcome = Outcome::Proved, .equivalence = equivalence};
}

std::string finding_of(const Specimen& specimen, const Function& after, const Verdict& verdict,
                       const Target& target = target_named("interp")) {
  return judge(specimen, after, verdict, target, false).finding.value_or(Finding{"none"}).property;
}

TEST(References, AgreeWithEveryUnscheduledWorkloadAndRefuseASmallError) {
  for (const Reference& reference : references()) {
    const Program program = load_program(reference.workload);
    for (int index = 0; index < 8; ++index) {
      const Specimen specimen(program, draw_plan({&program, 1}, {}, 0, index).trial.sizes, index);
      for (const Probe* probe : {&specimen.integers(), &specimen.reals()}) {
        SCOPED_TRACE(reference.workload + " " + program.shape_text(specimen.sizes()));
        Arguments results = probe->inputs;
        ASSERT_FALSE(interpret(specimen.function(), results));
        EXPECT_FALSE(probe->mismatch(specimen.function(), results));
        Tensor& output = results.back();
        const double error = is_float(output.type()) ? 0.01 * (1 + std::abs(output.get(0))) : 1;
        output.set(0, output.get(0) + error);
        EXPECT_TRUE(probe->mismatch(specimen.function(), results));
      }
    }
  }
}

TEST(Specimen, PoisonsWhatIsOnlyWritten) {
  const Source text = source_from_text(print_tvmscript(small_mm_relu().function()));
  for (const Specimen& specimen : {small_mm_relu(), Specimen(program_from("mine", text, ""), {}, 0)}) {
    EXPECT_TRUE(std::isnan(specimen.integers().inputs[2].get(0)));
    EXPECT_FALSE(std::isnan(specimen.integers().inputs[0].get(0)));
  }
}

TEST(Fence, ShowsAWriteAtTheOpenEndAndCrashesAtTheOther) {
  Arguments arguments = {Tensor(Type::Float32, {3}), Tensor(Type::Float32, {5})};
  const FencedArguments fenced(arguments, Fence::Back);
  volatile float* const second = static_cast<float*>(fenced.addresses()[1]);
  second[4] = 2;
  EXPECT_EQ(fenced.copy_back(arguments), std::nullopt);
  EXPECT_EQ(arguments[1].get(4), 2);
  second[-1] = 0;
  EXPECT_EQ(fenced.copy_back(arguments), 1U);
  EXPECT_DEATH(second[5] = 0, "");
}

TEST(Judge, CatchesAProofOfAWrongProgram) {
  const Specimen specimen = small_mm_relu();
  EXPECT_EQ(finding_of(specimen, scheduled(specimen, "sch.parallel(j)").function(), proved()), "none");
  EXPECT_EQ(finding_of(specimen, scheduled(specimen, "sch.parallel(k)").function(), proved()), "wrong-proof");
}

TEST(Judge, CatchesAClaimOfExactnessForAReorderedSum) {
  const Specimen specimen = small_mm_relu();
  const Function after = scheduled(specimen, "a, b = sch.split(k, [None, 2])\nsch.reorder(b, a)").function();
  EXPECT_EQ(finding_of(specimen, after, proved()), "none");
  EXPECT_EQ(finding_of(specimen, after, proved(Equivalence::Exact)), "not-exact");
}

TEST(Judge, CatchesARefutationOfARightProgram) {
  const Specimen specimen = small_mm_relu();
  const Function wrong =
      scheduled(specimen, "sch.decompose_reduction(product, i)\nsch.parallel(k)").function();
  const Verdict refuted = Prover().prove(specimen.function(), wrong);
  ASSERT_EQ(refuted.outcome, Outcome::Refuted);
  EXPECT_EQ(finding_of(specimen, wrong, refuted), "none");
  EXPECT_EQ(finding_of(specimen, specimen.function(), refuted), "false-alarm");
}

TEST(Judge, CatchesATargetThatLeavesItsOutputUnwritten) {
  const Target idle{"idle", 0, [](const Function&, bool) -> Executable {
                      return [](Arguments&) { return std::optional<std::string>(); };
                    }};
  const Specimen specimen = small_mm_relu();
  EXPECT_EQ(finding_of(specimen, specimen.function(), proved(), idle), "wrong-code");
}

TEST(Legality, VouchesForLegalStepsAlone) {
  const Specimen specimen = small_mm_relu();
  const auto is_legal = [&](const std::string& script) {
    const Schedule schedule = scheduled(specimen, script);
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
  return actions_from(sched::parse_json(R"([
    ["cache_read", [{"block": "product"}, 0, "local"], {}],
    ["split", [{"block": "product", "loop": "k", "depth": 2}, [null, 2]], {}],
    ["unroll", [{"block": "product", "loop": "i", "depth": 0}], {}],
    ["parallel", [{"block": "product", "loop": "k_1", "depth": 3}], {}],
    ["vectorize", [{"block": "relu", "loop": "j", "depth": 1}], {}]])"));
}

TEST(Shrink, DropsTheSplitThatMadeTheLoopAndLowersTheSizes) {
  const Program program = load_program("mm_relu");
  Court court({}, std::chrono::seconds(60));
  const Trial shrunk =
      shrink({{{"M", 7}, {"N", 12}, {"K", 9}}, tiling_actions()}, program, [&](const Trial& trial) {
        const Specimen specimen(program, trial.sizes, 0);
        return specimen.integers()
            .failure_of(court.schedule(specimen, trial).schedule->function())
            .has_value();
      });
  EXPECT_EQ(program.shape_text(shrunk.sizes), "1x1x2");
  EXPECT_THAT(shrunk.actions, ElementsAre(testing::Field(&Action::primitive, "parallel")));
}

/// Case 2 crashes, and case 4 never ends.
class Treacherous : public Campaign {
public:
  Settings settings() const override { return {}; }
  std::vector<std::string> primitives() const override { return {}; }
  CaseResult outline(std::int64_t) const override { return {.workload = "trap"}; }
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
  Treacherous campaign;
  const Summary summary =
      run_sweep(campaign, {.out = out.path(), .count = 7, .jobs = 2, .timeout = std::chrono::seconds(3)})
          .summary;
  EXPECT_EQ(summary.total().proved, 5);
  EXPECT_THAT(summary.findings().at(2).text(), HasSubstr("crash: case 2, trap"));
  EXPECT_THAT(summary.findings().at(4).text(), HasSubstr("hang: case 4, trap"));
  EXPECT_EQ(summary.findings().at(4).saved->shrunk.detail, "isolated");
}

TEST(Runner, RefusesAFileThatAnotherSweepIsWriting) {
  const TemporaryFolder out;
  const ResultsFile other(out.path() / "sweep.jsonl", "sweep", ResultsFile::Earlier::Continue);
  Treacherous campaign;
  EXPECT_THAT([&] { run_sweep(campaign, {.out = out.path()}); },
              testing::ThrowsMessage<InputError>(HasSubstr("another sweep is writing")));
}

TEST(SavedCase, ReadsBackAsItWasWritten) {
  const TemporaryFolder folder;
  const Specimen specimen = small_mm_relu();
  const CaseRecord record{
      load_program("mm_relu"), {.seed = 9}, {specimen.sizes(), tiling_actions(), true}, {"hang", "why"}};
  write_case(folder.path(), record, specimen,
             Court({}, std::chrono::seconds(60)).hear(specimen, record.trial));
  const CaseRecord read = read_case(folder.path());
  EXPECT_EQ(read.rules.seed, 9U);
  EXPECT_EQ(read.trial.sizes, specimen.sizes());
  EXPECT_TRUE(read.trial.optimize);
  EXPECT_EQ(sched::print_json(to_value(read.trial.actions)), sched::print_json(to_value(tiling_actions())));
  const auto function_in = [&](const char* name) {
    return read_tvmscript(source_from_file(folder.path() / name)).function();
  };
  EXPECT_EQ(Prover().prove(function_in("before.py"), function_in("after.py")).outcome, Outcome::Refuted);
}

// Each file is the case.json of something that a sweep found, and that was then fixed.
TEST(Regressions, StayFixed) {
  int count = 0;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator("corpora/regressions")) {
    const CaseRecord record = read_case(file);
    const Specimen specimen(record.program, record.trial.sizes, record.rules.seed);
    const CaseResult result =
        Court(record.rules, std::chrono::minutes(2)).hear(specimen, record.trial).result;
    EXPECT_FALSE(result.finding) << file << ": " << result.finding->detail;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace tirproof::detail::sweep
