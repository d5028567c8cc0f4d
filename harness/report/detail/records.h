// Result files: one JSON object a line. docs/formats.md describes them.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "harness/report/report.h"
#include "support/json.h"

namespace tirproof::detail::report {

struct ResultFile {
  std::filesystem::path path;
  /// Of a pipe, which can be read only once.
  std::optional<std::string> text = {};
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

/// In order of path. What no section will show gets a note, and is alarming.
std::vector<ResultFile> read_result_files(const std::vector<std::filesystem::path>& paths, Report& report);

/// Numbers each key in order of first use.
template <typename Key>
class Numbering {
public:
  std::size_t of(const Key& key) {
    const auto [entry, is_new] = numbers_.emplace(key, keys_.size());
    if (is_new) keys_.push_back(key);
    return entry->second;
  }
  const std::vector<Key>& keys() const { return keys_; }

private:
  std::map<Key, std::size_t> numbers_;
  std::vector<Key> keys_;
};

void add_bench_section(const std::vector<ResultFile>& files, Report& report);
void add_audit_section(const std::vector<ResultFile>& files, Report& report);
void add_sweep_section(const std::vector<ResultFile>& files, Report& report);

/// To three significant digits, and never with an exponent.
std::string figure_text(double value);

}  // namespace tirproof::detail::report
