#include "harness/check/detail/tvm_states.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/check/detail/history.h"
#include "schedule/trace.h"
#include "support/text.h"

namespace tirproof::detail::check {
namespace {

using Kind = TvmFailure::Kind;

/// A short --timeout is meant for proofs.
constexpr std::chrono::milliseconds kLeastTimeToApply = std::chrono::seconds(20);

// Those that the trace names, as they were before it. Others may be text that we never modelled.
Module scheduled_functions(const Schedule& schedule) {
  Module module;
  for (const Function& function : schedule.module().functions) {
    const auto names_it = [&](const Instruction& instruction) {
      const auto* block = instruction.result.as<BlockRef>();
      return block != nullptr && block->function == function.name;
    };
    if (std::ranges::none_of(schedule.trace(), names_it)) continue;
    const auto first = std::ranges::find(schedule.steps(), function.name, &Step::function);
    module.functions.push_back(first == schedule.steps().end() ? function : first->before);
  }
  return module;
}

// An unmodelled function is printed as the user wrote it, and TVM would execute that.
std::string printed(const Module& module, Dialect dialect) {
  for (const Function& function : module.functions) function.root();
  return print_tvmscript(module, dialect);
}

std::string printed(const TensorIntrinsic& intrinsic, Dialect dialect) {
  Module forms{{intrinsic.update.description, intrinsic.update.implementation}};
  forms.functions[0].name = "description";
  forms.functions[1].name = "implementation";
  return printed(forms, dialect);
}

TvmFailure failure_of(const Json& event, const Instruction* instruction) {
  const std::string end = event.at("end"), cause = event.value("cause", "");
  if (end == "refused") return {Kind::Refused, instruction, "refuses: " + cause};
  if (end == "error") return {Kind::Failed, instruction, "fails: " + cause};
  return {Kind::NoResult, instruction,
          end == "diverged" ? "gives other blocks or loops than tirproof's replay: " + cause : "crashes"};
}

TvmAnswer ask(TvmProcess& tvm, const Json& message, const std::vector<Instruction>& trace,
              const ProofOptions& options) {
  const auto timeout = std::max(options.timeout, kLeastTimeToApply);
  const Deadline deadline(Deadline::Clock::now() + timeout);
  const Json reply = tvm.request(message, timeout, options.stop);
  if (reply.is_null())
    return TvmFailure{.kind = Kind::NoResult, .what = deadline.passed() ? "hangs" : "crashes"};
  std::vector<TvmState> states;
  std::optional<std::size_t> call;
  for (const Json& event : reply.at("events")) {
    if (event.contains("call")) {
      call = event.at("call").get<std::size_t>();
    } else if (event.contains("end")) {
      return failure_of(event, call ? &trace.at(*call) : nullptr);
    } else {
      try {
        const Source text = source_from_text(event.at("state").get<std::string>(), "(TVM's result)");
        states.push_back({call.value_or(0), read_tvmscript(text)});
      } catch (const InputError& error) {
        return TvmFailure{.kind = Kind::NoResult, .what = "prints what is no program: " + error.cause()};
      }
    }
  }
  return states;
}

}  // namespace

TvmAnswer apply_in_tvm(TvmProcess& tvm, const Schedule& schedule, Printing printing,
                       const ProofOptions& options) {
  const Dialect dialect = tvm.installation(options.stop).dialect;
  Json message = {{"task", "trace"},
                  {"program", printed(scheduled_functions(schedule), dialect)},
                  {"intrinsics", Json::object()},
                  {"calls", Json::array()},
                  {"every_step", printing == Printing::EveryChange}};
  const std::vector<const Step*> steps = steps_by_instruction(schedule);
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const Instruction& instruction = schedule.trace()[index];
    if (instruction.primitive != "tensorize" || steps[index] == nullptr) continue;
    // Our copies of TVM's own intrinsics spare it the many seconds that it takes to define them all.
    const auto& name = instruction.arguments[1].get<std::string>();
    const auto intrinsic = steps[index]->intrinsic ? steps[index]->intrinsic : builtin_intrinsic(name);
    message["intrinsics"][name] = printed(*intrinsic, dialect);
  }
  // Each instruction is one indented line of a function.
  const std::string text = print_trace(schedule, dialect);
  for (const std::string_view line : split_lines(text)) {
    if (line.starts_with("  ")) message["calls"].push_back(line.substr(2));
  }
  return ask(tvm, message, schedule.trace(), options);
}

TvmAnswer apply_json_in_tvm(TvmProcess& tvm, const Module& module, std::string_view trace,
                            const ProofOptions& options) {
  const Dialect dialect = tvm.installation(options.stop).dialect;
  Json message = {{"task", "trace"},
                  {"program", printed(module, dialect)},
                  {"intrinsics", Json::object()},
                  {"json", trace},
                  {"every_step", false}};
  for (const auto& intrinsic : options.intrinsics)
    message["intrinsics"][intrinsic->name] = printed(*intrinsic, dialect);
  return ask(tvm, message, {}, options);
}

}  // namespace tirproof::detail::check
