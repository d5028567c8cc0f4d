#include "harness/report/detail/records.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "harness/sweep/detail/journal.h"
#include "ir/core/error.h"

namespace tirproof::detail::report {
namespace {

namespace fs = std::filesystem;

ResultFile read_result_file(const fs::path& path, std::vector<std::string>& notes) {
  std::ifstream stream(path, std::ios::binary);
  if (!stream) throw InputError(fmt::format("{}: cannot read it", path.string()));
  ResultFile file{path};
  // A sweep may have millions of lines, so its section reads them one at a time.
  if (sweep::is_journal(path)) return file;
  int number = 0;
  for (std::string line; std::getline(stream, line);) {
    const std::string place = fmt::format("{}:{}", path.string(), ++number);
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    Json record = Json::parse(line, nullptr, false);
    if (record.is_discarded() && stream.eof() && number > 1) {
      notes.push_back(fmt::format("{} is unfinished, and is left out", place));
    } else if (!record.is_object() || !record.contains("format")) {
      throw InputError(fmt::format("{}: a result is one JSON object a line, with \"format\": 1", place));
    } else if (record["format"] != 1) {
      throw InputError(fmt::format("{}: format {} is not known to this tirproof, which reads 1", place,
                                   record["format"].dump()));
    } else {
      file.records.push_back(std::move(record));
    }
  }
  return file;
}

}  // namespace

std::vector<ResultFile> read_result_files(const std::vector<fs::path>& paths,
                                          std::vector<std::string>& notes) {
  std::vector<ResultFile> files;
  std::set<fs::path> seen;
  for (const fs::path& path : paths) {
    if (!fs::exists(path)) throw InputError(fmt::format("{}: no such file or folder", path.string()));
    std::set<fs::path> found;
    if (fs::is_directory(path)) {
      for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path)) {
        if (entry.is_regular_file() && entry.path().extension() == ".jsonl") found.insert(entry.path());
      }
    } else {
      found.insert(path);
    }
    for (const fs::path& file : found) {
      if (seen.insert(fs::canonical(file)).second) files.push_back(read_result_file(file, notes));
    }
  }
  return files;
}

std::string figure_text(double value) {
  if (value == 0 || !std::isfinite(value)) return fmt::format("{}", value);
  const int decimals = 2 - static_cast<int>(std::floor(std::log10(std::abs(value))));
  return fmt::format("{:.{}f}", value, std::clamp(decimals, 0, 9));
}

Report read_report(const std::vector<fs::path>& paths) {
  Report report;
  const std::vector<ResultFile> files = read_result_files(paths, report.notes);
  try {
    add_bench_section(files, report);
    add_audit_section(files, report);
    add_sweep_section(files, report);
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("a result has a missing or mistyped key: {}", error.what()));
  }
  if (report.tables.empty())
    throw InputError("there are no results to report; bench, sweep and audit write them with --out DIR");
  return report;
}

}  // namespace tirproof::detail::report
