// The one annotation that may change a result, which is why the prover and the back end share it.
#pragma once

namespace tirproof::detail {

/// On a loop that adds two products of bfloat16 factors to a float32: it rounds as x86's `vdpbf16ps` does,
/// which adds the second product first, and takes subnormal numbers for zero.
inline constexpr const char* kDotProduct = "dot_product";

}  // namespace tirproof::detail
