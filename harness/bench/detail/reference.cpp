#include "harness/bench/detail/reference.h"

#include <deque>

#include "backends/llvm/cpu.h"
#include "harness/bench/detail/baselines.h"
#include "harness/bench/detail/work.h"
#include "ir/core/detail/placement.h"
#include "ir/core/error.h"
#include "ir/interp/interpreter.h"

namespace tirproof::detail::bench {

Arguments reference_results(const Function& program, Arguments arguments) {
  if (Placement(program).kernels().empty()) {
    CpuKernel(program, {.contract = false})(arguments);
  } else if (const auto fault = interpret(program, arguments)) {
    throw InputError("the program has no right results to check against: " + fault->summary, program.pos);
  }
  return arguments;
}

Arguments reference_results(const Contest& contest, Arguments arguments) {
  constexpr double kMostNaiveOperations = 3e8;
  if (!contest.library_sizes || work_of(contest.program, {}).operations <= kMostNaiveOperations)
    return reference_results(contest.program, std::move(arguments));
  // Eigen's baselines take float32, which holds every float16.
  Problem problem{contest.workload == "mm_relu_half" ? "mm_relu" : contest.workload, *contest.library_sizes};
  problem.share = [](std::int64_t count, const Problem::Piece& piece) { piece(0, count); };
  std::deque<Tensor> widened;
  for (Tensor& argument : arguments) {
    Tensor& wide =
        argument.type() == Type::Float32 ? argument : widened.emplace_back(Type::Float32, argument.shape());
    for (std::int64_t i = 0; &wide != &argument && i < wide.size(); ++i) wide.set(i, argument.get(i));
    problem.data.push_back(static_cast<float*>(wide.data()));
  }
  const std::function<void()> call = load_baselines()[0].library.prepare(problem);
  if (!call) return reference_results(contest.program, std::move(arguments));
  call();
  return arguments;
}

}  // namespace tirproof::detail::bench
