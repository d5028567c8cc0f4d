#include "harness/workloads/suites.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/workloads/keys.h"
#include "support/error.h"
#include "support/json.h"

namespace tirproof {
namespace {

namespace fs = std::filesystem;
using detail::Json;

constexpr const char* kSuiteFile = "suite.json";

bool is_file(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_regular_file(path, unreadable);
}

Layer read_layer(const Json& json, const Suite& suite) {
  detail::refuse_misspelt_keys(json, {"name", "workload", "shape", "algebraic", "ignore_casts"});
  const std::string name = json.at("name");
  if (name.empty() || name.find('/') != name.npos)
    throw InputError(fmt::format("`{}` cannot name a layer, since it must name the layer's file too", name));
  if (std::ranges::count(suite.layers, name, &Layer::name) != 0)
    throw InputError(fmt::format("two layers are called `{}`", name));
  // A workload is the corpora's or lies beside the suite, wherever the command is run.
  const std::string given = json.at("workload");
  const fs::path beside = suite.file.parent_path() / given;
  const bool in_corpora = std::ranges::count(workload_names(), given) != 0;
  Workload workload =
      load_workload(in_corpora && !is_file(beside / "workload.json") ? given : beside.string());
  Sizes sizes = workload.parse_shape(json.at("shape").get<std::string>());
  return {name, std::move(workload), std::move(sizes), read_grade(json)};
}

}  // namespace

std::vector<std::string> suite_names() {
  std::vector<std::string> names;
  std::error_code missing;
  for (const fs::path& folder : fs::directory_iterator(corpora_folder() / "suites", missing)) {
    if (is_file(folder / kSuiteFile)) names.push_back(folder.filename().string());
  }
  std::ranges::sort(names);
  return names;
}

Suite load_suite(const std::string& name) {
  const bool is_ours = std::ranges::count(suite_names(), name) != 0 && !is_file(fs::path(name) / kSuiteFile);
  fs::path file = is_ours ? corpora_folder() / "suites" / name : fs::path(name);
  if (!is_file(file)) file /= kSuiteFile;
  if (name.empty() || !is_file(file)) {
    throw InputError(fmt::format("`{}` is neither a file nor a suite; the suites are {}", name,
                                 fmt::join(suite_names(), ", ")));
  }
  Suite suite{.file = fs::absolute(file)};
  suite.name =
      file.filename() == kSuiteFile ? fs::canonical(suite.file.parent_path()).filename() : file.stem();
  detail::read_json(file, [&](const Json& json) {
    detail::refuse_misspelt_keys(json, {"format", "summary", "layers"});
    detail::require_format(json);
    suite.summary = json.value("summary", "");
    for (const Json& layer : json.at("layers")) {
      detail::read_at(fmt::format("layer {}", suite.layers.size() + 1),
                      [&] { suite.layers.push_back(read_layer(layer, suite)); });
    }
    if (suite.layers.empty()) throw InputError("it has no layers");
  });
  return suite;
}

}  // namespace tirproof
