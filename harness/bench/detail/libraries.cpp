#include "harness/bench/detail/libraries.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <gnu/lib-names.h>
#include <pthread.h>

#include <climits>
#include <cstdlib>
#include <filesystem>

#include "backends/runtime/thread_pool.h"
#include "harness/measure/data.h"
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

// A module is never closed, since these libraries leave threads running in their own code. `package` is
// conda-forge's, for a library that the module needs.
LoadedLibrary load(const std::string& name, const std::string& module_name, std::string_view package = {}) {
  const fs::path path = module_folder() / (module_name + ".so");
  const auto absent = [&](const std::string& why, std::string_view then) -> LoadedLibrary {
    if (package.empty()) return {name, why};
    return {
        name,
        why,
        {},
        fmt::format("the baseline {} is {}; install it, as with `conda install -c conda-forge {}`, and {}",
                    name, why, package, then)};
  };
  if (!fs::exists(path)) return absent("not built", "build tirproof again");
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  // One that needs a newer C++ library than ours, as conda-forge's oneDNN does, gets a namespace to hold it.
  if (module == nullptr) module = open_in_own_namespace(path);
  void* const describe = module != nullptr ? dlsym(module, "tirproof_describe") : nullptr;
  if (describe == nullptr) {
    const char* why = dlerror();
    return absent(fmt::format("not loaded ({})", why != nullptr ? why : "no cause is given"),
                  "add its lib folder to LD_LIBRARY_PATH");
  }
  Library library;
  reinterpret_cast<decltype(&tirproof_describe)>(describe)(library);
  return {name, library.version, library};
}

LoadedLibrary load_eigen() {
  LoadedLibrary eigen = load("eigen", fmt::format("eigen_{}", instruction_set()));
  if (eigen.library.prepare != nullptr) return eigen;
  throw InputError(
      fmt::format("Eigen's baselines belong in {}, and are {}", module_folder().string(), eigen.version));
}

}  // namespace

std::vector<LoadedLibrary> load_libraries() {
  // Some systems set these for everyone, and OpenBLAS then runs kernels made for an older CPU.
  unsetenv("OPENBLAS_CORETYPE");
  unsetenv("OPENBLAS_L2_SIZE");
  // Idle threads spin for about 2^21 cycles: long enough to catch the library's next call, and too short to
  // slow a rival's.
  setenv("OPENBLAS_THREAD_TIMEOUT", "21", /*replace=*/0);
  setenv("GOMP_SPINCOUNT", "30000", /*replace=*/0);
  return {load_eigen(), load(kEigenByGcc, "eigen_gcc"), load("openblas", "openblas", "openblas"),
          load("onednn", "onednn", "onednn")};
}

Share share_among(int threads) {
  return [pool = std::make_shared<runtime::ThreadPool>(threads)](std::int64_t count,
                                                                 const Problem::Piece& piece) {
    const std::int64_t parts = std::min<std::int64_t>(pool->threads(), count);
    auto run = [&](std::int64_t begin, std::int64_t end) {
      piece(count * begin / parts, count * end / parts);
    };
    const auto task = [](void* closure, std::int64_t begin, std::int64_t end) {
      (*static_cast<decltype(run)*>(closure))(begin, end);
      return 0;
    };
    pool->parallel_for(task, &run, parts);
  };
}

std::vector<Routine> routines_of(const Library& library, const Operator& op, Arguments& arguments,
                                 bool constant_weights, int threads) {
  std::vector<Routine> routines;
  if (library.prepare == nullptr || std::ranges::count(arguments, 0, &Tensor::size) != 0) return routines;
  Problem problem{op, {}, constant_weights, threads, share_among(threads)};
  for (Tensor& argument : arguments)
    problem.operands.push_back({argument.data(), argument.type(), argument.shape()});
  library.prepare(problem, [&](const char* name, const std::function<void()>& call) {
    routines.push_back({name, call});
  });
  return routines;
}

std::optional<Arguments> results_by_eigen(const Operator& op, const Function& program,
                                          const Arguments& inputs) {
  // float32 holds every narrower float, and the sums of the small integers that are our noise.
  if (std::ranges::count(inputs, Type::Float64, &Tensor::type) != 0) return std::nullopt;
  Arguments floats = copy_of(inputs);
  for (Tensor& each : floats) each = converted(std::move(each), Type::Float32);
  const std::vector<Routine> routines =
      routines_of(load_eigen().library, op, floats, /*constant_weights=*/false, 1);
  if (routines.empty()) return std::nullopt;
  routines[0].call();
  return typed_for(program, std::move(floats));
}

}  // namespace tirproof::detail::bench
