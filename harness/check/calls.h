// What a Relax function of `call_tir`s computes, as one function, to prove FuseTIR's result against.
#pragma once

#include <vector>

#include "ir/core/function.h"

namespace tirproof::detail::check {

struct TirCall {
  /// It shares no variable or buffer with another call's.
  Function callee;
  /// The tensor for each of its parameters. Those from 0 are the parameters, and the rest are intermediate.
  std::vector<std::size_t> tensors;
};

/// The calls one after another, with the signature of `fused`, whose buffers are the first `parameters`
/// tensors. Throws Unsupported unless they fit.
Function inline_calls(const Function& fused, std::size_t parameters, const std::vector<TirCall>& calls);

}  // namespace tirproof::detail::check
