// Builds a program, schedules it with every step proved, and runs it.
#include <iostream>

#include "backends/llvm/cpu.h"
#include "harness/check/proof.h"
#include "ir/core/te.h"

int main() {
  using namespace tirproof;
  const auto a = te::placeholder({64, 64}, Type::Float32, "A");
  const auto b = te::placeholder({64, 64}, Type::Float32, "B");
  const auto k = te::reduce_axis(64, "k");
  const auto c =
      te::compute({64, 64}, [&](const Var& i, const Var& j) { return te::sum(a(i, k) * b(k, j), {k}); }, "C");

  Schedule schedule(te::create_prim_func({a, b, c}));
  check_every_step(schedule);
  const std::vector<LoopRef> loops = schedule.get_loops("C");
  schedule.reorder({loops[2], loops[1]});
  schedule.vectorize(loops[1]);
  try {
    schedule.parallel(loops[2]);
  } catch (const RefusedStep& refused) {
    std::cout << refused.what();
  }

  Prover prover;
  std::cout << to_text(prove_schedule(prover, schedule));

  Arguments arguments = noise_arguments(schedule.function(), {}, Noise::SmallIntegers, 1);
  const CpuKernel kernel(schedule.function());
  kernel(arguments);
  double expected = 0;
  for (std::int64_t i = 0; i < 64; ++i) expected += arguments[0].get(i) * arguments[1].get(i * 64);
  std::cout << "C[0, 0] = " << arguments[2].get(0) << "\n";
  return arguments[2].get(0) == expected ? 0 : 1;
}
