// cuBLAS as a baseline, loaded at run time.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "backends/cuda/toolkit.h"
#include "backends/runtime/cuda_device.h"
#include "ir/core/type.h"

namespace tirproof::detail::bench {

/// C[b] = A[b] @ B[b], all dense and row-major. C is float32.
struct MatrixProduct {
  Type operands = Type::Float32;
  int batch = 1, m = 1, n = 1, k = 1;
};

class Cublas {
public:
  /// On the device that this thread has open, which must outlive it. Throws CudaUnavailable.
  Cublas();
  Cublas(const Cublas&) = delete;
  Cublas& operator=(const Cublas&) = delete;
  ~Cublas();

  /// Returns at once. `matrices` are A, B and C. Float32 operands are not rounded for the tensor cores.
  void multiply(const MatrixProduct& product, std::span<const CudaDevice::Address> matrices) const;

private:
  cuda::ToolkitLibrary library_{"cublas"};
  void* handle_ = nullptr;
};

}  // namespace tirproof::detail::bench
