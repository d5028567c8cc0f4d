// The libraries that kernels are timed against, loaded at run time.
#pragma once

#include <string>
#include <vector>

#include "harness/bench/modules/module.h"

namespace tirproof::detail::bench {

struct Baseline {
  /// "eigen", "eigen-gcc", "openblas" or "onednn".
  std::string name;
  /// Or why it could not be loaded, and then the library has no `prepare`.
  std::string version;
  Library library;
};

/// First comes Eigen, for the widest vectors that this CPU has, with the ceilings; InputError if it is
/// missing.
std::vector<Baseline> load_baselines();

}  // namespace tirproof::detail::bench
