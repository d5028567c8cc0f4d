#include "backends/tile/cubin.h"

#include <fmt/format.h>

#include <cstdlib>
#include <vector>

#include "backends/runtime/cuda_device.h"
#include "support/files.h"
#include "support/process.h"

namespace tirproof {
namespace {

namespace fs = std::filesystem;

constexpr int kExitOnUnknownOption = 1;

// NVIDIA's wheel puts its programs in lib/python3.X/site-packages/nvidia/cu13/bin.
void add_prefix(std::vector<fs::path>& folders, const fs::path& prefix) {
  folders.push_back(prefix / "bin");
  std::error_code ignored;
  for (const fs::directory_entry& python : fs::directory_iterator(prefix / "lib", ignored)) {
    if (python.path().filename().string().starts_with("python"))
      folders.push_back(python.path() / "site-packages/nvidia/cu13/bin");
  }
}

}  // namespace

std::optional<fs::path> find_tile_assembler() {
  if (const char* chosen = std::getenv("TIRPROOF_TILEIRAS"); chosen != nullptr && *chosen != '\0')
    return detail::find_program(chosen);
  if (auto found = detail::find_program("tileiras")) return found;
  std::vector<fs::path> folders{fs::path(TIRPROOF_DEPS) / "tile/bin"};
  for (const char* variable : {"CONDA_PREFIX", "VIRTUAL_ENV", "CUDA_HOME", "CUDA_PATH"}) {
    if (const char* prefix = std::getenv(variable)) add_prefix(folders, prefix);
  }
  folders.emplace_back("/usr/local/cuda/bin");
  for (const fs::path& folder : folders) {
    if (auto found = detail::find_program((folder / "tileiras").string())) return found;
  }
  return std::nullopt;
}

std::string assemble_tile(const TileProgram& program, const std::string& arch) {
  const auto assembler = find_tile_assembler();
  if (!assembler) {
    throw CudaUnavailable(CudaUnavailable::Missing::Toolkit,
                          "NVIDIA's tileiras was not found; install conda-forge's cuda-tileiras or the wheel "
                          "cuda-tile[tileiras], and put it on the path or name it in TIRPROOF_TILEIRAS");
  }
  const detail::TemporaryFolder folder;
  const fs::path input = folder.path() / "kernel.tilebc";
  const fs::path output = folder.path() / "kernel.cubin";
  detail::write_file(input, program.bytecode);
  // If one of these names another toolkit, the assembler takes that one's parts and fails without a reason.
  const detail::ProcessResult result = detail::run_process(
      {*assembler, "--gpu-name=" + arch, "-o", output, input}, {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"});
  if (result.status == 0) return detail::read_file(output);
  const std::string words = result.output.substr(0, result.output.find_last_not_of('\n') + 1);
  if (result.status == kExitOnUnknownOption) {
    throw InputError(
        fmt::format("{} cannot assemble for {} (sm_80 to sm_89 need version 13.2, and sm_90 13.3): {}",
                    assembler->string(), arch, words));
  }
  throw InternalError(fmt::format("{} rejects the bytecode for {}, with status {}: {}", assembler->string(),
                                  arch, result.status, words));
}

}  // namespace tirproof
