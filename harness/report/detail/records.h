// Result files: one JSON object a line. docs/formats.md describes them.
#pragma once

#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "harness/report/detail/tables.h"
#include "support/json.h"

namespace tirproof::detail::report {

struct ResultFile {
  std::filesystem::path path;
  /// Of a pipe, which can be read only once.
  std::optional<std::string> text = {};
  /// The user's name for its machine, if any.
  std::string label = {};
  /// A sweep may have millions of cases, so only its headers are kept here.
  std::vector<Json> bench = {};
  std::vector<Json> audit = {};
  std::vector<Json> sweep_headers = {};
  bool has_sweep = false;
  /// The records that are none of these.
  std::size_t others = 0;
};

/// As in support/json.h.
std::optional<std::string> each_record(const ResultFile& file,
                                       const std::function<void(Json&, const std::string& place)>& action);
bool is_of_sweep(const Json& record);

/// In order of path. What no section will show gets a note, and is alarming. `labels` has one for each path,
/// or none.
std::vector<ResultFile> read_result_files(const std::vector<std::filesystem::path>& paths,
                                          const std::vector<std::string>& labels, Report& report);

void add_audit_section(const std::vector<ResultFile>& files, Report& report);
void add_sweep_section(const std::vector<ResultFile>& files, Report& report);

}  // namespace tirproof::detail::report
