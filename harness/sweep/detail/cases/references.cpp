#include "harness/sweep/detail/cases/references.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

namespace tirproof::detail::sweep {
namespace {

using Index = Eigen::Index;
using Array = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor | Eigen::DontAlign>;

constexpr double kEpsilon = 1e-5F;
/// In roundings: what exp or rsqrt may lose, with the few operations round it.
constexpr std::int64_t kMathsRoundings = 16;

/// The last dimension is the columns, and all the others are the rows.
Array array_of(const Tensor& tensor) {
  const Index columns = tensor.shape().back();
  Array array(tensor.size() / columns, columns);
  for (Index i = 0; i < tensor.size(); ++i) array.data()[i] = tensor.get(i);
  return array;
}

Array product(const Array& a, const Array& b) { return a.matrix().lazyProduct(b.matrix()).array(); }
Array transposed(const Array& a) { return a.transpose(); }
/// Each element is the mean of its row.
Array row_means(const Array& a) {
  return product(a, Array::Constant(a.cols(), a.cols(), 1.0 / static_cast<double>(a.cols())));
}
/// A row or a column, repeated to the shape of `like`.
Array spread(const Array& line, const Array& like) {
  return line.replicate(like.rows() / line.rows(), like.cols() / line.cols());
}

Expected expect(const Array& values, const Array& bounds) {
  return {{values.data(), values.data() + values.size()}, {bounds.data(), bounds.data() + bounds.size()}};
}

Expected expect_exactly(const Array& values) {
  return expect(values, Array::Zero(values.rows(), values.cols()));
}

/// For a result whose elements are each a sum of `terms` products of the first `operands` parameters'
/// elements. The same sums over their absolute values are the magnitudes that the bound needs.
Expected expect_sums(const Arguments& inputs, std::size_t operands, std::int64_t terms, const auto& sums) {
  std::vector<Array> values;
  std::vector<Array> magnitudes;
  for (std::size_t i = 0; i < operands; ++i)
    magnitudes.emplace_back(values.emplace_back(array_of(inputs[i])).abs());
  return expect(sums(values), sums(magnitudes) * rounding_bound(terms + 1));
}

using Operands = const std::vector<Array>&;

Expected rectified(Expected expected) {
  for (double& value : expected.values) value = std::max(value, 0.0);
  return expected;
}

Expected add(const Arguments& inputs, const Sizes&) {
  return expect_sums(inputs, 2, 2, [](Operands x) -> Array { return x[0] + x[1]; });
}

Expected broadcast_add(const Arguments& inputs, const Sizes&) {
  return expect_sums(inputs, 3, 3,
                     [](Operands x) -> Array { return x[0] + spread(x[1], x[0]) + spread(x[2], x[0]); });
}

Expected transpose(const Arguments& inputs, const Sizes&) {
  return expect_exactly(transposed(array_of(inputs[0])));
}

Expected matmul(const Arguments& inputs, const Sizes& sizes) {
  return expect_sums(inputs, 2, sizes.at("K"), [](Operands x) { return product(x[0], x[1]); });
}

Expected mm_relu(const Arguments& inputs, const Sizes& sizes) { return rectified(matmul(inputs, sizes)); }

Expected int8_matmul(const Arguments& inputs, const Sizes&) {
  return expect_exactly(product(array_of(inputs[0]), transposed(array_of(inputs[1]))));
}

/// Of matrices that are stacked by rows.
Array batched_product(const Array& a, const Array& b, Index batch, bool transpose_b) {
  const Index rows = a.rows() / batch;
  const Index b_rows = b.rows() / batch;
  Array result(a.rows(), transpose_b ? b_rows : b.cols());
  for (Index i = 0; i < batch; ++i) {
    const Array right = b.middleRows(i * b_rows, b_rows);
    result.middleRows(i * rows, rows) =
        product(a.middleRows(i * rows, rows), transpose_b ? transposed(right) : right);
  }
  return result;
}

Expected bmm_relu(const Arguments& inputs, const Sizes& sizes) {
  return rectified(expect_sums(inputs, 2, sizes.at("K"), [&](Operands x) {
    return batched_product(x[0], x[1], sizes.at("BATCH"), false);
  }));
}

Expected attention_scores(const Arguments& inputs, const Sizes& sizes) {
  Expected expected = expect_sums(inputs, 2, sizes.at("D"), [&](Operands x) -> Array {
    return batched_product(x[0], x[1], sizes.at("HEADS"), true) * 0.125;
  });
  const Index length = sizes.at("L");
  for (Index i = 0; i < std::ssize(expected.values); ++i) {
    if (i % length > i / length % length) expected.values[i] = -10000;
  }
  return expected;
}

/// Square windows on images whose pixels are the rows of an array.
struct Windows {
  explicit Windows(const Sizes& sizes)
      : height(sizes.at("H")),
        width(sizes.at("W")),
        side(sizes.at("R")),
        stride(sizes.at("STRIDE")),
        pad(sizes.contains("PAD") ? sizes.at("PAD") : 0) {}

  Index count_along(Index length) const { return (length + 2 * pad - side) / stride + 1; }

  /// For each window, a row with its pixel number `tap`, which is zero outside the image.
  Array taps(const Array& pixels, Index tap) const {
    const Index down = count_along(height);
    const Index across = count_along(width);
    Array result = Array::Zero(pixels.rows() / (height * width) * down * across, pixels.cols());
    for (Index window = 0; window < result.rows(); ++window) {
      const Index y = window / across % down * stride + tap / side - pad;
      const Index x = window % across * stride + tap % side - pad;
      if (y >= 0 && y < height && x >= 0 && x < width)
        result.row(window) = pixels.row((window / (down * across) * height + y) * width + x);
    }
    return result;
  }

  Index height, width, side, stride, pad;
};

bool window_fits(const Sizes& sizes) {
  const Windows windows(sizes);
  return std::min(windows.height, windows.width) + 2 * windows.pad >= windows.side;
}

Array sum_of(Index count, const auto& term) {
  Array sum = term(0);
  for (Index i = 1; i < count; ++i) sum += term(i);
  return sum;
}

Expected conv2d(const Arguments& inputs, const Sizes& sizes) {
  const Windows windows(sizes);
  const Index taps = windows.side * windows.side;
  const Index channels = sizes.at("CI");
  return expect_sums(inputs, 2, taps * channels, [&](Operands x) {
    return sum_of(taps, [&](Index tap) {
      return product(windows.taps(x[0], tap), x[1].middleRows(tap * channels, channels));
    });
  });
}

Expected depthwise_conv2d(const Arguments& inputs, const Sizes& sizes) {
  const Windows windows(sizes);
  const Index taps = windows.side * windows.side;
  return expect_sums(inputs, 2, taps, [&](Operands x) {
    return sum_of(taps, [&](Index tap) -> Array {
      const Array pixels = windows.taps(x[0], tap);
      return pixels * spread(x[1].row(tap), pixels);
    });
  });
}

Expected max_pool(const Arguments& inputs, const Sizes& sizes) {
  const Windows windows(sizes);
  // Each channel is an image of its own.
  Array pixels = array_of(inputs[0]);
  pixels.resize(pixels.size(), 1);
  Array top = windows.taps(pixels, 0);
  for (Index tap = 1; tap < windows.side * windows.side; ++tap) top = top.max(windows.taps(pixels, tap));
  return expect_exactly(top);
}

Expected blur(const Arguments& inputs, const Sizes& sizes) {
  return expect_sums(inputs, 1, 9, [&](Operands x) {
    return sum_of(
        9, [&](Index tap) -> Array { return x[0].block(tap / 3, tap % 3, sizes.at("M"), sizes.at("N")); });
  });
}

Expected prefix_sum(const Arguments& inputs, const Sizes& sizes) {
  const Index length = sizes.at("N");
  Array upper = Array::Zero(length, length);
  for (Index i = 0; i < length; ++i) upper.row(i).tail(length - i).setOnes();
  return expect_sums(inputs, 1, length, [&](Operands x) { return product(x[0], upper); });
}

// A cell adds two roundings to three quarters of its neighbours' errors, so they total under four times that.
Expected stencil(const Arguments& inputs, const Sizes&) {
  Array a = array_of(inputs[0]);
  const double largest = a.abs().maxCoeff();
  for (Index i = 1; i < a.rows(); ++i) {
    for (Index j = 1; j + 1 < a.cols(); ++j) a(i, j) = (a(i - 1, j + 1) + a(i, j - 1) + a(i, j + 1)) / 4;
  }
  return expect(a, Array::Constant(a.rows(), a.cols(), 4 * rounding_bound(2) * largest));
}

// Every term is positive, so the bound is relative. Rounding x - top moves its exponential by |x - top| u.
Expected softmax(const Arguments& inputs, const Sizes&) {
  const Array x = array_of(inputs[0]);
  const Array exponentials =
      (x - spread(x.rowwise().maxCoeff(), x)).unaryExpr([](double value) { return std::exp(value); });
  const Array y = exponentials / (row_means(exponentials) * static_cast<double>(x.cols()));
  const auto range = static_cast<std::int64_t>(std::ceil(x.maxCoeff() - x.minCoeff()));
  return expect(y, y * rounding_bound(x.cols() + 2 * (range + kMathsRoundings)));
}

Array inverse_rms(const Array& x) { return (row_means(x * x) + kEpsilon).rsqrt(); }

Expected rms_norm(const Arguments& inputs, const Sizes&) {
  const Array x = array_of(inputs[0]);
  const Array y = x * inverse_rms(x) * spread(array_of(inputs[1]), x);
  return expect(y, y.abs() * rounding_bound(x.cols() + kMathsRoundings));
}

// Centring is off by at most `drift`. That moves the variance's root by as much, and so `scale` by at most
// 2 * drift * scale of itself.
Expected layer_norm(const Arguments& inputs, const Sizes&) {
  const Array x = array_of(inputs[0]);
  const Array gain = spread(array_of(inputs[1]), x);
  const Array bias = spread(array_of(inputs[2]), x);
  const Array centred = x - row_means(x);
  const Array scale = inverse_rms(centred);
  const double drift = 2 * x.abs().maxCoeff() * rounding_bound(x.cols() + 2);
  const Array relative = scale * (2 * drift) + rounding_bound(x.cols() + kMathsRoundings);
  const Array error = centred.abs() * relative + 2 * drift;
  return expect(centred * scale * gain + bias, error * scale * gain.abs() + bias.abs() * rounding_bound(1));
}

}  // namespace

const std::vector<Reference>& references() {
  static const std::vector<Reference> all = [] {
    const std::vector<Dimension> matrix = {{"M"}, {"N"}};
    const std::vector<Dimension> two_matrices = {{"M"}, {"N"}, {"K"}};
    const Dimension height{"H", 1, 9};
    const Dimension width{"W", 1, 9};
    const Dimension side{"R", 1, 3};
    const Dimension stride{"STRIDE", 1, 2};
    const Dimension pad{"PAD", 0, 2};
    return std::vector<Reference>{
        {"add", matrix, add},
        {"attention_scores", {{"HEADS", 1, 3}, {"L", 1, 9}, {"D", 1, 9}}, attention_scores},
        {"blur", matrix, blur},
        {"bmm_relu", {{"BATCH", 1, 4}, {"M"}, {"N"}, {"K"}}, bmm_relu},
        {"broadcast_add", matrix, broadcast_add},
        {"conv2d",
         {{"BATCH", 1, 2}, height, width, {"CI", 1, 4}, {"CO", 1, 5}, side, stride, pad},
         conv2d,
         true,
         window_fits},
        {"depthwise_conv2d",
         {height, width, {"C", 1, 5}, side, stride, pad},
         depthwise_conv2d,
         true,
         window_fits},
        {"int8_matmul", two_matrices, int8_matmul},
        {"layer_norm", matrix, layer_norm, false},
        {"matmul", two_matrices, matmul},
        {"max_pool", {{"C", 1, 5}, height, width, side, stride}, max_pool, true, window_fits},
        {"mm_relu", two_matrices, mm_relu},
        {"prefix_sum", matrix, prefix_sum},
        {"rms_norm", matrix, rms_norm, false},
        {"softmax", matrix, softmax, false},
        {"stencil", matrix, stencil, false},
        {"transpose", matrix, transpose},
    };
  }();
  return all;
}

const Reference* find_reference(std::string_view workload) {
  const auto found = std::ranges::find(references(), workload, &Reference::workload);
  return found == references().end() ? nullptr : &*found;
}

double rounding_bound(std::int64_t roundings, Type type) {
  const int digits = type == Type::Float64 ? 53 : type == Type::Float32 ? 24 : type == Type::Float16 ? 11 : 8;
  // Past a half the formula says nothing, and neither does a bound of the whole magnitude.
  const double sum = std::min(std::ldexp(static_cast<double>(roundings), -digits), 0.5);
  return sum / (1 - sum);
}

}  // namespace tirproof::detail::sweep
