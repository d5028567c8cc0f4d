// A tile in shared memory that no two threads have a cell of in common is as well kept in their registers.
#pragma once

#include <optional>

#include "backends/cuda/detail/kernel.h"

namespace tirproof::detail::cuda {

/// The kernel's body with a local array in the place of the tile. Empty if threads may share a cell, if a
/// call takes its address, or if registers could not hold the array.
std::optional<Stmt> with_tile_in_registers(const KernelCode& kernel, const Buffer& tile);

}  // namespace tirproof::detail::cuda
