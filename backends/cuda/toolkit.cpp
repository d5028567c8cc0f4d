#include "backends/cuda/toolkit.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>
#include <set>
#include <vector>

#include "backends/runtime/cuda_device.h"
#include "support/process.h"
#include "support/shared_library.h"

namespace tirproof::detail::cuda {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> toolkit_folders() {
  if (const char* chosen = std::getenv("TIRPROOF_CUDA_TOOLKIT")) return {chosen};
  std::vector<std::string> folders;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* folder = std::getenv(variable); folder != nullptr && *folder != '\0')
      folders.emplace_back(folder);
  }
  if (const auto nvcc = find_program("nvcc")) folders.push_back(nvcc->parent_path().parent_path());
  folders.insert(folders.end(), {"/usr/local/cuda", "/usr"});
  return folders;
}

/// With or without a version after `.so`.
std::set<fs::path> libraries_in(const fs::path& toolkit, std::string_view name) {
  std::set<fs::path> found;
  for (const char* folder : {"lib64", "lib", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu"}) {
    std::error_code missing;
    for (const fs::directory_entry& entry : fs::directory_iterator(toolkit / folder, missing)) {
      if (entry.path().filename().string().starts_with(fmt::format("lib{}.so", name)))
        found.insert(entry.path());
    }
  }
  return found;
}

}  // namespace

ToolkitLibrary::ToolkitLibrary(std::string_view name) {
  const std::vector<std::string> folders = toolkit_folders();
  std::string why = fmt::format("no lib{}.so is under {}", name, fmt::join(folders, ", "));
  for (const fs::path toolkit : folders) {
    for (const fs::path& file : libraries_in(toolkit, name)) {
      // NVRTC asks the loader for its built-ins by name alone, which finds them only if they are loaded.
      std::string ignored;
      for (const fs::path& part : libraries_in(toolkit, fmt::format("{}-builtins", name)))
        open_library(part, ignored, /*pinned=*/true);
      library_ = open_library(file, why, /*pinned=*/true);
      if (!library_) continue;
      include_folder_ = fs::weakly_canonical(file).parent_path().parent_path() / "include";
      if (!fs::exists(include_folder_ / "cuda_fp16.h")) include_folder_ = toolkit / "include";
      return;
    }
  }
  throw CudaUnavailable(
      CudaUnavailable::Missing::Toolkit,
      fmt::format("the CUDA Toolkit is missing ({}). Install it or set CUDA_HOME; `emit --as cuda` and "
                  "`--target cuda-sim` work without it",
                  why));
}

void* ToolkitLibrary::symbol(const char* function) const {
  if (void* found = find_symbol(library_, function)) return found;
  throw CudaUnavailable(CudaUnavailable::Missing::Toolkit,
                        fmt::format("the CUDA Toolkit lacks {}; update it", function));
}

}  // namespace tirproof::detail::cuda
