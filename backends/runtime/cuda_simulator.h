// CUDA C++ on the CPU: real blocks, threads, barriers, shuffles and tensor cores, with every access checked.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/runtime/cuda_launch.h"

namespace tirproof {

struct SimulatorFault {
  enum class Kind : std::uint8_t { SharedRace, Divergence, Bounds, Misaligned };

  Kind kind = Kind::SharedRace;
  /// One sentence that holds all of the below.
  std::string summary;
  std::string kernel;
  std::array<unsigned, 3> block{};
  /// For a race or a divergence, both threads.
  std::vector<std::array<unsigned, 3>> threads;
  /// The address, if there is one: an array and a distance from its start.
  std::string array;
  std::int64_t byte_offset = 0;
};

/// "race", "divergence", "bounds" or "alignment".
std::string to_string(SimulatorFault::Kind kind);

/// Memory that a kernel may touch.
struct SimulatedArray {
  std::string name;
  void* data = nullptr;
  std::size_t bytes = 0;
};

/// What the warps' loads and stores cost. A request is one instruction of one warp.
struct MemoryTraffic {
  /// A pass through shared memory serves one word of each bank.
  std::uint64_t shared_passes = 0;
  std::uint64_t least_shared_passes = 0;
  /// Global memory moves sectors of 32 bytes.
  std::uint64_t global_requests = 0;
  std::uint64_t sectors = 0;
  std::uint64_t least_sectors = 0;

  /// 1 if there are none, 2 if they double the passes; 0 without shared memory.
  double bank_conflicts() const { return ratio(shared_passes, least_shared_passes); }
  /// 1 if no request touches more sectors than its bytes would fill.
  double coalescing() const { return ratio(least_sectors, sectors); }

private:
  static double ratio(std::uint64_t a, std::uint64_t b) {
    return b == 0 ? 0 : static_cast<double>(a) / static_cast<double>(b);
  }
};

struct SimulatorOptions {
  std::vector<SimulatedArray> global_memory;
  /// Room for each thread's arrays.
  std::size_t local_bytes = 0;
  /// Picks the order of the blocks, and of the threads after each barrier.
  std::uint64_t seed = 0;
  /// If set, only one block runs, and its traffic is added here.
  MemoryTraffic* traffic = nullptr;
};

class SimulatedModule {
public:
  /// Compiles with $TIRPROOF_CXX, or else the first of g++, clang++ and c++ on the path. Throws InputError if
  /// there is none, and InternalError if it rejects the text.
  explicit SimulatedModule(std::string_view cuda_source);

  /// Runs to the end or to the first fault. A module runs one launch at a time.
  std::optional<SimulatorFault> launch(const CudaLaunch& launch, const SimulatorOptions& options) const;

private:
  std::shared_ptr<void> library_;
};

}  // namespace tirproof
