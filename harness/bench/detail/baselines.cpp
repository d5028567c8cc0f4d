#include "harness/bench/detail/baselines.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <gnu/lib-names.h>
#include <pthread.h>

#include <climits>
#include <cstdlib>
#include <filesystem>

#include "support/error.h"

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

// The C library of a new namespace numbers its thread-specific keys from 0 as ours does, in the same slots.
// So its low ones are used up before the module can take any.
void* open_in_own_namespace(const fs::path& path) {
  void* const libc = dlmopen(LM_ID_NEWLM, LIBC_SO, RTLD_NOW | RTLD_LOCAL);
  Lmid_t space = 0;
  if (libc == nullptr || dlinfo(libc, RTLD_DI_LMID, &space) != 0) return nullptr;
  const auto create_key = reinterpret_cast<decltype(&pthread_key_create)>(dlsym(libc, "pthread_key_create"));
  if (create_key == nullptr) return nullptr;
  pthread_key_t unused = 0;
  for (int i = 0; i < PTHREAD_KEYS_MAX / 2; ++i) create_key(&unused, nullptr);
  return dlmopen(space, path.c_str(), RTLD_NOW | RTLD_LOCAL);
}

// A module is never closed, since these libraries leave threads running in their own code.
Baseline load(const std::string& name, const std::string& module_name) {
  const fs::path path = module_folder() / (module_name + ".so");
  if (!fs::exists(path)) return {name, "not built"};
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  // One that needs a newer C++ library than ours, as conda-forge's oneDNN does, gets a namespace to hold it.
  if (module == nullptr) module = open_in_own_namespace(path);
  void* const describe = module != nullptr ? dlsym(module, "tirproof_describe") : nullptr;
  if (describe == nullptr) return {name, fmt::format("not loaded: {}", dlerror())};
  Library library;
  reinterpret_cast<decltype(&tirproof_describe)>(describe)(library);
  return {name, library.version, library};
}

}  // namespace

std::vector<Baseline> load_baselines() {
  // Some systems set these for everyone, and OpenBLAS then runs kernels made for an older CPU.
  unsetenv("OPENBLAS_CORETYPE");
  unsetenv("OPENBLAS_L2_SIZE");
  // Idle threads spin for 2^21 cycles: long enough to catch its next call, too short to slow a rival's.
  setenv("OPENBLAS_THREAD_TIMEOUT", "21", /*replace=*/0);
  std::vector baselines{load("eigen", fmt::format("eigen_{}", instruction_set())),
                        load("eigen-gcc", "eigen_gcc"), load("openblas", "openblas"),
                        load("onednn", "onednn")};
  if (baselines[0].library.prepare == nullptr) {
    throw InputError(fmt::format("Eigen's baselines belong in {}, and are {}", module_folder().string(),
                                 baselines[0].version));
  }
  return baselines;
}

}  // namespace tirproof::detail::bench
