// An audit's verdicts, by the first folder of each case's path.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "harness/report/detail/records.h"

namespace tirproof::detail::report {
namespace {

Row row_of(const std::string& name, const std::vector<const Json*>& cases) {
  const auto count = [&](const char* key, const Json& value) {
    return std::to_string(std::ranges::count_if(
        cases, [&](const Json* record) { return record->value(key, Json()) == value; }));
  };
  std::vector<double> milliseconds;
  for (const Json* record : cases) milliseconds.push_back(record->value("seconds", 0.0) * 1e3);
  std::ranges::sort(milliseconds);
  return {name,
          std::to_string(cases.size()),
          count("verdict", "proved"),
          count("equivalence", "exact"),
          count("verdict", "refuted"),
          count("verdict", "unknown"),
          count("verdict", "error"),
          count("as_expected", true),
          figure_cell(milliseconds[milliseconds.size() / 2]),
          figure_cell(milliseconds.back())};
}

}  // namespace

void add_audit_section(const std::vector<ResultFile>& files, Report& report) {
  Table table{"audit",
              {{"folder"},
               {"cases", true},
               {"proved", true},
               {"of them exact", true},
               {"refuted", true},
               {"unknown", true},
               {"errors", true},
               {"as expected", true},
               {"median (ms)", true},
               {"slowest (ms)", true}}};
  std::map<std::string, std::vector<const Json*>> folders;
  std::vector<const Json*> all;
  for (const ResultFile& file : files) {
    for (const Json& record : file.audit) {
      const std::string name = record.at("case");
      folders[name.find('/') == std::string::npos ? "." : name.substr(0, name.find('/'))].push_back(&record);
      all.push_back(&record);
      if (record["as_expected"] == true) continue;
      table.notes.push_back(
          fmt::format("{} is {}, which was not expected", name, record.value("verdict", "")));
      report.alarming = true;
    }
  }
  for (const auto& [name, cases] : folders) table.rows.push_back(row_of(name, cases));
  if (all.empty()) return;
  table.kind = "audit";
  table.total_rows = folders.size() > 1 ? 1 : 0;
  if (table.total_rows > 0) table.rows.push_back(row_of("all", all));
  report.summary.push_back(fmt::format("The audit has {}, of which {} got the verdict that was expected.",
                                       counted(all.size(), "case"), all.size() - table.notes.size()));
  report.tables.push_back(std::move(table));
}

}  // namespace tirproof::detail::report
