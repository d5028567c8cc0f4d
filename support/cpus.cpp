#include "support/cpus.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>
#include <thread>

namespace tirproof::detail {

int available_cpus() {
  cpu_set_t allowed;
  int count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                  ? CPU_COUNT(&allowed)
                  : static_cast<int>(std::thread::hardware_concurrency());
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    count = static_cast<int>(std::min<std::int64_t>(count, (quota + period - 1) / period));
  }
  return std::max(count, 1);
}

// The C library knows no caches on AArch64, and on AMD's CPUs adds up those of a whole socket.
std::optional<std::int64_t> cache_bytes(int level) {
  for (int index = 0;; ++index) {
    const std::string folder = "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
    int own_level = 0;
    std::string type;
    std::int64_t kibibytes = 0;
    if (!(std::ifstream(folder + "/level") >> own_level)) return {};
    std::ifstream(folder + "/type") >> type;
    std::ifstream(folder + "/size") >> kibibytes;
    if (own_level == level && type != "Instruction" && kibibytes > 0) return kibibytes << 10;
  }
}

}  // namespace tirproof::detail
