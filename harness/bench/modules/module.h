// What a module of baselines offers. It is built with the program, and links to none of it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace tirproof::detail::bench {

/// One workload of the corpora, at one shape, on given data.
struct Problem {
  using Piece = std::function<void(std::int64_t begin, std::int64_t end)>;

  std::string workload;
  std::map<std::string, std::int64_t> sizes;
  /// In the order of the program's parameters.
  std::vector<float*> data;
  int threads = 1;
  /// Cuts [0, count) into one piece for each thread, and runs them.
  std::function<void(std::int64_t count, const Piece& piece)> share;

  std::int64_t size(const char* name) const { return sizes.contains(name) ? sizes.at(name) : 1; }
  bool is_product() const { return workload == "matmul" || has_relu(); }
  bool has_relu() const { return workload == "mm_relu" || workload == "bmm_relu"; }
};

struct Library {
  /// The module owns it: it may have a heap of its own.
  const char* version = nullptr;
  /// Makes what can be made ahead, and returns the call to time; empty if the library lacks the workload.
  std::function<void()> (*prepare)(const Problem& problem) = nullptr;
  /// These are in the modules that are built for an instruction set. Each returns the work that it did.
  double (*multiply_add)(std::int64_t rounds) = nullptr;
  double (*read_memory)(const float* data, std::int64_t count) = nullptr;
  double (*update_memory)(float* data, std::int64_t count) = nullptr;
  /// How many float32 values fill a vector register.
  int lanes = 0;
};

void add_ceilings(Library& library);

}  // namespace tirproof::detail::bench

extern "C" __attribute__((visibility("default"))) void tirproof_describe(
    tirproof::detail::bench::Library& library);
