// What a module of baselines offers. It is built with the program, and links to none of it. It may have a
// heap of its own, so nothing that one side allocates is freed by the other.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "harness/workloads/operator.h"
#include "ir/core/type.h"

namespace tirproof::detail::bench {

/// Dense and row-major.
struct Operand {
  void* data = nullptr;
  Type type = Type::Float32;
  std::vector<std::int64_t> shape;

  float* floats() const { return static_cast<float*>(data); }
  /// -1 is the last axis.
  std::int64_t extent(int axis) const { return shape.end()[axis]; }
  /// The product of the extents before `axis`, which is negative.
  std::int64_t count_before(int axis) const {
    return std::accumulate(shape.begin(), shape.end() + axis, std::int64_t{1}, std::multiplies());
  }
};

/// One operator on given data, whose shapes fit it.
struct Problem {
  using Piece = std::function<void(std::int64_t begin, std::int64_t end)>;

  Operator op;
  /// The result is last.
  std::vector<Operand> operands;
  /// Whether the second operand may be laid out ahead of the timing.
  bool constant_weights = false;
  int threads = 1;
  /// Cuts [0, count) into one piece for each thread, and runs them.
  std::function<void(std::int64_t count, const Piece& piece)> share;

  const Operand& result() const { return operands.back(); }
  bool is_float32() const {
    return std::ranges::all_of(operands, [](const Operand& each) { return each.type == Type::Float32; });
  }
  float attention_scale() const {
    return static_cast<float>(op.scale.value_or(1 / std::sqrt(static_cast<double>(operands[0].extent(-1)))));
  }
};

/// Takes one way to solve a problem: the routine's name, and the call to time.
using Offer = std::function<void(const char* routine, const std::function<void()>& call)>;

/// Each returns the operations that it did.
using ArithmeticLoop = double (*)(std::int64_t rounds);

struct Library {
  const char* version = nullptr;
  /// Makes what can be made ahead, and offers each routine that might be the library's fastest.
  void (*prepare)(const Problem& problem, const Offer& offer) = nullptr;

  // The rest is in the modules that are built for an instruction set.

  ArithmeticLoop float_loop = nullptr;
  ArithmeticLoop bfloat16_loop = nullptr;
  /// Null where we know no instruction for it.
  ArithmeticLoop int8_loop = nullptr;
  ArithmeticLoop integer_loop = nullptr;
  /// Each returns the bytes that it moved.
  double (*read_memory)(const float* data, std::int64_t count) = nullptr;
  double (*update_memory)(float* data, std::int64_t count) = nullptr;
  /// How many float32 values fill a vector register.
  int lanes = 0;
};

void add_ceilings(Library& library);

}  // namespace tirproof::detail::bench

extern "C" __attribute__((visibility("default"))) void tirproof_describe(
    tirproof::detail::bench::Library& library);
