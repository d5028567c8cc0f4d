// Machine code checks nothing, so `run` guards it.
#pragma once

#include <csignal>
#include <optional>

#include "ir/core/tensor.h"
#include "verify/counterexample.h"

namespace tirproof::detail::cli {

/// An access out of bounds at these arguments' sizes and scalars, if a short search finds one.
std::optional<Counterexample> find_bounds_fault(const Function& function, const Arguments& arguments);

/// While it lives, a bad address ends the process with an explanation and status 1.
class CrashGuard {
public:
  CrashGuard();
  CrashGuard(const CrashGuard&) = delete;
  CrashGuard& operator=(const CrashGuard&) = delete;
  ~CrashGuard();

private:
  struct sigaction previous_ = {};
};

}  // namespace tirproof::detail::cli
