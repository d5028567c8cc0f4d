// What a workload's kernels are timed against, as its workload.json declares:
//
//   "operator": {"name": "conv2d", "stride": "STRIDE", "pad": 1}       for the libraries
//   "baselines": {"numpy": "rivals.py:run", "mine": "libmine.so:gemm"}  for functions of one's own
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/workloads/operator.h"
#include "harness/workloads/workloads.h"

namespace tirproof {

/// A function in a Python file or in a shared library.
struct BaselineFunction {
  std::string name;
  /// Absolute.
  std::filesystem::path file;
  std::string function;

  bool is_python() const { return file.extension() == ".py"; }
};

struct DeclaredBaselines {
  std::optional<Operator> op;
  std::vector<BaselineFunction> functions;
};

/// From "FILE:FUNCTION", where FILE is relative to `folder`. An empty `name` stands for the function's.
/// Throws InputError.
BaselineFunction parse_baseline(std::string name, std::string_view text, const std::filesystem::path& folder);

/// For `program`, which is the workload's at `sizes`. Throws InputError unless its parameters have the shapes
/// that the operator takes, since a library would otherwise leave their bounds.
DeclaredBaselines read_baselines(const Workload& workload, const Sizes& sizes, const Function& program);

}  // namespace tirproof
