// Our replay of the traces that TVM wrote, against what TVM made of them.
#include <fmt/format.h>

#include <cstdlib>

#include "ir/core/same_ir.h"
#include "schedule/database.h"
#include "schedule/tests/support.h"
#include "support/files.h"

namespace tirproof::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

std::vector<fs::path> cases_under(const fs::path& root) {
  std::vector<fs::path> folders;
  for (const auto& entry : fs::recursive_directory_iterator(root)) {
    if (entry.path().filename() == "schedule.py") folders.push_back(entry.path().parent_path());
  }
  std::ranges::sort(folders);
  return folders;
}

std::vector<fs::path> scheduled_cases(bool right, const std::string& family = "") {
  std::vector<fs::path> folders = cases_under("corpora/cases/" + family);
  std::erase_if(folders, [&](const fs::path& folder) {
    const bool proved =
        detail::read_file(folder / "case.json").find(R"("expect": "proved")") != std::string::npos;
    return proved != right;
  });
  return folders;
}

void expect_outlines_of_tvm(const Module& ours, const Module& theirs) {
  ASSERT_EQ(ours.functions.size(), theirs.functions.size());
  for (const Function& function : ours.functions) {
    const Function& other = theirs.function(theirs.functions.size() == 1 ? "" : function.name);
    EXPECT_EQ(outline(function), outline(other));
  }
}

void expect_same_program(const Module& a, const Module& b) {
  for (const Function& function : a.functions)
    EXPECT_EQ(detail::first_difference(function, b.function(function.name)), std::nullopt);
}

TEST(Corpus, EveryRightCaseReplaysToTheBlocksAndLoopsOfTvm) {
  const std::vector<fs::path> folders = scheduled_cases(true);
  EXPECT_GE(folders.size(), 251U);
  for (const fs::path& folder : folders) {
    SCOPED_TRACE(folder);
    const Schedule schedule = replayed_case(folder);
    expect_outlines_of_tvm(schedule.module(), module_at(folder / "after.py"));
    for (const Step& step : schedule.steps())
      EXPECT_THAT(step.warnings, testing::Each(HasSubstr("TVM may"))) << step.text;
  }
}

TEST(Corpus, ResultsAndTracesSurvivePrintingAndReading) {
  for (const fs::path& folder : scheduled_cases(true)) {
    SCOPED_TRACE(folder);
    const Schedule schedule = replayed_case(folder);
    const Dialect dialect = folder.string().ends_with("v020") ? Dialect::Tvm020 : Dialect::Current;
    expect_same_program(schedule.module(), read_tvmscript(print_tvmscript(schedule.module(), dialect)));
    for (const std::string& trace : {print_trace(schedule, dialect), print_trace_json(schedule, dialect)}) {
      Schedule again = unscheduled_case(folder);
      apply_script(again, source_from_text(trace));
      expect_same_program(schedule.module(), again.module());
    }
  }
}

class RightCases : public testing::TestWithParam<std::string> {};

TEST_P(RightCases, AreProvedEqualToBothPrograms) {
  const std::vector<fs::path> folders = scheduled_cases(true, GetParam());
  EXPECT_FALSE(folders.empty());
  for (const fs::path& folder : folders) {
    SCOPED_TRACE(folder);
    const Schedule schedule = replayed_case(folder);
    EXPECT_TRUE(is_proved(schedule));
    EXPECT_TRUE(is_proved(prove_modules(shared_prover(), module_at(folder / "after.py"), schedule.module())));
  }
}

INSTANTIATE_TEST_SUITE_P(Corpus, RightCases,
                         testing::Values("course", "primitives", "tuned-cpu", "tuned-gpu", "dlight",
                                         "reports"));

TEST(Corpus, EveryWrongScheduleIsRefusedOrComesOutRight) {
  const std::vector<fs::path> folders = scheduled_cases(false);
  EXPECT_GE(folders.size(), 40U);
  std::vector<std::string> unwarned;
  for (const fs::path& folder : folders) {
    SCOPED_TRACE(folder);
    std::optional<Schedule> schedule;
    try {
      schedule = replayed_case(folder);
    } catch (const InputError& refused) {
      EXPECT_EQ(refused.pos().file->name(), (folder / "schedule.py").string());
      continue;
    }
    // These are right as written, and TVM's lowering is what spoils them.
    if (folder.parent_path().filename() == "soundness") {
      EXPECT_EQ(prove_schedule(shared_prover(), *schedule).functions[0].verdict.doubt,
                UnknownReason::Lowering);
      continue;
    }
    ProofOptions as_written;
    as_written.lowering = Lowering::Tirproof;
    const Proof proof = prove_schedule(shared_prover(), *schedule, as_written);
    if (proof.outcome() == Outcome::Proved) {
      const Proof against_tvm =
          prove_modules(shared_prover(), schedule->module(), module_at(folder / "after.py"));
      EXPECT_EQ(against_tvm.outcome(), Outcome::Refuted) << to_text(against_tvm);
      // What a sweep found in TVM was not known when the primitives were written.
      if (folder.parent_path().filename() != "tvm-sweep" &&
          !testing::Value(proof.warnings, testing::Contains(HasSubstr("TVM"))))
        unwarned.push_back(folder.filename());
    } else {
      EXPECT_EQ(proof.outcome(), Outcome::Refuted) << to_text(proof);
      EXPECT_TRUE(proof.failure()->step.has_value());
    }
  }
  // There TVM slips in its index arithmetic, which no rule of ours foresees.
  EXPECT_THAT(unwarned, testing::ElementsAre("blockize-rescales-overlapping-binding"));
}

// TVM wrote it. Its index map for the accumulator names sampled tile sizes.
TEST(Corpus, ATensorCoreTraceReplaysFromJson) {
  const fs::path folder = "corpora/examples/tensor-core-trace";
  Schedule schedule = unscheduled_case(folder);
  apply_script(schedule, source_from_file(folder / "schedule.json"));
  expect_outlines_of_tvm(schedule.module(), module_at(folder / "after.py"));
  EXPECT_TRUE(is_proved(schedule));
}

// tvm_cases.py makes such folders.
TEST(Corpus, FreshCasesReplayToTheBlocksAndLoopsOfTvm) {
  const char* root = std::getenv("TIRPROOF_CASES");
  if (root == nullptr) GTEST_SKIP() << "set TIRPROOF_CASES to a folder of cases";
  std::map<std::string, std::pair<int, int>> alike_and_compared;
  for (const fs::path& folder : cases_under(root)) {
    SCOPED_TRACE(folder);
    // TVM's own result is sometimes wrong, and ours then should differ.
    const Module after = module_at(folder / "after.py");
    if (!is_proved(prove_modules(shared_prover(), module_at(folder / "before.py"), after))) continue;
    const std::string name = folder.filename();
    auto& [alike, compared] = alike_and_compared[name.substr(0, name.find('-'))];
    ++compared;
    try {
      const Schedule schedule = replayed_case(folder);
      EXPECT_TRUE(is_proved(schedule));
      Schedule from_json = unscheduled_case(folder);
      apply_script(from_json, source_from_file(folder / "schedule.json"));
      expect_outlines_of_tvm(from_json.module(), schedule.module());
      if (outline(schedule.function()) != outline(after.function())) throw InputError("it has other loops");
      ++alike;
    } catch (const InputError& difference) {
      fmt::print("{}: {}\n", name, difference.cause());
    }
  }
  EXPECT_FALSE(alike_and_compared.empty());
  for (const auto& [kind, counts] : alike_and_compared) {
    fmt::print("| {} | {} | {} |\n", kind, counts.second, counts.first);
    EXPECT_GE(counts.first * 100, counts.second * 95) << kind;
  }
}

class Databases : public testing::TestWithParam<std::string> {
protected:
  fs::path folder_ = "corpora/databases/" + GetParam();
  Source workloads_ = source_from_file(folder_ / "database_workload.json");
  Source records_ = source_from_file(folder_ / "database_tuning_record.json");
};

TEST_P(Databases, EveryRecordIsProved) {
  const Database database(folder_);
  EXPECT_FALSE(database.lines().empty());
  for (const int line : database.lines()) {
    SCOPED_TRACE(line);
    const Schedule schedule = database.record(line).replay();
    EXPECT_FALSE(schedule.steps().empty());
    EXPECT_TRUE(is_proved(schedule));
  }
}

TEST_P(Databases, ACorruptRecordIsReportedByItsLineAndSpoilsNoOther) {
  const std::string good(records_->line(1));
  const auto with = [&](std::string_view from, std::string_view to) {
    return std::string(good).replace(good.find(from), from.size(), to);
  };
  const std::vector<std::pair<std::string, std::string>> corruptions = {
      {good.substr(0, good.size() / 2), "is cut short"},
      {"[0]", "a record must be"},
      {"[999" + good.substr(good.find(',')), "is for workload 999"},
      {with("\"Split\"", "\"Splot\""), "no instruction of kind `Splot`"},
      {with("[\"b0\"]", "[\"b9999\"]"), "`b0` is not the output of an earlier instruction"},
      {std::string(100'000, '['), "JSON"}};
  for (const auto& [bad, cause] : corruptions) {
    const Database database(workloads_, source_from_text(good + "\n\n" + bad + "\n" + good, "records.json"));
    ASSERT_THAT(database.lines(), testing::ElementsAre(1, 3, 4));
    EXPECT_THAT(error_of([&] { database.record(3).replay(); }),
                testing::AllOf(testing::StartsWith("records.json:3:"), HasSubstr(cause)));
    EXPECT_FALSE(database.record(4).replay().steps().empty());
  }
}

TEST_P(Databases, ACorruptWorkloadIsReportedByItsOwnLine) {
  const std::string record(records_->line(1));
  const Database database(source_from_text("[\"1\", \"AAAA\"]", "workloads.json"),
                          source_from_text("[0" + record.substr(record.find(','))));
  EXPECT_THAT(error_of([&] { database.record(1); }), testing::StartsWith("workloads.json:1:"));
}

INSTANTIATE_TEST_SUITE_P(Corpus, Databases, testing::Values("tvm-0.20", "tvm-0.27.dev", "tvm-0.27"));

}  // namespace
}  // namespace tirproof::test
