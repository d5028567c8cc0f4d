#include "harness/bench/detail/reference.h"

#include "backends/llvm/cpu.h"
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

}  // namespace tirproof::detail::bench
