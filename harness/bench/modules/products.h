// Matrix products for the libraries that have only a call for two matrices.
#pragma once

#include <cstdlib>
#include <memory>

#include "harness/bench/modules/module.h"
#include "support/huge_pages.h"

namespace tirproof::detail::bench {

/// A rectangle of one result: the offsets of its operands' first elements, and its extents.
struct ProductPart {
  std::int64_t a, b, c, rows, columns;
};

struct Products {
  explicit Products(const Problem& p)
      : batch(p.result().count_before(-2)),
        m(p.result().extent(-2)),
        n(p.result().extent(-1)),
        k(p.operands[0].extent(-1)),
        transposed(p.op.transposed) {}

  /// From one row of the second operand to the next.
  std::int64_t b_stride() const { return transposed ? k : n; }
  ProductPart whole(std::int64_t i) const { return {i * m * k, i * k * n, i * m * n, m, n}; }

  std::int64_t batch, m, n, k;
  bool transposed;
};

/// A call in which each thread multiplies its share. Threads share the longer side of the result, since each
/// packs the whole of the other operand.
inline std::function<void()> in_parts(const Problem& p,
                                      const std::function<void(const ProductPart&)>& multiply) {
  const Products all(p);
  const bool by_rows = all.m >= all.n;
  const std::int64_t side = by_rows ? all.m : all.n;
  const Problem::Piece piece = [=](std::int64_t begin, std::int64_t end) {
    for (std::int64_t length = 0; begin < end; begin += length) {
      const std::int64_t first = begin % side;
      length = std::min(end - begin, side - first);
      const ProductPart whole = all.whole(begin / side);
      multiply(by_rows ? ProductPart{whole.a + first * all.k, whole.b, whole.c + first * all.n, length, all.n}
                       : ProductPart{whole.a, whole.b + first * (all.transposed ? all.k : 1), whole.c + first,
                                     all.m, length});
    }
  };
  return [share = p.share, count = all.batch * side, piece] { share(count, piece); };
}

/// Runs `prepare` on float32 products as they are given. Constant weights may also be transposed ahead, which
/// is all the laying out that such a library allows.
inline void prepare_both_ways(const Problem& p, const Offer& offer,
                              void (*prepare)(const Problem&, const Offer&)) {
  prepare(p, offer);
  if (!p.constant_weights) return;
  const Operand& given = p.operands[1];
  const std::int64_t rows = given.extent(-2);
  const std::int64_t columns = given.extent(-1);
  const std::int64_t count = given.count_before(-1) * columns;
  constexpr std::int64_t kLine = 16;
  const std::shared_ptr<float> turned(
      static_cast<float*>(
          std::aligned_alloc(kLine * sizeof(float), (count / kLine + 1) * kLine * sizeof(float))),
      std::free);
  if (!turned) return;
  ask_for_huge_pages(turned.get(), count * sizeof(float));
  for (std::int64_t matrix = 0; matrix < count; matrix += rows * columns) {
    for (std::int64_t top = 0; top < rows; top += kLine) {
      for (std::int64_t j = 0; j < columns; ++j) {
        for (std::int64_t i = top; i < std::min(top + kLine, rows); ++i)
          turned.get()[matrix + j * rows + i] = given.floats()[matrix + i * columns + j];
      }
    }
  }
  Problem other = p;
  other.op.transposed = !p.op.transposed;
  other.operands[1].data = turned.get();
  std::iter_swap(other.operands[1].shape.end() - 1, other.operands[1].shape.end() - 2);
  prepare(other, [&](const char* routine, const std::function<void()>& call) {
    offer((std::string(routine) + ", transposed ahead").c_str(), [turned, call] { call(); });
  });
}

}  // namespace tirproof::detail::bench
