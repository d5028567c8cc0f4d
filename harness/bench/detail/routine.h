// One way in which a kernel or a baseline computes a program's results.
#pragma once

#include <functional>
#include <string>

#include "harness/measure/timing.h"

namespace tirproof::detail::bench {

struct Routine {
  /// A library's name for it.
  std::string name;
  /// Leaves the results in the arguments that it was made for.
  std::function<void()> call;
  /// Set if it runs in another process, which then holds the clock.
  Timer timer;
};

}  // namespace tirproof::detail::bench
