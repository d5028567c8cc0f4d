// What a bundle holds. tirproof writes a Table as table.cpp, and runner.cpp checks and times its rows.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tirproof::bundle {

/// More than any GPU's cache holds.
constexpr std::size_t kBeyondCaches = 256 << 20;
/// NVIDIA's advice for Hopper. Without one of its own, cuBLAS allocates inside a graph.
constexpr std::size_t kCublasWorkspace = 32 << 20;

/// A part of data.bin.
struct Bytes {
  std::size_t offset, size;
};

enum class Kind : std::uint8_t { Exact, Float16, BFloat16, Float32, Float64 };

struct Array {
  const char* name;
  Kind kind;
  std::size_t element_bytes, elements;
  /// Each element starts as the one of these that `pick` gives.
  Bytes values;
  /// What it should hold after a run; empty if no kernel writes it.
  Bytes expected;
  /// The 64-bit indices of the elements that `expected` holds; empty if it holds all.
  Bytes samples;
};

/// The seeded choice of an element's value among `count`, by SplitMix64.
inline std::size_t pick(std::uint64_t seed, std::uint64_t element, std::size_t count) {
  std::uint64_t x = (element + (seed << 40U) + 1) * 0x9E3779B97F4A7C15ULL;
  x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  x = (x ^ (x >> 27U)) * 0x94D049BB133111EBULL;
  return (x >> 32U) * count >> 32U;
}

/// The arguments of one program at one shape. An array's number is its seed.
struct Problem {
  /// How far a float may be off, as a share of its own size plus the typical size in its array.
  double tolerance;
  std::vector<Array> arrays;
};

struct Argument {
  /// One of the problem's arrays and then the row's temporaries; -1 for a scalar.
  int array;
  std::uint64_t bits;
};

struct Launch {
  const char* kernel;
  std::array<unsigned, 3> grid, block;
  unsigned shared_bytes;
  std::vector<Argument> arguments;
};

/// C[b] = A[b] @ B[b] on dense, row-major matrices, with cuBLAS's codes for the types.
struct Gemm {
  int operand_type, result_type, compute_type;
  /// 1 in the type of the computation.
  std::uint32_t one;
  int batch, m, n, k;
  bool transposes_b;

  /// Through `call(function, arguments...)`. cuBLAS reads matrices by columns, so it is asked
  /// for the transposed product, B^T @ A^T.
  template <typename Call>
  void enqueue(const Call& call, void* handle, std::uint64_t a, std::uint64_t b, std::uint64_t c) const {
    constexpr int kDefaultAlgorithm = -1;
    const std::uint32_t zero = 0;
    const int op_b = transposes_b ? 1 : 0, pitch_b = transposes_b ? k : n;
    if (batch == 1) {
      return call("cublasGemmEx", handle, op_b, 0, n, m, k, &one, b, operand_type, pitch_b, a, operand_type,
                  k, &zero, c, result_type, n, compute_type, kDefaultAlgorithm);
    }
    call("cublasGemmStridedBatchedEx", handle, op_b, 0, n, m, k, &one, b, operand_type, pitch_b, 1LL * k * n,
         a, operand_type, k, 1LL * m * k, &zero, c, result_type, n, 1LL * m * n, batch, compute_type,
         kDefaultAlgorithm);
  }
};

enum class Work : std::uint8_t { None, Kernels, Cublas, Copy };

struct Row {
  /// Its line of JSON without the closing brace, and the two members that a failure replaces.
  const char *keys, *verdict, *note;
  Work work;
  std::size_t problem;
  /// The file with the kernels.
  const char* module;
  /// In bytes. A copy goes from the first to the second.
  std::vector<std::size_t> temporaries;
  std::vector<Launch> launches;
  Gemm gemm;
};

struct Table {
  /// Lines of JSON without their closing braces: the machine's, and that of each target's memory bandwidth.
  const char* machine;
  std::vector<const char*> ceilings;
  int repetitions;
  double repetition_seconds, most_seconds;
  bool cold;
  std::vector<Problem> problems;
  std::vector<Row> rows;
};

Table make_table();

}  // namespace tirproof::bundle
