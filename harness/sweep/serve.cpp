// What python/tirproof/strategies.py asks. Hypothesis makes every random choice, so that it can shrink them,
// and this turns them into programs and schedules. A process apart keeps a kernel's crash from the tests.
#include <algorithm>
#include <istream>
#include <nlohmann/json.hpp>
#include <ostream>

#include "harness/sweep/detail/case_runner.h"
#include "harness/sweep/detail/schedules/generators.h"
#include "harness/sweep/detail/schedules/valid_shapes.h"
#include "schedule/trace.h"

namespace tirproof::detail::sweep {
namespace {

class PythonServer {
public:
  Json answer(const Json& request) {
    const std::string task = request.at("task");
    if (task == "workloads") return workloads();
    SweptProgram program = load_program(request.at("workload"));
    if (task == "sizes") return size_names(program);
    if (task == "dimensions") return dimensions(program, request.at("ranges"));
    if (task == "program") {
      if (const std::optional<std::string> why = why_invalid(program, request.at("sizes")))
        return {{"invalid", *why}};
    }
    program.open_reference();
    const SizedProgram sized(program, request.at("sizes"), 0);
    if (task == "program") return {{"program", print_tvmscript(sized.function())}};
    return task == "schedule" ? schedule(sized, request) : judge(sized, request);
  }

private:
  static Json workloads() {
    Json names = Json::array();
    for (const Reference& reference : references()) names.push_back(reference.workload);
    return {{"workloads", names}};
  }

  static Json size_names(const SweptProgram& program) {
    Json names = Json::array();
    for (const Dimension& dimension : program.dimensions) names.push_back(dimension.name);
    return {{"sizes", names}};
  }

  static Json dimensions(SweptProgram& program, const std::vector<std::string>& ranges) {
    const Sizes known = prepare_program(program, ranges, /*wide=*/true);
    Json all = Json::object();
    for (const Dimension& dimension : program.dimensions) {
      std::vector<std::int64_t> values = dimension.candidates(/*wide=*/true);
      std::ranges::sort(values);
      for (const std::int64_t value : values) all[dimension.name].push_back({value, dimension.volume(value)});
    }
    return {{"dimensions", all}, {"volume", most_volume(/*wide=*/true)}, {"known", known}};
  }

  Json schedule(const SizedProgram& sized, const Json& request) {
    Plan plan{.gpu = request.at("gpu"), .keeps_illegal = request.at("proved") == false};
    const auto mutations = weighted_mutations(plan.gpu, /*for_lowering=*/false);
    for (const Json& drawn : request.at("mutations"))
      plan.mutations.push_back({mutations[drawn.at(0).get<std::size_t>() % mutations.size()], drawn.at(1)});
    const ScheduleBuilder builder = generate_schedule(plan, sized, /*for_tvm=*/false);
    if (!plan.keeps_illegal && plain_.prove(sized, builder.function()).outcome != Outcome::Proved)
      return Json::object();
    return {{"trace", print_trace(builder.schedule())}, {"intrinsics", intrinsics_text()}};
  }

  Json judge(const SizedProgram& sized, const Json& request) {
    const CaseOptions options{.target = &target_named(request.at("target")),
                              .fail_on_unknown = request.at("fail_on_unknown")};
    if (!can_sweep(*options.target))
      throw InputError("the target " + options.target->name + " runs no schedules");
    if (!judge_ || judge_->options().target != options.target ||
        judge_->options().fail_on_unknown != options.fail_on_unknown)
      judge_.emplace(options);
    ScheduledProgram given{
        .function =
            read_tvmscript(source_from_text(request.at("result").get<std::string>(), "result")).function()};
    try {
      if (const std::string trace = request.at("trace"); trace.find("transform_layout") != std::string::npos)
        given.layout_steps = layout_steps_of(sized.function(), source_from_text(trace),
                                             read_intrinsics(source_from_text(intrinsics_text())));
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): then the parameters must be as they were
    }
    const CaseResult result = judge_->judge(sized, given).result;
    return {{"verdict", result.verdict},
            {"finding", result.finding ? result.finding->property : ""},
            {"detail", result.finding ? result.finding->detail : result.note}};
  }

  CaseRunner plain_{{}};
  std::optional<CaseRunner> judge_;
};

}  // namespace

void serve_python(std::istream& input, std::ostream& output) {
  PythonServer server;
  for (std::string line; std::getline(input, line);) {
    Json reply;
    try {
      reply = server.answer(Json::parse(line));
    } catch (const std::exception& error) {
      reply = {{"error", error.what()}};
    }
    output << '\n' << json_line(make_record(reply)) << '\n' << std::flush;
  }
}

}  // namespace tirproof::detail::sweep
