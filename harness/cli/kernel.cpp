#include "harness/cli/kernel.h"

#include "harness/check/program.h"

namespace tirproof::detail::cli {

std::vector<Argument> KernelFlags::arguments() {
  return joined({{{"FILE", &file_, "TVMScript, or a graph", true},
                  {"--schedule", &schedule_, "Apply this trace or script first, and prove the result"},
                  {"--unchecked", &unchecked_, "Go on without a proof"}},
                 proof_.arguments()});
}

Kernel KernelFlags::load() const {
  ProofOptions options = proof_.options();
  const Module program = read_program(source_from_file(file_));
  const Schedule schedule = scheduled(program, schedule_, options);
  options.function = schedule.function().name;
  Kernel kernel{program.function(options.function), schedule.function(), {}, options.intrinsics};
  kernel.function.root();
  if (unchecked_ || schedule.steps().empty()) return kernel;
  Prover prover;
  kernel.proof = prove_schedule(prover, schedule, options);
  require_proved(*kernel.proof);
  return kernel;
}

}  // namespace tirproof::detail::cli
