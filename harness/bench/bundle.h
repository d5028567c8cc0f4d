// A folder that checks and times kernels on a machine that has a GPU and nvcc, but no tirproof.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "backends/cuda/program.h"
#include "backends/tile/program.h"
#include "harness/bench/runner/table.h"
#include "harness/bench/session.h"
#include "ir/core/tensor.h"

namespace tirproof::detail::bench {

/// Its rows run in the order in which they are added.
class Bundle {
public:
  /// Arguments, of which the folder holds only a seed and a few values, and what a run should make of them.
  struct Problem {
    std::size_t number = 0;
    Arguments inputs;
  };

  /// About `problems` will share the room for expected results. Those that do not fit are sampled.
  Bundle(std::string arch, const TimingOptions& timing, std::size_t problems);

  Problem add_problem(const Function& program, const Sizes& sizes);

  void add_kernels(const Entry& entry, const Problem& problem, const CudaProgram& program);
  /// Throws Unsupported for arrays with strides, and what `assemble_tile` throws.
  void add_kernels(const Entry& entry, const Problem& problem, const TileProgram& program);
  /// The problem's arrays are A, B and C.
  void add_cublas(const Entry& entry, const Problem& problem, const bundle::Gemm& gemm);
  /// It reads and writes the entry's bytes in all.
  void add_copy(const Entry& entry);
  void add_untimed(const Entry& entry);

  /// Other files in the folder stay. Throws InputError, and writes nothing, if a name that it needs is taken
  /// by a file that is not from a bundle.
  void write(const std::filesystem::path& folder) const;

private:
  /// Appends to data.bin, and gives the place as C++.
  std::string store(const void* data, std::size_t bytes);
  /// `work` is the members of a `bundle::Row` from `work` on.
  void add_row(Entry entry, std::string_view work);
  std::string file_stem(const Entry& entry) const;

  std::string arch_;
  TimingOptions timing_;
  std::size_t expected_bytes_;
  std::vector<std::string> problems_, rows_;
  std::set<std::pair<std::string, std::string>> shapes_;
  std::set<std::string> targets_;
  /// By path.
  std::map<std::string, std::string> files_;
};

}  // namespace tirproof::detail::bench
