#include "harness/check/file_proof.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "harness/check/cases.h"
#include "harness/check/program.h"
#include "ir/formats/document.h"
#include "ir/formats/graph.h"
#include "ir/formats/tvm_json.h"
#include "support/add_new.h"
#include "support/document.h"

namespace tirproof::detail::check {
namespace {

[[noreturn]] void fail_without_schedules(const Source& source, GivenValues* given) {
  std::vector<std::string> names;
  for (const Function& function : read_program(source, given).functions) names.push_back(function.name);
  const std::string& file = source->name();
  throw InputError(fmt::format(
      "{0} has no schedule, so there is nothing to prove: give AFTER or --schedule FILE{1}, or use `tirproof "
      "check`",
      file,
      names.size() > 1
          ? fmt::format(", or pair two of its programs as in `{0}:{1} {0}:{2}`", file, names[0], names[1])
          : ""));
}

std::vector<FileSchedule> own_schedules(const Source& source, const ScriptOptions& options) {
  const Source code = code_of(source);
  const bool is_python = !is_tvm_json(code) && !is_graph_source(code);
  std::vector<FileSchedule> schedules =
      is_python ? read_schedules(code, options) : std::vector<FileSchedule>();
  // To ask where a block is changes nothing, and shows nothing.
  std::erase_if(schedules,
                [](const FileSchedule& each) { return !each.obstacle && each.schedule->steps().empty(); });
  if (schedules.empty()) fail_without_schedules(code, options.given);
  return schedules;
}

Proof unfollowed(const FileSchedule& schedule) {
  const InputError& obstacle = *schedule.obstacle;
  FunctionProof function{.verdict = {.function = schedule.program, .doubt = UnknownReason::Unmodelled}};
  function.verdict.outcome = Outcome::Unknown;
  function.verdict.reason = fmt::format("{}: {}", obstacle.pos().file_and_line(), obstacle.cause());
  return {.functions = {std::move(function)}};
}

/// Adds the proof of schedule `number` to that of the file.
void add_schedule(Proof& whole, Proof part, const FileSchedule& schedule, std::size_t number) {
  const auto is_untouched = [&](const FunctionProof& function) {
    return function.verdict.outcome == Outcome::Proved &&
           std::ranges::count(schedule.schedule->steps(), function.verdict.function, &Step::function) == 0;
  };
  if (!std::ranges::all_of(part.functions, is_untouched)) std::erase_if(part.functions, is_untouched);
  for (FunctionProof& function : part.functions) {
    std::string& name = function.verdict.function;
    if (!schedule.program.empty() && name != schedule.program)
      name = fmt::format("{}.{}", schedule.program, name);
    name = fmt::format("{}. {}{}({})", number, name, name.empty() ? "" : " ", line_name(schedule.pos));
    whole.functions.push_back(std::move(function));
  }
  add_new(whole.assumptions, part.assumptions);
  add_new(whole.warnings, part.warnings);
  whole.seconds += part.seconds;
  // The whole is about TVM's results only if every part is.
  if (whole.subject != Subject::Replay && part.subject != Subject::Pair) whole.subject = part.subject;
  if (!part.tvm_version.empty()) whole.tvm_version = part.tvm_version;
  if (part.build) whole.build = part.build;
  whole.tvm_is_older |= part.tvm_is_older;
}

}  // namespace

std::vector<FileSchedule> load_schedules(const ProgramSources& sources, const ProofOptions& options) {
  GivenValues* given = sources.given.get();
  ScriptOptions script{.function = options.function, .intrinsics = options.intrinsics, .given = given};
  if (!sources.schedule) return own_schedules(sources.program, script);
  if (sources.program->text() == text_without_part(sources.schedule))
    return own_schedules(sources.schedule, script);
  const Module whole = read_program(sources.program, given);
  std::map<std::string, Module, std::less<>> named;
  script.program = [&](std::string_view name) {
    if (name.empty() || whole.functions.size() < 2 || !part_of(sources.program).empty() ||
        !options.function.empty())
      return whole;
    const auto [entry, is_new] = named.try_emplace(std::string(name), whole);
    try {
      if (is_new) entry->second = read_program(with_part(code_of(sources.program), name), given);
    } catch (const InputError&) {
      // The script's name for its program need not be the program's own.
    }
    return entry->second;
  };
  std::vector<FileSchedule> schedules = read_schedules(sources.schedule, script);
  if (schedules.empty()) throw InputError("there is no schedule here", {sources.schedule, 1, 1});
  return schedules;
}

Module programs_of(const std::vector<FileSchedule>& schedules) {
  Module all;
  for (const FileSchedule& each : schedules) {
    if (each.schedule)
      std::ranges::copy(each.schedule->module().functions, std::back_inserter(all.functions));
  }
  return all;
}

Proof prove_schedules(Prover& prover, const TraceProver& traces, const std::vector<FileSchedule>& schedules,
                      const ProofOptions& options, Scheduler scheduler, const TvmTarget* build) {
  const auto prove = [&](const FileSchedule& each, const ProofOptions& own) {
    if (each.obstacle) return unfollowed(each);
    Proof proof =
        traces.prove(prover, *each.schedule, build != nullptr ? options_before_build(own) : own, scheduler);
    if (build != nullptr) proof = traces.prove_build(prover, proof, *build, own);
    std::ranges::copy(each.warnings, std::back_inserter(proof.warnings));
    return proof;
  };
  if (schedules.size() == 1) return prove(schedules[0], options);
  ProofOptions fitting = options;
  drop_foreign_assumptions(fitting, programs_of(schedules));
  for (const std::string& assumption : options.assumptions) {
    if (std::ranges::count(fitting.assumptions, assumption) == 0)
      throw InputError(fmt::format("the assumption `{}` applies to the program of no schedule", assumption));
  }
  Proof whole;
  for (std::size_t index = 0; index < schedules.size(); ++index) {
    const FileSchedule& each = schedules[index];
    ProofOptions own = options;
    if (each.schedule) {
      const Module& module = each.schedule->module();
      if (!options.function.empty() && module.find(options.function) == nullptr) continue;
      drop_foreign_assumptions(own, module);
    }
    add_schedule(whole, prove(each, own), each, index + 1);
  }
  if (whole.functions.empty())
    throw InputError(fmt::format("no schedule is of a function `{}`", options.function));
  return whole;
}

}  // namespace tirproof::detail::check
