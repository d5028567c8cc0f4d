// `bench` on this machine's CPU.
#pragma once

#include "harness/bench/session.h"

namespace tirproof::detail::bench {

/// Adds the machine, its ceilings, and each group that the session's options ask for.
void bench_cpu(Session& session);

}  // namespace tirproof::detail::bench
