#include "backends/llvm/target.h"
#include "harness/tune/detail/space/space.h"
#include "support/cpus.h"

namespace tirproof::detail::tune {

Machine describe_machine(const CpuOptions& options) {
  const cpu::Target target = cpu::find_target(options);
  Machine machine{.vector_bits = target.vector_bits,
                  .vector_registers = target.vector_registers,
                  .cheap_masks = target.cheap_masks,
                  .byte_dot = target.vnni || target.arm_dot,
                  .bfloat16_dot = target.bfloat16_dot,
                  .one_stream_suffices = target.cpu.starts_with("znver"),
                  .threads = options.threads > 0 ? options.threads : available_cpus()};
  machine.l1 = cache_bytes(1).value_or(machine.l1);
  machine.l2 = cache_bytes(2).value_or(machine.l2);
  machine.l3 = cache_bytes(3).value_or(machine.l3);
  return machine;
}

}  // namespace tirproof::detail::tune
