// `bench` on a GPU, or what can be known without one.
#pragma once

#include <string>

#include "harness/bench/session.h"

namespace tirproof::detail::bench {

/// Times each contest on the first device. With none, it compiles for `arch` and gives no times.
void bench_cuda(Session& session, const std::string& arch);

}  // namespace tirproof::detail::bench
