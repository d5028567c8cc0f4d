// CUDA C++ on the CPU: real blocks, threads, barriers, shuffles and wmma, with every access checked.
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

struct SimulatorOptions {
  std::vector<SimulatedArray> global_memory;
  /// Room for each thread's arrays.
  std::size_t local_bytes = 0;
  /// Picks the order of the blocks, and of the threads after each barrier.
  std::uint64_t seed = 0;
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
