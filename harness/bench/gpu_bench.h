// `bench` on a GPU, or what can be known without one.
#pragma once

#include "harness/bench/session.h"

namespace tirproof::detail::bench {

/// Times each group on the first device. With none it gives all but the times, and so it does when it writes
/// a bundle instead.
void bench_cuda(Session& session);

/// Likewise for each graph's kernels as Tile bytecode. Throws CudaUnavailable without a device or a bundle.
void bench_tile(Session& session);

}  // namespace tirproof::detail::bench
