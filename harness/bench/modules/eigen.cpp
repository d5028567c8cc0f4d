// Each workload as a careful user of Eigen would write it. Threads take a share of the rows each.
#include <Eigen/Core>
#include <algorithm>

#include "harness/bench/modules/module.h"

namespace tirproof::detail::bench {
namespace {

using Index = std::int64_t;
using Matrix = Eigen::Map<Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;
using Row = Eigen::Map<Eigen::ArrayXf>;

void multiply(float* a, float* b, float* c, Index m, Index n, Index k) {
  Matrix(c, m, n).noalias() = Matrix(a, m, k) * Matrix(b, k, n);
}

Problem::Piece products(const Problem& p) {
  return [p, m = p.size("M"), n = p.size("N"), k = p.size("K"), relu = p.has_relu()](Index begin, Index end) {
    for (Index rows = 0; begin < end; begin += rows) {
      rows = std::min(end - begin, m - begin % m);
      multiply(p.data[0] + begin * k, p.data[1] + begin / m * k * n, p.data[2] + begin * n, rows, n, k);
      Row result(p.data[2] + begin * n, rows * n);
      if (relu) result = result.max(0.0F);
    }
  };
}

/// Gathers the patches of a few rows of the image, and multiplies them by the filters.
Problem::Piece convolution(const Problem& p, Index out_height) {
  const Index height = p.size("H");
  const Index width = p.size("W");
  const Index inputs = p.size("CI");
  const Index outputs = p.size("CO");
  const Index window = p.size("R");
  const Index stride = p.size("STRIDE");
  const Index pad = p.size("PAD");
  const Index out_width = (width + 2 * pad - window) / stride + 1;
  const Index patch = window * window * inputs;
  return [=](Index begin, Index end) {
    constexpr Index kRowsAtOnce = 4;
    Eigen::ArrayXf patches(kRowsAtOnce * out_width * patch);
    for (; begin < end; begin += kRowsAtOnce) {
      const Index rows = std::min(kRowsAtOnce, end - begin);
      float* next = patches.data();
      for (Index pixel = begin * out_width; pixel < (begin + rows) * out_width; ++pixel) {
        const Index image = pixel / out_width / out_height;
        const Index top = pixel / out_width % out_height * stride - pad;
        const Index left = pixel % out_width * stride - pad;
        for (Index y = top; y < top + window; ++y) {
          for (Index x = left; x < left + window; ++x, next += inputs) {
            if (y < 0 || y >= height || x < 0 || x >= width) {
              Row(next, inputs).setZero();
            } else {
              Row(next, inputs) = Row(p.data[0] + ((image * height + y) * width + x) * inputs, inputs);
            }
          }
        }
      }
      multiply(patches.data(), p.data[1], p.data[2] + begin * out_width * outputs, rows * out_width, outputs,
               patch);
    }
  };
}

Problem::Piece by_rows(const Problem& p) {
  const Index n = p.size("N");
  if (p.workload == "add") {
    return [=](Index begin, Index end) {
      const auto part = [&](int param) { return Row(p.data[param] + begin * n, (end - begin) * n); };
      part(2) = part(0) + part(1);
    };
  }
  if (p.workload == "softmax") {
    return [=](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        const Row x(p.data[0] + i * n, n);
        Row y(p.data[1] + i * n, n);
        y = (x - x.maxCoeff()).exp();
        y /= y.sum();
      }
    };
  }
  if (p.workload != "rms_norm") return {};
  return [=](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const Row x(p.data[0] + i * n, n);
      Row(p.data[2] + i * n, n) = x * (1 / std::sqrt(x.square().mean() + 1e-5F)) * Row(p.data[1], n);
    }
  };
}

std::function<void()> prepare(const Problem& p) {
  const bool convolves = p.workload == "conv2d";
  const Index rows =
      convolves ? (p.size("H") + 2 * p.size("PAD") - p.size("R")) / p.size("STRIDE") + 1 : p.size("M");
  const Problem::Piece piece = convolves ? convolution(p, rows) : p.is_product() ? products(p) : by_rows(p);
  if (!piece) return {};
  return [share = p.share, count = p.size("BATCH") * rows, piece] { share(count, piece); };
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
