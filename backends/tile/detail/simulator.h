// Tile bytecode on the CPU. It knows nothing of the function that the bytecode came from.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "backends/tile/detail/bytecode.h"
#include "backends/tile/detail/host.h"

namespace tirproof::detail::tile {

/// Runs every kernel in turn on the host's memory, and returns the first fault.
std::optional<std::string> simulate(const Bytecode& bytecode, HostLaunch& host, std::uint64_t seed);

}  // namespace tirproof::detail::tile
