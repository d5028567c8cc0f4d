// Suites: the named layers of a model, each a workload at one shape. A suite is a file,
//
//   {"format": 1, "summary": "...", "layers": [{"name": "ffn_up", "workload": "linear", "shape": "8x64x16"}]}
//
// and beside it CPU/LAYER.py is the schedule that was tuned for a layer on one kind of CPU.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "harness/workloads/workloads.h"

namespace tirproof {

struct Layer {
  std::string name;
  Workload workload;
  Sizes sizes;
  Grade grade;
};

struct Suite {
  /// That of the file, or of its folder if it is suite.json.
  std::string name;
  std::string summary;
  std::filesystem::path file;
  std::vector<Layer> layers;

  /// `cpu` is named as in LLVM, such as "znver4". The file need not exist.
  std::filesystem::path stored_schedule(const Layer& layer, std::string_view cpu) const {
    return file.parent_path() / cpu / (layer.name + ".py");
  }
};

/// Of the suites in the corpora, sorted.
std::vector<std::string> suite_names();
/// By name, or by the path of its file or folder. Throws InputError.
Suite load_suite(const std::string& name);

}  // namespace tirproof
