#include "harness/report/detail/records.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "harness/report/detail/bench_section.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace tirproof::detail::report {
namespace {

namespace fs = std::filesystem;

ResultFile classified(ResultFile file, Report& report) {
  std::size_t& others = file.others;
  std::string first_other;
  const auto unfinished = each_record(file, [&](Json& record, const std::string& place) {
    const Json kind = record.value("kind", Json());
    // What `bench --json` makes of its own lines.
    if (kind == "gate") return;
    if (is_of_sweep(record)) {
      file.has_sweep = true;
      if (kind == "sweep") file.sweep_headers.push_back(std::move(record));
    } else if (kind == "machine" || kind == "ceiling" || record.contains("variant")) {
      file.bench.push_back(std::move(record));
    } else if (record.contains("as_expected")) {
      file.audit.push_back(std::move(record));
    } else if (others++ == 0) {
      first_other = place;
    }
  });
  if (unfinished) report.notes.push_back(fmt::format("{} is unfinished, and is left out", *unfinished));
  if (others > 0) {
    report.notes.push_back(fmt::format("{} is no result of bench, sweep or audit, and is left out{}",
                                       first_other,
                                       others > 1 ? fmt::format(" with {} more", others - 1) : ""));
  }
  report.alarming |= unfinished || others > 0;
  return file;
}

std::set<fs::path> files_under(const fs::path& path) {
  try {
    if (!fs::exists(path)) throw InputError(fmt::format("{}: no such file or folder", path.string()));
    if (!fs::is_directory(path)) return {path};
    std::set<fs::path> found;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path)) {
      // Earlier versions left an interrupted bench in a .part.
      const std::string name = entry.path().filename();
      if (!name.ends_with(".jsonl") && !name.ends_with(".jsonl.part")) continue;
      if (entry.is_regular_file() || !entry.exists()) found.insert(entry.path());
    }
    return found;
  } catch (const fs::filesystem_error& error) {
    throw InputError(fmt::format("cannot search {}: {}", path.string(), error.code().message()));
  }
}

Report with_sections(Report report, const std::vector<ResultFile>& files, const Options& options) {
  try {
    add_bench_section(machines_of(runs_of(files)), options, report);
    add_audit_section(files, report);
    add_sweep_section(files, report);
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("a result has a missing or mistyped key: {}", error.what()));
  }
  if (report.summary.empty() || (report.tables.empty() && options.tables.empty())) {
    throw InputError(fmt::format(
        "there are no results to report; {}",
        report.notes.empty() ? "bench, sweep and audit write them with --out DIR" : report.notes.back()));
  }
  if (options.tables.empty()) return report;
  std::erase_if(report.tables,
                [&](const Table& table) { return std::ranges::count(options.tables, table.kind) == 0; });
  if (report.tables.empty())
    throw InputError(fmt::format("these results make no table of the kind {}", listed(options.tables)));
  return report;
}

}  // namespace

bool is_of_sweep(const Json& record) {
  const Json kind = record.value("kind", Json());
  return kind == "sweep" || kind == "sweep-case" || kind == "sweep-saved";
}

std::optional<std::string> each_record(const ResultFile& file,
                                       const std::function<void(Json&, const std::string&)>& action) {
  const std::string text = decode_text(file.text ? *file.text : read_file(file.path), file.path.native());
  return detail::each_record(file.path.string(), text, action);
}

std::vector<ResultFile> read_result_files(const std::vector<fs::path>& paths,
                                          const std::vector<std::string>& labels, Report& report) {
  if (!labels.empty() && labels.size() != paths.size()) {
    throw InputError(fmt::format("give one --label for each folder or file: there are {} for {}",
                                 labels.size(), paths.size()));
  }
  std::vector<ResultFile> files;
  std::set<fs::path> seen;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    for (const fs::path& found : files_under(paths[i])) {
      if (!seen.insert(resolve_links(found)).second) continue;
      ResultFile file{.path = found, .label = labels.empty() ? "" : labels[i]};
      if (is_stream(found)) file.text = read_file(found);
      report.inputs.push_back(found);
      files.push_back(classified(std::move(file), report));
    }
  }
  return files;
}

Report read_report(const std::vector<fs::path>& paths, const Options& options) {
  Report report;
  const std::vector<ResultFile> files = read_result_files(paths, options.labels, report);
  return with_sections(std::move(report), files, options);
}

Report report_of(std::string lines, const Options& options) {
  Report report;
  const std::vector files{classified({"results", std::move(lines)}, report)};
  return with_sections(std::move(report), files, options);
}

}  // namespace tirproof::detail::report
