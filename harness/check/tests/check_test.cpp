#include <gmock/gmock.h>

#include "harness/check/program.h"
#include "harness/check/proof.h"
#include "ir/core/same_ir.h"
#include "schedule/trace.h"

namespace tirproof {
namespace {

using testing::HasSubstr;

Schedule course(const std::string& name) {
  return Schedule(read_program(source_from_file("corpora/cases/course/" + name + "/before.py")));
}

TEST(CheckedSchedule, RefusesAStepAndStaysAsItWas) {
  Schedule schedule = course("carried-dependence-broken");
  check_every_step(schedule);
  const std::vector<LoopRef> loops = schedule.get_loops("relax");
  const Function original = schedule.function();
  const std::size_t instructions = schedule.trace().size();
  try {
    schedule.reorder({loops[1], loops[0]});
    FAIL() << "the interchange reverses a dependence";
  } catch (const RefusedStep& refused) {
    EXPECT_EQ(refused.proof().outcome(), Outcome::Refuted);
    EXPECT_THAT(refused.what(), HasSubstr("sch.reorder(x, y) is refused"));
  }
  EXPECT_TRUE(detail::same_ir(schedule.function(), original));
  EXPECT_EQ(schedule.trace().size(), instructions);
  schedule.parallel(loops[1]);
  EXPECT_EQ(schedule.steps().size(), 1U);
}

TEST(CheckedSchedule, AGpuCacheMayBePlacedByALaterStep) {
  Schedule schedule = course("mm-relu-stripes-of-8");
  check_every_step(schedule);
  const std::vector<LoopRef> loops = schedule.get_loops("product");
  schedule.bind(loops[0], "blockIdx.x");
  schedule.bind(loops[1], "threadIdx.x");
  const BlockRef copy = schedule.cache_write("product", 0, "local");
  Prover prover;
  EXPECT_EQ(prove_schedule(prover, schedule).outcome(), Outcome::Refuted);
  schedule.reverse_compute_at(copy, loops[1]);
  EXPECT_EQ(prove_schedule(prover, schedule).outcome(), Outcome::Proved);
}

TEST(CheckedSchedule, RefusesAReductionAcrossBlocks) {
  Schedule schedule = course("mm-relu-stripes-of-8");
  check_every_step(schedule);
  EXPECT_THROW(schedule.bind(schedule.get_loops("product")[2], "blockIdx.x"), RefusedStep);
}

TEST(ProveSchedule, ComposesTheLayoutsOfAParameter) {
  Schedule schedule = course("mm-relu-stripes-of-8");
  apply_script(schedule, source_from_text(R"(
sch.transform_layout("product", ("read", 1), lambda k, j: (j, k))
sch.transform_layout("product", ("read", 1), lambda j, k: (j // 8, k, j % 8))
)"));
  Prover prover;
  const Proof proof = prove_schedule(prover, schedule);
  EXPECT_EQ(proof.outcome(), Outcome::Proved) << to_text(proof);
}

}  // namespace
}  // namespace tirproof
