// Matrix products by OpenBLAS, each followed by a pass for the ReLU where the operator has one.
#include <cblas.h>

#include "harness/bench/modules/products.h"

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

void multiply(const Problem& p, const Products& all, const ProductPart& part) {
  const CBLAS_TRANSPOSE turn = all.transposed ? CblasTrans : CblasNoTrans;
  float* const c = p.result().floats() + part.c;
  const float* const a = p.operands[0].floats() + part.a;
  const float* const b = p.operands[1].floats() + part.b;
  if (all.m == 1 && all.transposed) {
    cblas_sgemv(CblasRowMajor, CblasNoTrans, part.columns, all.k, 1, b, all.k, a, 1, 0, c, 1);
  } else if (all.m == 1) {
    cblas_sgemv(CblasRowMajor, CblasTrans, all.k, part.columns, 1, b, all.n, a, 1, 0, c, 1);
  } else if (all.n == 1) {
    cblas_sgemv(CblasRowMajor, CblasNoTrans, part.rows, all.k, 1, a, all.k, b, 1, 0, c, 1);
  } else {
    cblas_sgemm(CblasRowMajor, CblasNoTrans, turn, part.rows, part.columns, all.k, 1, a, all.k, b,
                all.b_stride(), 0, c, all.n);
  }
}

void offer_products(const Problem& p, const Offer& offer) {
  const Products all(p);
  const std::string routine = all.m == 1 || all.n == 1 ? "sgemv" : "sgemm";
  const std::function<void()> shared = in_parts(p, [=](const ProductPart& part) {
    multiply(p, all, part);
    for (std::int64_t i = 0; p.op.relu && i < part.rows; ++i)
      rectify(p.result().floats() + part.c + i * all.n, part.columns);
  });
  offer(routine.c_str(), [shared] {
    openblas_set_num_threads(1);
    shared();
  });
  if (p.threads == 1) return;
  const Problem::Piece relu = [result = p.result().floats()](std::int64_t begin, std::int64_t end) {
    rectify(result + begin, end - begin);
  };
  offer((routine + " on its own threads").c_str(), [=] {
    openblas_set_num_threads(p.threads);
    for (std::int64_t i = 0; i < all.batch; ++i) multiply(p, all, all.whole(i));
    if (p.op.relu) p.share(all.batch * all.m * all.n, relu);
  });
}

void prepare(const Problem& p, const Offer& offer) {
  if (p.op.kind == Operator::Kind::Matmul && p.is_float32()) prepare_both_ways(p, offer, offer_products);
}

}  // namespace
}  // namespace tirproof::detail::bench

void tirproof_describe(tirproof::detail::bench::Library& library) {
  library.version = openblas_get_config();
  library.prepare = tirproof::detail::bench::prepare;
}
