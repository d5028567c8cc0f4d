// How much of the machine this process may use.
#pragma once

#include <cstdint>
#include <optional>

namespace tirproof::detail {

/// At least 1. It respects the process's affinity and its container's quota.
int available_cpus();

/// Of the data cache at this level, from 1, that one CPU reaches; nothing if the system does not say.
std::optional<std::int64_t> cache_bytes(int level);

}  // namespace tirproof::detail
