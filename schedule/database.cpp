#include "schedule/database.h"

#include <algorithm>

#include "ir/formats/tvm_json.h"
#include "schedule/analysis/tree.h"
#include "schedule/steps/json_value.h"
#include "schedule/trace.h"

namespace tirproof {

using namespace detail::sched;

namespace {

constexpr std::string_view kWorkloads = "database_workload.json";
constexpr std::string_view kRecords = "database_tuning_record.json";

// As in TVM, blank lines and comments do not count.
std::vector<int> filled_lines(const SourceFile& file) {
  std::vector<int> lines;
  const auto count = std::ranges::count(file.text(), '\n') + 1;
  for (int number = 1; number <= count; ++number) {
    const std::string_view line = file.line(number);
    const std::size_t start = line.find_first_not_of(" \t");
    if (start != std::string_view::npos && line[start] != '#' && !line.substr(start).starts_with("//"))
      lines.push_back(number);
  }
  return lines;
}

std::string target_kind(const Value& target) {
  if (const auto* name = target.as<std::string>()) return *name;
  if (const auto* entries = target.as<Value::Dict>()) {
    for (const auto& [key, value] : *entries) {
      if (key == "kind") return target_kind(value);
    }
  }
  return {};
}

TuningRecord read_record(std::string_view line) {
  const Value whole = parse_json(line);
  const auto* pair = whole.as<Value::List>();
  const auto* workload = pair != nullptr && pair->size() == 2 ? pair->front().as<std::int64_t>() : nullptr;
  const auto* parts = workload != nullptr ? pair->back().as<Value::List>() : nullptr;
  if (parts == nullptr || parts->size() != 4 || *workload < 0)
    refuse("a record must be [workload, [trace, run times, target, arguments]]");
  TuningRecord record{.workload = static_cast<std::size_t>(*workload),
                      .trace = print_json((*parts)[0]),
                      .target = target_kind((*parts)[2])};
  if (const auto* times = (*parts)[1].as<Value::List>()) {
    for (const Value& time : *times) {
      if (const auto* seconds = time.as<double>()) record.run_seconds.push_back(*seconds);
      if (const auto* seconds = time.as<std::int64_t>())
        record.run_seconds.push_back(static_cast<double>(*seconds));
    }
  }
  return record;
}

}  // namespace

Schedule TuningRecord::replay() const {
  Schedule schedule(module);
  apply_json(schedule, trace, pos);
  return schedule;
}

bool Database::is_at(const std::filesystem::path& directory) {
  std::error_code ignored;
  return std::filesystem::exists(directory / kRecords, ignored);
}

Database::Database(const std::filesystem::path& directory)
    : Database(source_from_file(directory / kWorkloads), source_from_file(directory / kRecords)) {}

Database::Database(const Source& workloads, Source records)
    : records_(std::move(records)), lines_(filled_lines(*records_)) {
  for (const int line : filled_lines(*workloads)) {
    try {
      workloads_.emplace_back(read_tvm_workload(workloads->line(line)));
    } catch (const InputError& error) {
      workloads_.emplace_back(
          InputError("the workload cannot be read: " + error.cause(), {workloads, line, 1}));
    }
  }
}

TuningRecord Database::record(int line) const {
  const SourcePos pos{records_, line, 1};
  TuningRecord record;
  try {
    record = read_record(records_->line(line));
    if (record.workload >= workloads_.size())
      refuse("the record is for workload {}, counting from 0, but {} has {}", record.workload, kWorkloads,
             workloads_.size());
  } catch (const InputError& error) {
    throw InputError(error.cause(), pos);
  }
  if (const auto* error = std::get_if<InputError>(&workloads_[record.workload])) throw *error;
  record.pos = pos;
  record.module = std::get<Module>(workloads_[record.workload]);
  return record;
}

}  // namespace tirproof
