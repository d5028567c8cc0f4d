// Result files: one JSON object a line. docs/formats.md describes them.
#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "harness/report/detail/report.h"

namespace tirproof::detail::report {

using Json = nlohmann::ordered_json;

struct ResultFile {
  std::filesystem::path path;
  std::vector<Json> records;
};

/// In order of path. A last line that a killed run left unfinished gets a note; any other bad one is an
/// InputError.
std::vector<ResultFile> read_result_files(const std::vector<std::filesystem::path>& paths,
                                          std::vector<std::string>& notes);

// Each section takes the records that are its own, and leaves the rest alone.

void add_bench_section(const std::vector<ResultFile>& files, Report& report);
void add_audit_section(const std::vector<ResultFile>& files, Report& report);
void add_sweep_section(const std::vector<ResultFile>& files, Report& report);

/// To three significant digits, and never with an exponent.
std::string figure_text(double value);

}  // namespace tirproof::detail::report
