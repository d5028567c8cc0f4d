// Where TVM's lowering allocates each intermediate.
#pragma once

#include <vector>

#include "ir/gpu/placement.h"

namespace tirproof::detail::proof {

/// A buffer that TVM gives other copies than it has as written.
struct Relocation {
  Buffer buffer;
  /// The innermost loop in which the two differ.
  const For* loop;
  /// The loop is serial, and TVM's copies are the more. What is right with those is right as written.
  bool only_renews;
};

/// Moves the buffers of `placement`, which is that of `function`, to where TVM has them.
std::vector<Relocation> place_as_tvm_does(const Function& function, Placement& placement);

}  // namespace tirproof::detail::proof
