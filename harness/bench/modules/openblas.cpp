// Matrix products by OpenBLAS, each followed by a pass for the ReLU where the workload has one.
#include <cblas.h>

#include "harness/bench/modules/module.h"

namespace tirproof::detail::bench {
namespace {

#ifdef __x86_64__
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
void rectify(float* data, std::int64_t count) {
  constexpr int kWidth = 16;
  for (; count >= kWidth; count -= kWidth, data += kWidth) {
    for (int i = 0; i < kWidth; ++i) data[i] = data[i] > 0 ? data[i] : 0;
  }
  for (int i = 0; i < count; ++i) data[i] = data[i] > 0 ? data[i] : 0;
}

std::function<void()> prepare(const Problem& p) {
  if (!p.is_product()) return {};
  return
      [p, batch = p.size("BATCH"), m = p.size("M"), n = p.size("N"), k = p.size("K"), relu = p.has_relu()] {
        const auto products = [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t b = begin; b < end; ++b) {
            float* result = p.data[2] + b * m * n;
            cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, p.data[0] + b * m * k, k,
                        p.data[1] + b * k * n, n, 0, result, n);
            if (relu) rectify(result, m * n);
          }
        };
        // Small products gain more from a thread each than from sharing the threads.
        const bool by_batch = batch >= p.threads;
        openblas_set_num_threads(by_batch ? 1 : p.threads);
        by_batch ? p.share(batch, products) : products(0, batch);
      };
}

}  // namespace
}  // namespace tirproof::detail::bench

void tirproof_describe(tirproof::detail::bench::Library& library) {
  library.version = openblas_get_config();
  library.prepare = tirproof::detail::bench::prepare;
}
