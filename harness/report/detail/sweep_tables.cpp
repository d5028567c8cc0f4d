// Each sweep's shards, merged.
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "harness/report/detail/records.h"
#include "harness/sweep/detail/summary.h"

namespace tirproof::detail::report {
namespace {

using sweep::Summary;

template <typename... Numbers>
std::vector<std::string> row(const std::string& name, Numbers... numbers) {
  return {name, std::to_string(numbers)...};
}

std::vector<Column> columns(std::string first, std::initializer_list<const char*> numeric) {
  std::vector<Column> all = {{std::move(first)}};
  for (const char* name : numeric) all.push_back({name, true});
  return all;
}

std::string title_of(const sweep::Header& header) {
  std::string title = "sweep";
  for (const auto& [key, value] : header.settings) {
    if (key == "seed" || key == "target" || key == "scheduler") title += fmt::format(", {} {}", key, value);
  }
  return header.shard.of == 1 ? title : fmt::format("{}, {} shards", title, header.shard.of);
}

Table by_workload(const Summary& summary) {
  Table table{title_of(summary.header()),
              columns("workload", {"cases", "proved", "refuted", "unknown", "findings"})};
  const auto add = [&](const std::string& name, const sweep::Counts& counts) {
    table.rows.push_back(
        row(name, counts.cases, counts.proved, counts.refuted, counts.unknown, counts.findings));
  };
  for (const auto& [name, counts] : summary.workloads()) add(name, counts);
  add("all", summary.total());
  std::vector<std::string> runs;
  for (const auto& [target, cases] : summary.ran_on()) runs.push_back(fmt::format("{} on {}", cases, target));
  if (!runs.empty()) table.notes.push_back(fmt::format("ran {}", fmt::join(runs, ", ")));
  table.notes.push_back("digest " + summary.digest());
  return table;
}

Table by_primitive(const Summary& summary) {
  Table table{"its primitives", columns("primitive", {"applied", "refused", "cases", "proved", "refuted",
                                                      "unknown", "findings"})};
  for (const auto& [name, counts] : summary.primitives()) {
    table.rows.push_back(row(name, counts.applied, counts.refused, counts.in.cases, counts.in.proved,
                             counts.in.refuted, counts.in.unknown, counts.in.findings));
  }
  return table;
}

Table findings_of(const Summary& summary) {
  Table table{"its findings",
              {{"case", true}, {"finding"}, {"workload"}, {"shape"}, {"steps"}, {"saved in"}}};
  for (const auto& [index, found] : summary.findings()) {
    const bool shrunk = found.saved && !found.saved->folder.empty();
    table.rows.push_back({std::to_string(index), found.result.finding->property, found.result.workload,
                          shrunk ? found.saved->shrunk.shape : found.result.shape,
                          shrunk ? fmt::format("{}", fmt::join(found.saved->shrunk.steps, ", ")) : "",
                          shrunk ? (found.beside / found.saved->folder).string() : ""});
  }
  return table;
}

}  // namespace

void add_sweep_section(const std::vector<ResultFile>& files, Report& report) {
  std::vector<std::filesystem::path> journals;
  for (const ResultFile& file : files) {
    if (sweep::is_journal(file.path)) journals.push_back(file.path);
  }
  for (const auto& [summary, gaps] : sweep::merge_shards(journals)) {
    Table& totals = report.tables.emplace_back(by_workload(summary));
    totals.notes.insert(totals.notes.end(), gaps.begin(), gaps.end());
    if (!summary.primitives().empty()) report.tables.push_back(by_primitive(summary));
    if (!summary.findings().empty()) report.tables.push_back(findings_of(summary));
    report.alarming |= !gaps.empty() || !summary.findings().empty();
  }
}

}  // namespace tirproof::detail::report
