// What a workload computes, in the terms of the libraries that have a kernel for it.
#pragma once

#include <cstdint>
#include <optional>

namespace tirproof {

/// Shapes and types are those of the program's parameters, which are the operands and then the result.
struct Operator {
  enum class Kind : std::uint8_t {
    Add,
    Attention,
    Conv2d,
    DepthwiseConv2d,
    LayerNorm,
    Matmul,
    MaxPool,
    RmsNorm,
    Softmax,
    Transpose,
  };

  Kind kind = Kind::Matmul;
  /// The rows of a product's second operand are the columns of its result.
  bool transposed = false;
  /// A product is followed by max(x, 0).
  bool relu = false;
  std::int64_t stride = 1;
  std::int64_t pad = 0;
  /// The side of a pooling window.
  std::int64_t window = 1;
  double epsilon = 1e-5;
  /// Of attention's scores; by default one over the root of the depth.
  std::optional<double> scale;
};

}  // namespace tirproof
