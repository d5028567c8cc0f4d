#include "harness/bench/detail/cublas.h"

#include <fmt/format.h>

namespace tirproof::detail::bench {
namespace {

// cuBLAS's constants are stated here so that no toolkit is needed to build.
constexpr int kNoTranspose = 0;
constexpr int kFloat32 = 0;
constexpr int kFloat16 = 2;
constexpr int kComputeFloat32 = 68;
constexpr int kDefaultAlgorithm = -1;

void require(int status, const char* call) {
  if (status != 0) throw InputError(fmt::format("cuBLAS's {} failed with status {}", call, status));
}

}  // namespace

Cublas::Cublas() { require(library_.call("cublasCreate_v2", &handle_), "cublasCreate"); }

Cublas::~Cublas() {
  try {
    library_.call("cublasDestroy_v2", handle_);
  } catch (const CudaUnavailable&) {
    return;
  }
}

// cuBLAS reads matrices by columns, so it is asked for the transposed product, B^T @ A^T.
void Cublas::multiply(const MatrixProduct& product, std::span<const CudaDevice::Address> matrices) const {
  const auto [operands, batch, m, n, k] = product;
  const float one = 1, zero = 0;
  const int type = operands == Type::Float16 ? kFloat16 : kFloat32;
  const auto a = matrices[0], b = matrices[1], c = matrices[2];
  const auto area = [](long long rows, long long columns) { return rows * columns; };
  if (batch == 1) {
    return require(library_.call("cublasGemmEx", handle_, kNoTranspose, kNoTranspose, n, m, k, &one, b, type,
                                 n, a, type, k, &zero, c, kFloat32, n, kComputeFloat32, kDefaultAlgorithm),
                   "cublasGemmEx");
  }
  require(library_.call("cublasGemmStridedBatchedEx", handle_, kNoTranspose, kNoTranspose, n, m, k, &one, b,
                        type, n, area(k, n), a, type, k, area(m, k), &zero, c, kFloat32, n, area(m, n), batch,
                        kComputeFloat32, kDefaultAlgorithm),
          "cublasGemmStridedBatchedEx");
}

}  // namespace tirproof::detail::bench
