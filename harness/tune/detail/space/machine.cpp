#include <unistd.h>

#include "backends/llvm/target.h"
#include "harness/tune/detail/space/space.h"
#include "support/cpus.h"

namespace tirproof::detail::tune {

Machine describe_machine(const CpuOptions& options) {
  const cpu::Target target = cpu::find_target(options);
  Machine machine{.vector_bits = target.vector_bits,
                  .vector_registers = target.vector_registers,
                  .cheap_masks = target.cheap_masks,
                  .threads = options.threads > 0 ? options.threads : available_cpus()};
  // The C library knows no cache sizes on AArch64.
  const auto ask = [](int name, std::int64_t& size) { size = sysconf(name) > 0 ? sysconf(name) : size; };
  ask(_SC_LEVEL1_DCACHE_SIZE, machine.l1);
  ask(_SC_LEVEL2_CACHE_SIZE, machine.l2);
  ask(_SC_LEVEL3_CACHE_SIZE, machine.l3);
  return machine;
}

}  // namespace tirproof::detail::tune
