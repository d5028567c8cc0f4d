#include "harness/sweep/detail/saved_case.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ir/formats/npy.h"
#include "ir/formats/npy_folder.h"
#include "schedule/steps/python_text.h"
#include "schedule/trace.h"
#include "support/outputs.h"

namespace tirproof::detail::sweep {
namespace {

namespace fs = std::filesystem;

// A member a line, and an action a line, so that it can be read and edited.
std::string laid_out(const Json& json, int depth) {
  constexpr std::size_t kWidth = 100;
  std::string text = json_line(json);
  if (depth > 2 || (depth > 0 && text.size() <= kWidth) || !json.is_structured()) return text;
  const std::string line_start = "\n" + std::string(2 * static_cast<std::size_t>(depth), ' ');
  text.clear();
  for (const auto& item : json.items()) {
    text += (text.empty() ? "" : ",") + line_start + "  " +
            (json.is_object() ? json_line(item.key()) + ": " : "") + laid_out(item.value(), depth + 1);
  }
  return json.is_object() ? "{" + text + line_start + "}" : "[" + text + line_start + "]";
}

Json json_of(const CaseRecord& record) {
  const TestCase& test_case = record.test_case;
  Json json = {{"finding", record.finding.property},
               {"workload", record.program.reference != nullptr ? Json(record.program.name) : Json()},
               {"sizes", test_case.sizes},
               {"seed", static_cast<std::int64_t>(record.options.seed)},
               {"target", record.options.target->name},
               {"scheduler", !record.scheduler.empty() ? "python"
                             : record.options.by_tvm   ? "tvm"
                                                       : "tirproof"},
               {"optimize", test_case.optimize},
               {"old_dialect", test_case.old_dialect},
               {"json_trace", test_case.json_trace},
               {"actions", to_json(test_case.actions)}};
  if (!record.options.tvm_build.empty()) json["tvm_build"] = record.options.tvm_build;
  if (record.options.proves_lowered) json["prove_lowered"] = true;
  if (!record.scheduler.empty())
    json.update({{"scheduler_name", record.scheduler}, {"scheduler_seed", test_case.seed}});
  if (record.program.reference == nullptr) json["name"] = record.program.name;
  if (!record.program.function.empty() && !record.program.folder.empty())
    json["function"] = record.program.function;
  return json;
}

// A library is named, and not copied: `replay` loads none but that of its --workload.
void copy_workload(const SweptProgram& program, const fs::path& folder, Outputs& outputs) {
  Json json = make_record({{"sizes", Json::array()}});
  for (const Dimension& dimension : program.dimensions) json["sizes"].push_back(dimension.name);
  if (!program.library.empty()) json["reference"] = program.library.string() + ":" + program.symbol;
  outputs.add_side(folder / "workload.json", json_line(json) + "\n");
  outputs.add_side(folder / "program.py", program.source->text());
  if (program.numpy_reference) outputs.add_side(folder / "reference.py", program.numpy_reference->text());
}

}  // namespace

void write_case(const fs::path& folder, const CaseRecord& record, const SizedProgram& sized,
                const CaseReport& report, const Json& evidence) {
  const Function& before = sized.function();
  const Dialect dialect = record.test_case.old_dialect && record.finding.property.ends_with("round-trip")
                              ? Dialect::Tvm020
                              : Dialect::Current;
  Outputs outputs(record.program.files());
  if (record.options.scheduler) outputs.add_input(record.options.scheduler->file());
  if (!record.program.folder.empty()) copy_workload(record.program, folder / "workload", outputs);
  TvmResult printed = report.from_tvm.value_or(TvmResult{});
  if (const std::optional<ScheduledProgram>& given = report.given)
    printed = {.after = given->text->text() + "\n", .trace = given->trace ? given->trace->text() : ""};
  outputs.add_side(folder / "before.py",
                   printed.before.empty() ? print_tvmscript(before, dialect) : printed.before);
  const std::string after =
      report.schedule ? print_tvmscript(report.schedule->function(), dialect) : printed.after;
  const std::string trace = report.schedule ? print_trace(*report.schedule, dialect) : printed.trace;
  if (!after.empty()) outputs.add_side(folder / "after.py", after);
  if (!trace.empty()) outputs.add_side(folder / "schedule.py", trace);
  if (std::ranges::count(record.test_case.actions, "tensorize", &Action::primitive) != 0)
    outputs.add_side(folder / "intrinsic.py", std::string(intrinsics_text()));
  const Arguments& inputs = report.wrong_build
                                ? report.wrong_build->inputs
                                : (report.failing_input ? report.failing_input->test : sized.reals()).inputs;
  for (std::size_t p = 0; p < inputs.size(); ++p)
    outputs.add_side(npy_path(folder / "inputs", before.params[p]), encode_npy(inputs[p]));

  const bool is_wrong = report.failing_input || report.fault ||
                        (report.wrong_build && record.finding.property == "wrong-proof");
  Json json = make_record({{"expect", is_wrong ? "refuted" : "proved"}});
  if (report.failing_input) json["fault"] = to_string(report.failing_input->fault.kind);
  if (report.given) {
    for (const auto& [name, map] : report.given->layouts()) json["layouts"][name] = sched::to_python(map);
  }
  json.update(json_of(report.blamed));
  json["why"] = record.finding.detail;
  json["evidence"] = report.failing_input ? fmt::format("Interpreted against {}: {}.", sized.reference_name(),
                                                        report.failing_input->fault.summary)
                     : report.fault       ? fmt::format("Interpreted: {}.", report.fault->summary)
                     : report.result.ran_on.empty()
                         ? "None: the case ended before it was run."
                         : fmt::format("Interpreted, it matches {}.", sized.reference_name());
  if (!evidence.is_null()) json.update(evidence);
  json["sweep"] = json_of(record);
  outputs.add_side(folder / "case.json", laid_out(json, 0) + "\n");
  outputs.write();
}

CaseRecord read_case(const fs::path& file) {
  CaseRecord record;
  std::string workload, name, function;
  read_json(file, [&](const Json& json) {
    if (!json.contains("sweep")) throw InputError("this is no case that a sweep saved");
    require_format(json);
    const Json& sweep = json["sweep"];
    workload = sweep.at("workload").is_null() ? "" : sweep.at("workload");
    record = {{},
              {sweep.at("seed"), &target_named(sweep.at("target")), sweep.at("scheduler") == "tvm",
               sweep.at("finding") == "unknown"},
              {sweep.at("sizes"), actions_from(sweep.at("actions")), sweep.at("optimize"),
               sweep.at("old_dialect"), sweep.at("json_trace")},
              {sweep.at("finding"), json.at("why")}};
    record.options.tvm_build = sweep.value("tvm_build", "");
    record.options.proves_lowered =
        sweep.value("prove_lowered", false) && record.options.target->lower != nullptr;
    record.scheduler = sweep.value("scheduler_name", "");
    record.test_case.seed = sweep.value("scheduler_seed", std::uint64_t{0});
    name = sweep.value("name", "before");
    function = sweep.value("function", "");
    if (!can_sweep(*record.options.target)) throw InputError("its target runs no schedules");
  });
  const fs::path folder = fs::absolute(file).parent_path();
  if (std::error_code absent; !workload.empty()) {
    record.program = load_program(workload);
  } else if (fs::exists(folder / "workload", absent)) {
    record.program = load_program(folder / "workload", function);
    record.program.name = name;
  } else {
    record.program = program_from(name, source_from_file(file.parent_path() / "before.py"), {});
  }
  if (!record.program.fits(record.test_case.sizes))
    throw InputError(file.string() + ": the sizes make no program");
  return record;
}

std::optional<ScheduledProgram> read_given(const fs::path& folder, const Function& before) {
  if (std::error_code absent; !fs::exists(folder / "after.py", absent)) return std::nullopt;
  ScheduledProgram given{.text = source_from_file(folder / "after.py")};
  given.function = read_tvmscript(given.text).function();
  read_json(folder / "case.json", [&](const Json& json) {
    if (json.contains("layouts"))
      given.layout_steps = layout_steps_of(before, source_from_file(folder / "schedule.py"));
  });
  return given;
}

}  // namespace tirproof::detail::sweep
