// The libraries that kernels are timed against, loaded at run time.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/bench/detail/routine.h"
#include "harness/bench/modules/module.h"
#include "ir/core/tensor.h"

namespace tirproof::detail::bench {

constexpr const char* kEigenByGcc = "eigen-gcc";

struct LoadedLibrary {
  /// "eigen", "eigen-gcc", "openblas" or "onednn".
  std::string name;
  /// Or why it could not be loaded, and then the library has no `prepare`.
  std::string version;
  Library library;
  /// A sentence that says what to install, if a user can get it so.
  std::string advice;
};

/// First comes Eigen, for the widest vectors that this CPU has, with the ceilings; InputError if it is
/// missing.
std::vector<LoadedLibrary> load_libraries();

using Share = decltype(Problem::share);
Share share_among(int threads);

/// None if the library has no kernel for the operator on these arguments, which must outlive the routines.
std::vector<Routine> routines_of(const Library& library, const Operator& op, Arguments& arguments,
                                 bool constant_weights, int threads);

/// The arguments after the operator, far sooner than the naive program gives them. Empty if Eigen lacks it.
std::optional<Arguments> results_by_eigen(const Operator& op, const Function& program,
                                          const Arguments& inputs);

}  // namespace tirproof::detail::bench
