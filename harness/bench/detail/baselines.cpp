#include "harness/bench/detail/baselines.h"

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>

#include "backends/runtime/detail/process.h"
#include "ir/core/error.h"

namespace tirproof::detail::bench {
namespace {

namespace fs = std::filesystem;

fs::path module_folder() {
  std::error_code unknown;
  const fs::path installed =
      fs::read_symlink("/proc/self/exe", unknown).parent_path() / TIRPROOF_INSTALLED_MODULES;
  return fs::exists(installed, unknown) ? installed.lexically_normal() : TIRPROOF_BUILT_MODULES;
}

const char* instruction_set() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq")) {
    return "avx512";
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2"))
    return "avx2";
#endif
  return "portable";
}

Baseline load(const std::string& name, const std::string& module_name) {
  Baseline baseline{name};
  const fs::path path = module_folder() / (module_name + ".so");
  std::string why = fmt::format("{} was not built", path.filename().string());
  // Pinned, since these libraries leave threads running in their own code.
  const auto module = fs::exists(path) ? open_library(path, why, /*pinned=*/true) : nullptr;
  void* const describe = module ? find_symbol(module, "tirproof_describe") : nullptr;
  if (describe == nullptr) {
    baseline.library.version = "not found: " + why;
  } else {
    reinterpret_cast<decltype(&tirproof_describe)>(describe)(baseline.library);
  }
  return baseline;
}

}  // namespace

std::vector<Baseline> load_baselines() {
  // Some systems set these for everyone, and OpenBLAS then runs kernels made for an older CPU.
  unsetenv("OPENBLAS_CORETYPE");
  unsetenv("OPENBLAS_L2_SIZE");
  // Idle threads spin for 2^21 cycles: long enough to catch its next call, too short to slow a rival's.
  setenv("OPENBLAS_THREAD_TIMEOUT", "21", /*replace=*/0);
  std::vector baselines{load("eigen", fmt::format("eigen_{}", instruction_set())),
                        load("openblas", "openblas"), load("onednn", "onednn")};
  if (baselines[0].library.prepare == nullptr) {
    throw InputError(fmt::format("Eigen's baselines belong in {}, and are {}", module_folder().string(),
                                 baselines[0].library.version));
  }
  return baselines;
}

}  // namespace tirproof::detail::bench
