// Two properties: one of our own, which holds, and one of a scheduler with a bug, which fails and shrinks.
#include "harness/sweep/generators.h"
#include "ir/formats/tvmscript.h"

using namespace tirproof;

Schedule tile(const Function& program) {
  Schedule schedule(program);
  const LoopRef j = schedule.get_loops("product")[1];
  const bool is_long = schedule.get(j).as<For>()->extent.as_int() > 8;
  schedule.split(j, {{}, 8}, true, /*disable_predication=*/is_long);
  return schedule;
}

int main() {
  Judge judge;
  const rc::Gen<TestProgram> matmuls = gen::programs("matmul", {"K=1..16"});

  const bool prints = rc::check("a printed schedule is still right", [&] {
    const TestProgram program = *matmuls;
    const Schedule schedule = *gen::schedules(program);
    RC_ASSERT(judge(program, read_tvmscript(print_tvmscript(schedule.function())).function()).finding == "");
  });

  const bool tiles = rc::check("tile is right at every shape", [&] {
    const TestProgram program = *matmuls;
    const Judgement judgement = judge(program, tile(program.function()));
    if (!judgement) RC_FAIL(judgement.detail);
  });
  return prints && tiles ? 0 : 1;
}
