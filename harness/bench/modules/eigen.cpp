// Each operator in float32, as a careful user of Eigen would write it. Threads take a share of the rows each.
#include <Eigen/Core>
#include <algorithm>

#include "harness/bench/modules/products.h"

namespace tirproof::detail::bench {
namespace {

using Index = std::int64_t;
using Kind = Operator::Kind;
using Matrix = Eigen::Map<Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>, 0,
                          Eigen::OuterStride<>>;
using Row = Eigen::Map<Eigen::ArrayXf>;

Matrix dense(float* data, Index rows, Index columns) { return {data, rows, columns, columns}; }

// Eigen turns to its matrix-vector kernel for a single row or column.
void multiply(const Matrix& a, const Matrix& b, Matrix c) { c.noalias() = a * b; }
void multiply_transposed(const Matrix& a, const Matrix& b, Matrix c, float scale = 1) {
  c.noalias() = scale * a * b.transpose();
}

void softmax(const Row& x, Row y) {
  y = (x - x.maxCoeff()).exp();
  y *= 1 / y.sum();
}

void offer_products(const Problem& p, const Offer& offer) {
  offer("product", in_parts(p, [p, all = Products(p)](const ProductPart& part) {
          const Matrix a = dense(p.operands[0].floats() + part.a, part.rows, all.k);
          float* const b = p.operands[1].floats() + part.b;
          Matrix c(p.result().floats() + part.c, part.rows, part.columns, all.n);
          if (all.transposed) {
            multiply_transposed(a, dense(b, part.columns, all.k), c);
          } else {
            multiply(a, Matrix(b, all.k, part.columns, all.n), c);
          }
          if (p.op.relu) c = c.cwiseMax(0.0F);
        }));
}

/// The windows of a convolution, which are numbered as the pixels of its result.
struct Windows {
  explicit Windows(const Problem& p)
      : image(p.operands[0].floats()),
        height(p.operands[0].extent(-3)),
        width(p.operands[0].extent(-2)),
        channels(p.operands[0].extent(-1)),
        down(p.result().extent(-3)),
        across(p.result().extent(-2)),
        side(p.operands[1].shape[0]),
        stride(p.op.stride),
        pad(p.op.pad) {}

  /// Gives `take` the number and the pixel of each tap. The pixel is null in the padding.
  void each_tap(Index window, const auto& take) const {
    float* const pixels = image + window / across / down * height * width * channels;
    const Index top = window / across % down * stride - pad;
    const Index left = window % across * stride - pad;
    for (Index y = top, tap = 0; y < top + side; ++y) {
      for (Index x = left; x < left + side; ++x, ++tap)
        take(tap,
             y < 0 || y >= height || x < 0 || x >= width ? nullptr : pixels + (y * width + x) * channels);
    }
  }

  float* image;
  Index height, width, channels, down, across, side, stride, pad;
};

/// Gathers the patches of some pixels at a time, and multiplies them by the filters.
Problem::Piece convolution(const Problem& p) {
  return [p, windows = Windows(p), outputs = p.result().extent(-1)](Index begin, Index end) {
    constexpr Index kPixelsAtOnce = 256;
    const Index inputs = windows.channels;
    const Index patch = windows.side * windows.side * inputs;
    const auto apply_filters = [&](float* patches, Index count) {
      multiply(dense(patches, count, patch), dense(p.operands[1].floats(), patch, outputs),
               dense(p.result().floats() + begin * outputs, count, outputs));
    };
    if (windows.side == 1 && windows.stride == 1 && windows.pad == 0)
      return apply_filters(windows.image + begin * inputs, end - begin);
    Eigen::ArrayXf patches(std::min(kPixelsAtOnce, end - begin) * patch);
    for (; begin < end; begin += kPixelsAtOnce) {
      const Index count = std::min(kPixelsAtOnce, end - begin);
      for (Index i = 0; i < count; ++i) {
        windows.each_tap(begin + i, [&](Index tap, float* pixel) {
          Row place(patches.data() + i * patch + tap * inputs, inputs);
          if (pixel != nullptr) {
            place = Row(pixel, inputs);
          } else {
            place.setZero();
          }
        });
      }
      apply_filters(patches.data(), count);
    }
  };
}

/// For each head the scores, their softmax, and its product with the values.
Problem::Piece attention(const Problem& p) {
  return [p, queries = p.result().extent(-2), keys = p.operands[1].extent(-2)](Index begin, Index end) {
    Eigen::ArrayXf scores(queries * keys);
    for (Index rows = 0; begin < end; begin += rows) {
      rows = std::min(end - begin, queries - begin % queries);
      const auto part = [&](int operand, Index first, Index count) {
        const Index depth = p.operands[operand].extent(-1);
        return dense(p.operands[operand].floats() + first * depth, count, depth);
      };
      const Index first_key = begin / queries * keys;
      const Matrix weights = dense(scores.data(), rows, keys);
      multiply_transposed(part(0, begin, rows), part(1, first_key, keys), weights, p.attention_scale());
      for (Index i = 0; i < rows; ++i) softmax(Row(&scores[i * keys], keys), Row(&scores[i * keys], keys));
      multiply(weights, part(2, first_key, keys), part(3, begin, rows));
    }
  };
}

/// What makes some rows of the result; empty if Eigen has nothing to offer.
Problem::Piece rows_of_result(const Problem& p) {
  const Index n = p.result().extent(-1);
  float* const first = p.operands[0].floats();
  float* const second = p.operands[1].floats();
  float* const result = p.result().floats();
  const auto epsilon = static_cast<float>(p.op.epsilon);
  const auto each_row = [=](auto make) {
    return [=](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) make(i, Row(result + i * n, n));
    };
  };
  switch (p.op.kind) {
  case Kind::Add:
    return [=](Index begin, Index end) {
      const auto part = [&](float* data) { return Row(data + begin * n, (end - begin) * n); };
      part(result) = part(first) + part(second);
    };
  case Kind::Attention: return attention(p);
  case Kind::Conv2d: return convolution(p);
  case Kind::DepthwiseConv2d:
    return each_row([=, windows = Windows(p)](Index i, Row y) {
      y.setZero();
      windows.each_tap(i, [&](Index tap, float* pixel) {
        if (pixel != nullptr) y += Row(pixel, n) * Row(second + tap * n, n);
      });
    });
  case Kind::LayerNorm:
    return each_row([=, bias = p.operands[2].floats()](Index i, Row y) {
      const Row x(first + i * n, n);
      const float mean = x.mean();
      const float scale = 1 / std::sqrt((x - mean).square().mean() + epsilon);
      y = (x - mean) * scale * Row(second, n) + Row(bias, n);
    });
  case Kind::RmsNorm:
    return each_row([=](Index i, Row y) {
      const Row x(first + i * n, n);
      y = x * (1 / std::sqrt(x.square().mean() + epsilon)) * Row(second, n);
    });
  case Kind::Softmax: return each_row([=](Index i, Row y) { softmax(Row(first + i * n, n), y); });
  default: return {};
  }
}

void prepare(const Problem& p, const Offer& offer) {
  if (!p.is_float32()) return;
  if (p.op.kind == Kind::Matmul) return prepare_both_ways(p, offer, offer_products);
  if (const Problem::Piece piece = rows_of_result(p))
    offer("by rows", [share = p.share, count = p.result().count_before(-1), piece] { share(count, piece); });
}

}  // namespace
}  // namespace tirproof::detail::bench

void tirproof_describe(tirproof::detail::bench::Library& library) {
  static const std::string version = std::to_string(EIGEN_WORLD_VERSION) + "." +
                                     std::to_string(EIGEN_MAJOR_VERSION) + "." +
                                     std::to_string(EIGEN_MINOR_VERSION) + " for " TIRPROOF_BUILT_FOR;
  library.version = version.c_str();
  library.prepare = tirproof::detail::bench::prepare;
  add_ceilings(library);
}
