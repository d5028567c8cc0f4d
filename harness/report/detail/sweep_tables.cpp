// Each sweep's shards, merged.
#include <fmt/ranges.h>

#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "harness/report/detail/records.h"
#include "harness/sweep/summary.h"
#include "support/error.h"

namespace tirproof::detail::report {
namespace {

using sweep::Summary;

template <typename... Numbers>
Row row(const std::string& name, Numbers... numbers) {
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
              columns("workload", {"cases", "proved", "refuted", "unknown", "findings",
                                   "refused by the target", "declined"})};
  const auto add = [&](const std::string& name, const sweep::Counts& counts) {
    table.rows.push_back(row(name, counts.cases, counts.proved, counts.refuted, counts.unknown,
                             counts.findings, counts.unbuilt));
    table.rows.back().emplace_back(summary.total().declined > 0 ? std::to_string(counts.declined) : "");
  };
  for (const auto& [name, counts] : summary.workloads()) add(name, counts);
  add("all", summary.total());
  table.total_rows = 1;
  table.notes = summary.notes();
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
    const auto [shape, steps, detail, folder, saved_index, blamed, flags] = found.shown();
    table.rows.push_back({std::to_string(index), found.result.finding->property, found.result.workload, shape,
                          fmt::format("{}", fmt::join(steps, ", ")), folder});
  }
  return table;
}

struct Sweep {
  sweep::Header header;
  std::set<std::int64_t> shards = {};
  std::optional<Summary> summary = {};
};

/// Runs that were cut into different numbers of shards stay apart, so that they can be compared.
using Sweeps = std::map<std::pair<sweep::Settings, std::int64_t>, Sweep>;

Sweep& sweep_of(Sweeps& sweeps, const sweep::Header& header) {
  Sweep& found = sweeps.try_emplace({header.settings, header.shard.of}, Sweep{header}).first->second;
  if (header.count > found.header.count) found.header = header;
  found.shards.insert(header.shard.number);
  return found;
}

void read_record(const sweep::JournalReader& reader, const Json& record, const std::string& place) {
  read_at(place, [&] { reader.read(record); });
}

// A case belongs to the header before it, or to its file's only sweep if the lines were sorted.
void add_cases(const ResultFile& file, Sweeps& sweeps) {
  std::set<Sweep*> own;
  for (const Json& record : file.sweep_headers)
    read_record({.on_header = [&](const auto& header) { own.insert(&sweep_of(sweeps, header)); }}, record,
                "");
  Sweep* current = own.size() == 1 ? *own.begin() : nullptr;
  const auto summary = [&]() -> Summary& {
    if (current == nullptr)
      throw InputError("this line of a sweep has no line of the kind `sweep` before it");
    return *current->summary;
  };
  const sweep::JournalReader reader{
      .on_header = [&](const auto& header) { current = &sweep_of(sweeps, header); },
      .on_case = [&](const auto& result) { summary().add(result, file.path.parent_path()); },
      .on_saved = [&](const auto& saved) { summary().add(saved); }};
  each_record(file, [&](const Json& record, const std::string&) {
    if (is_of_sweep(record)) reader.read(record);
  });
}

}  // namespace

void add_sweep_section(const std::vector<ResultFile>& files, Report& report) {
  Sweeps sweeps;
  for (const ResultFile& file : files) {
    for (const Json& record : file.sweep_headers)
      read_record({.on_header = [&](const auto& header) { sweep_of(sweeps, header); }}, record,
                  file.path.string());
  }
  for (auto& [key, one] : sweeps) one.summary.emplace(one.header);
  for (const ResultFile& file : files) {
    if (file.has_sweep) add_cases(file, sweeps);
  }
  for (const auto& [key, one] : sweeps) {
    const Summary& summary = *one.summary;
    const std::vector<std::string> gaps = sweep::gaps_in(summary, one.shards);
    std::vector tables = {by_workload(summary)};
    tables[0].notes.insert(tables[0].notes.end(), gaps.begin(), gaps.end());
    report.summary.push_back(fmt::format(
        "The {}: {} and {}{}.", tables[0].title, counted(summary.total().cases, "case"),
        counted(summary.findings().size(), "finding"), gaps.empty() ? "" : ", and it is unfinished"));
    if (!summary.primitives().empty()) tables.push_back(by_primitive(summary));
    if (!summary.findings().empty()) tables.push_back(findings_of(summary));
    for (Table& table : tables) report.tables.emplace_back(std::move(table)).kind = "sweep";
    report.alarming |= !gaps.empty() || !summary.findings().empty();
  }
}

}  // namespace tirproof::detail::report
