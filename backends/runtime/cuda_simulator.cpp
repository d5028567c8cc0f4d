#include "backends/runtime/cuda_simulator.h"

#include <fmt/format.h>

#include <cstdlib>

#include "backends/runtime/detail/cuda_grid.h"
#include "backends/runtime/detail/cuda_prelude.h"
#include "support/error.h"
#include "support/files.h"
#include "support/process.h"
#include "support/shared_library.h"
#include "support/text.h"

namespace tirproof {
namespace {

namespace simulator = detail::simulator;

constexpr std::size_t npos = std::string_view::npos;
constexpr std::string_view kEntryPrefix = "sim_entry_";

std::string_view last_word(std::string_view text) { return text.substr(text.find_last_of(" *") + 1); }

/// `__shared__ [__align__(n)] T name[count];` becomes a pointer into the block's memory. No other line
/// changes.
std::string translate_line(std::string_view line) {
  constexpr std::string_view kShared = "__shared__ ";
  const std::string_view code = line.substr(0, line.find("//"));
  const std::size_t shared = code.find(kShared), open = code.find('['), close = code.rfind(']');
  if (shared == npos || open == npos || close == npos || open < shared) return std::string(line);
  std::string_view type = code.substr(0, open).substr(shared + kShared.size());
  if (type.starts_with("__align__")) type.remove_prefix(type.find(')') + 1);
  const std::string_view name = last_word(type);
  type.remove_suffix(name.size());
  const std::string_view count = code.substr(open + 1, close - open - 1);
  return fmt::format(R"({0}* const {1} = ({0}*)sim::shared_array("{1}", sizeof({0}) * ({2}));)", type, name,
                     count.empty() ? "0" : count);
}

/// An entry point for the kernel that this line begins, if any.
std::string entry_for(std::string_view line) {
  constexpr std::string_view kBounds = "__launch_bounds__";
  line = line.substr(0, line.find("//"));
  if (line.find("__global__ ") == npos) return {};
  if (const std::size_t bounds = line.find(kBounds); bounds != npos)
    line.remove_prefix(line.find(')', bounds) + 1);
  return fmt::format(
      "SIM_EXPORT void {0}{1}(void* const* sim_arguments) {{ sim::call({1}, sim_arguments); }}\n",
      kEntryPrefix, last_word(line.substr(0, line.find('('))));
}

std::string host_source(std::string_view cuda_source) {
  std::string text = simulator::prelude() + "#line 1 \"kernels.cu\"\n";
  std::string entries;
  for (const std::string_view line : detail::split_lines(cuda_source)) {
    text += translate_line(line) + '\n';
    entries += entry_for(line);
  }
  return text + entries;
}

std::filesystem::path find_compiler() {
  if (const char* chosen = std::getenv("TIRPROOF_CXX")) {
    if (const auto path = detail::find_program(chosen)) return *path;
    throw InputError(fmt::format("TIRPROOF_CXX names \"{}\", which is no program", chosen));
  }
  for (const char* name : {"g++", "clang++", "c++"}) {
    if (const auto path = detail::find_program(name)) return *path;
  }
  throw InputError("the CUDA simulator needs a C++ compiler: install g++, or name one in TIRPROOF_CXX");
}

std::vector<std::string> compile_command(const std::filesystem::path& folder) {
  return {find_compiler(),
          "-std=c++17",
          "-O1",
          "-w",
          "-pipe",
          "-shared",
          "-fPIC",
          "-fvisibility=hidden",
          "-nostdinc",
          "-nostdlib",
          "-fno-exceptions",
          "-fno-asynchronous-unwind-tables",
          "-fno-stack-protector",
          "-fno-math-errno",
          "-ffp-contract=off",
          "-fwrapv",
          "-fno-strict-aliasing",
          "-fsanitize=thread,bounds",
          "-fno-sanitize-recover=bounds",
          "-I",
          folder,
          folder / "kernels.cpp",
          "-o",
          folder / "kernels.so",
          "-lgcc"};
}

}  // namespace

std::string to_string(SimulatorFault::Kind kind) {
  constexpr const char* kNames[] = {"race", "divergence", "bounds", "alignment"};
  return kNames[static_cast<int>(kind)];
}

SimulatedModule::SimulatedModule(std::string_view cuda_source) {
  const detail::TemporaryFolder folder;
  detail::write_file(folder.path() / "kernels.cpp", host_source(cuda_source));
  for (const simulator::Header& header : simulator::headers()) {
    if (cuda_source.find("#include") != npos) detail::write_file(folder.path() / header.name, header.text);
  }
  std::vector<std::string> command = compile_command(folder.path());
#ifdef __x86_64__
  // Every processor with AVX2 converts halves in hardware.
  if (__builtin_cpu_supports("avx2")) command.emplace_back("-mf16c");
#endif
  // Unwritten local arrays then hold huge numbers, not what the last thread left. GCC knows it from
  // version 12.
  const std::string fill = "-ftrivial-auto-var-init=pattern";
  if (detail::run_process({command[0], fill, "-E", "-xc++", "/dev/null"}).status == 0)
    command.push_back(fill);
  const detail::ProcessResult result = detail::run_process(command);
  if (result.status != 0) {
    throw InternalError(fmt::format("{} could not compile the kernels for the simulator (status {}):\n{}",
                                    command[0], result.status, result.output.substr(0, 4000)));
  }
  std::string why;
  library_ = detail::open_library(folder.path() / "kernels.so", why);
  if (!library_)
    throw InputError(fmt::format("cannot load the simulated kernels: {}; does TMPDIR allow programs?", why));
}

std::optional<SimulatorFault> SimulatedModule::launch(const CudaLaunch& launch,
                                                      const SimulatorOptions& options) const {
  void* entry = detail::find_symbol(library_, (std::string(kEntryPrefix) + launch.kernel).c_str());
  if (entry == nullptr)
    throw InputError(fmt::format("the CUDA source has no kernel called {}", launch.kernel));
  const std::uint64_t threads = std::uint64_t{launch.block[0]} * launch.block[1] * launch.block[2];
  if (threads == 0 || threads > 1024) {
    throw InputError(
        fmt::format("a block has from 1 to 1024 threads, but {} asks for {}", launch.kernel, threads));
  }
  return simulator::run_grid(
      reinterpret_cast<simulator::AttachEntry>(detail::find_symbol(library_, "sim_attach")),
      reinterpret_cast<simulator::KernelEntry>(entry), launch, options);
}

}  // namespace tirproof
