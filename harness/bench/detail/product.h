// Finding the matrix product in a program, so that cuBLAS can be its baseline.
#pragma once

#include <optional>

#include "harness/bench/runner/table.h"
#include "ir/core/tensor.h"

namespace tirproof::detail::bench {

struct MatrixProduct {
  /// The product alone, with the parameters A, B and C.
  Function function;
  bundle::Gemm gemm;
};

/// A plain loop nest that multiplies two parameters, of types that cuBLAS takes, and does over a third of the
/// work.
std::optional<MatrixProduct> find_product(const Function& program, const Sizes& sizes);

}  // namespace tirproof::detail::bench
