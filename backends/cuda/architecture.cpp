#include "backends/cuda/architecture.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "backends/cuda/detail/kernel.h"
#include "backends/cuda/toolkit.h"
#include "backends/runtime/cuda_device.h"
#include "support/add_new.h"
#include "support/error.h"

namespace tirproof::detail::cuda {
namespace {

std::vector<Architecture> known_architectures() {
  return {{"sm_75", 64 << 10, 1024, 16, 0}, {"sm_80", 164 << 10, 2048, 32},  {"sm_86", 100 << 10, 1536, 16},
          {"sm_87", 164 << 10, 1536, 16},   {"sm_89", 100 << 10, 1536, 24},  {"sm_90", 228 << 10, 2048, 32},
          {"sm_100", 228 << 10, 2048, 32},  {"sm_103", 228 << 10, 2048, 32}, {"sm_110", 228 << 10, 1536, 24},
          {"sm_120", 100 << 10, 1536, 24},  {"sm_121", 100 << 10, 1536, 24}};
}

std::vector<Architecture> architecture_of_device() try {
  // As `CUdevice_attribute` numbers them.
  constexpr int kSharedBytes = 81, kThreads = 39, kBlocks = 106, kReservedBytes = 111;
  const CudaDevice device;
  return {{device.arch(), device.attribute(kSharedBytes), device.attribute(kThreads),
           device.attribute(kBlocks), device.attribute(kReservedBytes)}};
} catch (const CudaUnavailable&) {
  return {};
}

std::vector<Architecture> architectures_of_toolkit() try {
  const ToolkitLibrary nvrtc("nvrtc");
  int count = 0;
  nvrtc.call("nvrtcGetNumSupportedArchs", &count);
  std::vector<int> numbers(count);
  nvrtc.call("nvrtcGetSupportedArchs", numbers.data());
  std::vector<Architecture> found;
  for (const int number : numbers) {
    if (number >= 80) found.push_back({fmt::format("sm_{}", number), 100 << 10, 1536, 16});
  }
  return found;
} catch (const CudaUnavailable&) {
  return {};
}

std::int64_t round_up(std::int64_t value, std::int64_t unit) { return (value + unit - 1) / unit * unit; }

void check_axis(std::size_t axis, std::int64_t extent, std::int64_t most, const CudaKernel& kernel) {
  if (extent <= most) return;
  throw InputError(fmt::format("{} has the extent {} in {}, but CUDA allows at most {}",
                               thread_tag(kThreadAxes[axis]), extent, kernel.name, most),
                   kernel.pos);
}

}  // namespace

Architecture Architecture::named(std::string_view name) {
  // A suffix adds instructions, and changes no limit.
  const std::string_view plain =
      name.substr(0, name.size() - (name.ends_with('a') || name.ends_with('f') ? 1 : 0));
  std::vector<std::string> names;
  for (const auto source : {known_architectures, architecture_of_device, architectures_of_toolkit}) {
    for (Architecture& arch : source()) {
      if (arch.name == plain) return arch;
      add_new(names, {arch.name});
    }
  }
  throw InputError(
      fmt::format("\"{}\" is no GPU architecture; choose from {}", name, fmt::join(names, ", ")));
}

int Architecture::capability() const { return std::stoi(name.substr(name.find('_') + 1)); }

double Architecture::occupancy(int block_threads, int registers, std::int64_t block_shared_bytes) const {
  // A warp's registers come in units of 256 from one of four files.
  constexpr std::int64_t kFiles = 4, kRegistersInFile = 16384;
  const std::int64_t warps = round_up(block_threads, kWarpSize) / kWarpSize;
  const std::int64_t most_warps = threads / kWarpSize;
  const std::int64_t by_registers =
      kRegistersInFile / round_up(std::max(registers, 1) * kWarpSize, 256) * kFiles / warps;
  const std::int64_t by_memory =
      shared_bytes / round_up(std::max<std::int64_t>(block_shared_bytes + reserved_bytes, 1), 128);
  const std::int64_t resident = std::min({std::int64_t{blocks}, most_warps / warps, by_registers, by_memory});
  return static_cast<double>(resident * warps) / static_cast<double>(most_warps);
}

void check_block(const std::array<std::int64_t, 3>& block, const CudaKernel& kernel) {
  constexpr std::int64_t kMostThreads = 1024, kMostAlongZ = 64;
  const double threads =
      static_cast<double>(block[0]) * static_cast<double>(block[1]) * static_cast<double>(block[2]);
  if (threads > kMostThreads) {
    throw InputError(fmt::format("a block of {} has {:.0f} threads ({}), but CUDA allows at most {}",
                                 kernel.name, threads, fmt::join(block, " x "), kMostThreads),
                     kernel.pos);
  }
  check_axis(kFirstThreadAxis + 2, block[2], kMostAlongZ, kernel);
}

void check_grid_axis(std::size_t axis, std::int64_t blocks, const CudaKernel& kernel) {
  check_axis(axis, blocks, axis == 0 ? max_value(Type::Int32) : max_value(Type::UInt16), kernel);
}

void check_shared_memory(std::int64_t bytes, std::string_view parts, const Architecture& arch,
                         const CudaKernel& kernel) {
  if (bytes <= arch.shared_limit()) return;
  throw InputError(fmt::format("a block of {} needs {} bytes of shared memory ({}), but {} allows at most {}",
                               kernel.name, bytes, parts, arch.name, arch.shared_limit()),
                   kernel.pos);
}

}  // namespace tirproof::detail::cuda
