// The limits of each GPU architecture.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "backends/cuda/program.h"

namespace tirproof::detail::cuda {

/// A kernel gets more only as dynamic shared memory.
constexpr std::int64_t kStaticSharedLimit = 48 << 10;

struct Architecture {
  std::string name;
  /// For one multiprocessor.
  std::int64_t shared_bytes;
  int threads;
  int blocks;
  /// The shared memory that the system takes for each block.
  std::int64_t reserved_bytes = 1024;

  /// The limits of one that is not in our table come from the device if it is such a one. Otherwise the
  /// toolkit must know it, and it gets the lowest limits of any since sm_80. Throws an InputError that lists
  /// the names.
  static Architecture named(std::string_view name);

  /// 90 for sm_90 and sm_90a.
  int capability() const;

  std::int64_t shared_limit() const { return shared_bytes - reserved_bytes; }
  /// The share of a multiprocessor's warps that can be resident.
  double occupancy(int block_threads, int registers, std::int64_t block_shared_bytes) const;
};

// Each throws an InputError that names the kernel and the limit.
void check_block(const std::array<std::int64_t, 3>& block, const CudaKernel& kernel);
void check_grid_axis(std::size_t axis, std::int64_t blocks, const CudaKernel& kernel);
/// `parts` says what takes the room.
void check_shared_memory(std::int64_t bytes, std::string_view parts, const Architecture& arch,
                         const CudaKernel& kernel);

}  // namespace tirproof::detail::cuda
