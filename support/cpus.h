// How much of the machine this process may use.
#pragma once

namespace tirproof::detail {

/// At least 1. It respects the process's affinity and its container's quota.
int available_cpus();

}  // namespace tirproof::detail
