#include "harness/cli/kernel.h"

#include "harness/check/functions.h"
#include "harness/check/program.h"
#include "ir/gpu/tile_kernel.h"

namespace tirproof::detail::cli {

std::vector<Argument> KernelFlags::arguments() {
  return joined({{{"FILE", &file_, "TVMScript, or a graph", true},
                  {"--schedule", &schedule_, "Apply this trace or script first, and prove the result"},
                  {"--unchecked", &unchecked_, "Go on without a proof"}},
                 fusion_.arguments(),
                 proof_.arguments()});
}

Outputs KernelFlags::outputs() const {
  Outputs outputs({file_, schedule_});
  for (const std::string& file : proof_.intrinsics) outputs.add_input(file);
  return outputs;
}

Kernel KernelFlags::load(Fusing fusing) const {
  ProofOptions options = proof_.options();
  options.lowering = Lowering::Tirproof;
  const Module program = read_program(source_from_file(file_));
  const Schedule schedule = scheduled(program, schedule_, options);
  options.function = schedule.function().name;
  Kernel kernel{program.function(options.function), schedule.function(), {}, options, unchecked_};
  kernel.function.root();
  check::require_options_apply({&kernel.original}, options);
  const bool tiled = find_attribute(kernel.function.attributes, graph::kTiledAttribute) != nullptr;
  const bool fuses = fusion_.any_given() || (fusing == Fusing::All && !tiled) ||
                     (fusing == Fusing::Graphs && is_unfused_graph(kernel.function) && schedule_.empty());
  if (fuses) {
    const FusedGraph fused = fuse_graph(kernel.function, fusion_.options(options.exact));
    print_splits(fused);
    kernel.function = fused.function;
  }
  if (unchecked_ || (!fuses && schedule.steps().empty())) return kernel;
  Prover prover;
  kernel.proof = fuses ? prove_modules(prover, {{kernel.original}}, {{kernel.function}}, options)
                       : prove_schedule(prover, schedule, options);
  require_proved(*kernel.proof);
  return kernel;
}

}  // namespace tirproof::detail::cli
