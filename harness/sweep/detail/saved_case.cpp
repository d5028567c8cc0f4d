#include "harness/sweep/detail/saved_case.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/formats/npy.h"
#include "ir/formats/npy_folder.h"
#include "schedule/steps/json_value.h"
#include "schedule/trace.h"
#include "support/outputs.h"

namespace tirproof::detail::sweep {
namespace {

namespace fs = std::filesystem;

// A member a line, and an action a line, so that it can be read and edited.
std::string laid_out(const Value& value, int depth) {
  constexpr std::size_t kWidth = 100;
  std::string text = sched::print_json(value);
  const auto* members = value.as<Value::Dict>();
  const auto* items = value.as<Value::List>();
  if (depth > 2 || (depth > 0 && text.size() <= kWidth) || (members == nullptr && items == nullptr))
    return text;
  const std::string line_start = "\n" + std::string(2 * static_cast<std::size_t>(depth), ' ');
  text.clear();
  const auto add = [&](const std::string& key, const Value& item) {
    text += (text.empty() ? "" : ",") + line_start + "  " + key + laid_out(item, depth + 1);
  };
  if (members == nullptr) {
    for (const Value& item : *items) add("", item);
    return "[" + text + line_start + "]";
  }
  for (const auto& [key, item] : *members) add(sched::print_json(key) + ": ", item);
  return "{" + text + line_start + "}";
}

Value to_value(const CaseRecord& record) {
  const TestCase& test_case = record.test_case;
  return Value::Dict{{"finding", record.finding.property},
                     {"workload", record.program.reference != nullptr ? Value(record.program.name) : Value()},
                     {"sizes", Value::Dict(test_case.sizes.begin(), test_case.sizes.end())},
                     {"seed", static_cast<std::int64_t>(record.options.seed)},
                     {"target", record.options.target->name},
                     {"scheduler", record.options.by_tvm ? "tvm" : "tirproof"},
                     {"optimize", test_case.optimize},
                     {"old_dialect", test_case.old_dialect},
                     {"json_trace", test_case.json_trace},
                     {"actions", to_value(test_case.actions)}};
}

CaseRecord record_from(const Value& json, const fs::path& folder) {
  if (member_as<std::int64_t>(json, "format") != 1) throw InputError("only \"format\": 1 is known");
  const Value& sweep = member(json, "sweep");
  CaseRecord record{member(sweep, "workload").is_none()
                        ? program_from("before", source_from_file(folder / "before.py"), {})
                        : load_program(member_as<std::string>(sweep, "workload")),
                    {static_cast<std::uint64_t>(member_as<std::int64_t>(sweep, "seed")),
                     &target_named(member_as<std::string>(sweep, "target")),
                     member_as<std::string>(sweep, "scheduler") == "tvm"},
                    {{},
                     actions_from(member(sweep, "actions")),
                     member_as<bool>(sweep, "optimize"),
                     member_as<bool>(sweep, "old_dialect"),
                     member_as<bool>(sweep, "json_trace")},
                    {member_as<std::string>(sweep, "finding"), member_as<std::string>(json, "why")}};
  if (!can_sweep(*record.options.target)) throw InputError("its target runs no schedules");
  record.options.fail_on_unknown = record.finding.property == "unknown";
  for (const Dimension& dimension : record.program.dimensions)
    record.test_case.sizes[dimension.name] = member_as<std::int64_t>(member(sweep, "sizes"), dimension.name);
  if (!record.program.fits(record.test_case.sizes)) throw InputError("the sizes make no program");
  return record;
}

}  // namespace

void write_case(const fs::path& folder, const CaseRecord& record, const SizedProgram& sized,
                const CaseReport& report, const Value::Dict& evidence) {
  const Function& before = sized.function();
  const Dialect dialect = record.test_case.old_dialect && record.finding.property.ends_with("round-trip")
                              ? Dialect::Tvm020
                              : Dialect::Current;
  Outputs outputs({record.program.source->name()});
  const TvmResult from_tvm = report.from_tvm.value_or(TvmResult{});
  outputs.add_side(folder / "before.py",
                   from_tvm.before.empty() ? print_tvmscript(before, dialect) : from_tvm.before);
  const std::string after =
      report.schedule ? print_tvmscript(report.schedule->function(), dialect) : from_tvm.after;
  const std::string trace = report.schedule ? print_trace(*report.schedule, dialect) : from_tvm.trace;
  if (!after.empty()) outputs.add_side(folder / "after.py", after);
  if (!trace.empty()) outputs.add_side(folder / "schedule.py", trace);
  if (std::ranges::count(record.test_case.actions, "tensorize", &Action::primitive) != 0)
    outputs.add_side(folder / "intrinsic.py", std::string(intrinsics_text()));
  const Arguments& inputs = report.wrong_build
                                ? report.wrong_build->inputs
                                : (report.failing_input ? report.failing_input->test : sized.reals()).inputs;
  for (std::size_t p = 0; p < inputs.size(); ++p)
    outputs.add_side(npy_path(folder / "inputs", before.params[p]), encode_npy(inputs[p]));

  const bool is_wrong =
      report.failing_input || (report.wrong_build && record.finding.property == "wrong-proof");
  Value::Dict json = {{"format", 1}, {"expect", is_wrong ? "refuted" : "proved"}};
  if (report.failing_input) json.emplace_back("fault", to_string(report.failing_input->fault.kind));
  json.emplace_back("why", record.finding.detail);
  json.emplace_back("evidence", report.failing_input
                                    ? fmt::format("Interpreted against {}: {}.", sized.reference_name(),
                                                  report.failing_input->fault.summary)
                                : report.result.ran_on.empty()
                                    ? "None: the case ended before it was run."
                                    : fmt::format("Interpreted, it matches {}.", sized.reference_name()));
  json.insert(json.end(), evidence.begin(), evidence.end());
  json.emplace_back("sweep", to_value(record));
  outputs.add_side(folder / "case.json", laid_out(json, 0) + "\n");
  outputs.write();
}

CaseRecord read_case(const fs::path& file) {
  const Source source = source_from_file(file);
  try {
    return record_from(sched::parse_json(source->text()), file.parent_path());
  } catch (const InputError& error) {
    if (error.pos()) throw;
    throw InputError(fmt::format("{} is no case that a sweep saved: {}", file.string(), error.cause()));
  }
}

}  // namespace tirproof::detail::sweep
