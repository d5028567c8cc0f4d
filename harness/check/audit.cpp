#include "harness/check/audit.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "harness/check/json.h"
#include "harness/check/program.h"
#include "harness/check/text.h"
#include "ir/core/visit.h"
#include "support/deadline.h"
#include "support/workers.h"

namespace tirproof::detail::check {
namespace {

using Status = AuditResult::Status;

// Every workload is called `main`, so this is all that tells them apart.
std::string describe_workload(const TuningRecord& record) {
  std::vector<std::string> params;
  std::vector<std::string> blocks;
  for (const Function& function : record.module.functions) {
    for (const Param& param : function.params) {
      std::vector<std::string> extents;
      for (const Expr& extent : param.buffer ? param.buffer->shape : std::vector<Expr>{})
        extents.push_back(to_string(extent));
      params.push_back(
          fmt::format("{}: {}[{}]", param.name(), to_string(param.type()), fmt::join(extents, ", ")));
    }
    if (function.unmodelled) continue;
    visit(function.root().body, [&](const Stmt& stmt) {
      if (const auto* block = stmt.as<Block>()) blocks.push_back(block->name);
    });
  }
  return fmt::format("workload {}: ({}), blocks {}", record.workload, fmt::join(params, ", "),
                     fmt::join(blocks, ", "));
}

Proof unknown(const Case& item, UnknownReason doubt, std::string reason) {
  return {.subject = item.database ? Subject::Replay : Subject::Pair,
          .functions = {{.verdict = {.function = "main", .doubt = doubt, .reason = std::move(reason)}}}};
}

Proof prove_case(const TraceProver& traces, const Case& item, ProofOptions options, Scheduler scheduler,
                 std::string& workload) {
  // Z3's models depend on what it was asked before, and which worker gets a case is a matter of timing.
  Prover prover;
  if (item.after)
    return prove_modules(prover, read_program(item.sources.program), read_program(item.after), options);
  if (item.sources.schedule)
    return traces.prove(prover, load_schedule(item.sources, options), options, scheduler);
  if (!item.database) return prove_case_folder(prover, item.folder, options, traces, scheduler);
  const TuningRecord record = item.database->record(item.line);
  workload = describe_workload(record);
  drop_foreign_assumptions(options, record.module);
  return traces.prove(prover, record, options, scheduler);
}

void set_json(AuditResult& result, const Case& item, const Json& verdict) {
  Json json = make_record({{"case", item.name}});
  json.update(verdict);
  if (item.database) json["line"] = item.line;
  if (!result.workload.empty()) json["workload"] = result.workload;
  json["as_expected"] = result.expected.empty();
  json["seconds"] = result.seconds;
  result.json = json_line(json);
}

void conclude(AuditResult& result, const Case& item, const Proof& proof, const Expectation& expectation,
              bool colour) {
  const Outcome outcome = proof.outcome();
  result.status = outcome == Outcome::Proved    ? Status::Proved
                  : outcome == Outcome::Refuted ? Status::Refuted
                                                : Status::Unknown;
  if (outcome != expectation.outcome) {
    result.expected = to_string(expectation.outcome);
  } else if (outcome == Outcome::Proved &&
             expectation.equivalence.value_or(proof.equivalence()) != proof.equivalence()) {
    result.expected = to_string(*expectation.equivalence);
  }
  result.subject = proof.subject;
  // An audit of thousands shows what went wrong, and leaves what each proof assumed to its JSON.
  Proof shown = proof;
  shown.assumptions.clear();
  shown.subject = Subject::Pair;
  result.text = to_text(shown, colour);
  set_json(result, item, json_of(proof));
}

void fail(AuditResult& result, const Case& item, Status status, const std::string& message) {
  result.status = status;
  result.expected = "a verdict";
  result.text = fmt::format("{}: {}\n", status == Status::Bug ? "a bug in tirproof" : "error", message);
  set_json(result, item, {{"verdict", "error"}, {"error", message}});
}

AuditResult audit_one(TraceProver& traces, const Case& item, const ProofOptions& options, Scheduler scheduler,
                      bool colour) {
  const auto start = std::chrono::steady_clock::now();
  AuditResult result;
  try {
    if (!item.error.empty()) throw InputError(item.error);
    const Expectation expectation = item.database ? Expectation{} : read_expectation(item.folder);
    Proof proof;
    try {
      proof = prove_case(traces, item, options, scheduler, result.workload);
    } catch (const Unsupported& limit) {
      proof = unknown(item, UnknownReason::Unmodelled, limit.what());
    }
    result.seconds = seconds_since(start);
    conclude(result, item, proof, expectation, colour);
  } catch (const InputError& error) {
    fail(result, item, Status::BadInput, error.what());
  } catch (const std::system_error& error) {
    fail(result, item, Status::BadInput, error.what());
  } catch (const std::bad_alloc&) {
    traces = TraceProver();
    fail(result, item, Status::BadInput, "the input needs more memory than this process may take");
  }
  return result;
}

std::string encode(const AuditResult& result) {
  return json_line(Json::array({result.status, result.expected, result.workload, result.text, result.json,
                                result.seconds, result.subject}));
}

AuditResult decode(const std::string& text) {
  const Json json = Json::parse(text);
  return {json[0], json[1], json[2], json[3], json[4], json[5], json[6]};
}

}  // namespace

void audit(const std::vector<Case>& cases, const ProofOptions& options, Scheduler scheduler, bool colour,
           const std::function<void(const Case&, const AuditResult&)>& on_result) {
  ProofOptions each = options;
  each.jobs = 1;
  TraceProver traces;
  const auto work = [&](std::size_t index) {
    return encode(audit_one(traces, cases[index], each, scheduler, colour));
  };
  // The prover keeps to the limit for each function; this one, for a whole case, is the last resort.
  const WorkerOptions workers{.jobs = options.jobs,
                              .timeout = options.timeout * 20 + std::chrono::minutes(3)};
  run_in_workers(cases.size(), workers, work, [&](const WorkResult& done) {
    const Case& item = cases[done.index];
    AuditResult result;
    if (done.status == WorkResult::Status::Done) {
      result = decode(done.output);
    } else if (done.status == WorkResult::Status::TimedOut) {
      conclude(result, item, unknown(item, UnknownReason::Budget, "the proof was " + done.output), {},
               colour);
    } else if (done.signal == SIGKILL) {
      fail(result, item, Status::BadInput, "the proof was killed, as by a system that is out of memory");
    } else {
      fail(result, item, Status::Bug, done.output);
    }
    on_result(item, result);
    return true;
  });
}

}  // namespace tirproof::detail::check
