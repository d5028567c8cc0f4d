#include "harness/check/detail/tvm_build.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/check/detail/functions.h"
#include "harness/check/passes.h"
#include "support/add_new.h"

namespace tirproof::detail::check {
namespace {

/// A short --timeout is meant for proofs.
constexpr std::chrono::milliseconds kLeastTimeToBuild = std::chrono::seconds(120);
/// In place of a pass, for what makes AFTER of BEFORE.
constexpr const char* kScheduling = "scheduling";

struct Lowered {
  /// The first is our printing, as TVM read it.
  std::vector<Form> forms;
  std::vector<std::string> later_passes;
  /// Why the build fails after the last form, if it does.
  std::string failure;
};

/// Throws Unsupported if there is no last form.
Lowered lower(TvmProcess& tvm, const Function& function, const TvmTarget& build,
              const ProofOptions& options) {
  // An unmodelled function is printed as the user wrote it, and TVM would execute that.
  function.root();
  const auto timeout = std::max(options.timeout, kLeastTimeToBuild);
  const Json reply =
      tvm.request({{"task", "passes"},
                   {"program", print_tvmscript(function, tvm.installation(options.stop).dialect)},
                   {"target", target_of(build)},
                   {"config", config_of(build)},
                   {"seconds", std::chrono::duration<double>(timeout).count()}},
                  2 * timeout, options.stop);
  if (reply.is_null()) throw Unsupported("TVM gives no answer");
  Lowered lowered;
  for (const Json& event : reply.at("events")) {
    if (event.contains("pass")) {
      const std::string pass = event.at("pass");
      lowered.forms.push_back(
          read_form(pass.empty() ? "parsing" : pass, event.at("program"), event.at("synced")));
    } else if (event.contains("later")) {
      lowered.later_passes = event.at("later").get<std::vector<std::string>>();
      lowered.failure = event.at("failure");
      return lowered;
    } else if (const std::string end = event.at("end"), cause = event.value("cause", ""); end == "usage") {
      throw InputError("TVM does not take this target or these options of its passes: " + cause);
    } else {
      throw Unsupported(end == "error"  ? "TVM cannot lower it: " + cause
                        : end == "hang" ? "TVM's build does not end in time"
                                        : "TVM's build crashes");
    }
  }
  throw Unsupported("TVM's build ends early");
}

bool is_relax(const Function& function) {
  return function.unmodelled && function.unmodelled->construct == "a Relax function";
}

FunctionProof carry_on(TvmProcess& tvm, Prover& prover, FunctionProof scheduled, const TvmTarget& build,
                       const ProofOptions& options) {
  Verdict& verdict = scheduled.verdict;
  const bool has_no_after =
      verdict.doubt == UnknownReason::Unmatched || verdict.doubt == UnknownReason::Scheduler;
  if (verdict.outcome == Outcome::Refuted || (verdict.outcome == Outcome::Unknown && has_no_after))
    return scheduled;
  Lowered lowered;
  try {
    if (is_relax(scheduled.given)) throw Unsupported("the build of a Relax function is not checked");
    lowered = lower(tvm, scheduled.given, build, options);
  } catch (const Unsupported& limit) {
    scheduled.step.reset();
    verdict = {.function = verdict.function, .doubt = UnknownReason::Lowering, .reason = reason_of(limit)};
    return scheduled;
  }
  lowered.forms.insert(lowered.forms.begin(),
                       {form_of("BEFORE", scheduled.before), form_of(kScheduling, scheduled.given)});
  FunctionProof proof = prove_passes(prover, lowered.forms, options, KnownLink{0, 1, scheduled});
  if (proof.chain->blamed == std::vector<std::string>{kScheduling}) proof.step = scheduled.step;
  proof.given = scheduled.given;
  proof.verdict.function = verdict.function;
  proof.verdict.seconds += verdict.seconds;
  add_new(proof.verdict.warnings, verdict.warnings);
  // Among the first proof's assumptions are those on which BEFORE's external calls were described.
  if (!options.intrinsics.empty()) add_new(proof.verdict.assumptions, verdict.assumptions);
  if (!lowered.failure.empty())
    proof.verdict.warnings.push_back("TVM's build fails after the last form: " + lowered.failure);
  proof.chain->not_checked = std::move(lowered.later_passes);
  proof.chain->not_checked.emplace_back("code generation");
  return proof;
}

}  // namespace

std::string target_of(const TvmTarget& build) {
  // TVM would otherwise ask the machine's GPU.
  return build.target == "cuda" ? R"({"kind": "cuda", "arch": "sm_80"})" : build.target;
}

Json config_of(const TvmTarget& build) {
  Json config = Json::object();
  for (const std::string& text : build.config) {
    const std::size_t equals = text.find('=');
    const Json value =
        Json::parse(equals == std::string::npos ? "" : text.substr(equals + 1), nullptr, false);
    if (value.is_discarded()) {
      throw InputError(
          fmt::format("the option `{}` must be KEY=JSON, such as `tirx.use_async_copy=true`", text));
    }
    config[text.substr(0, equals)] = value;
  }
  return config;
}

Proof prove_build(TvmProcess& tvm, Prover& prover, const Proof& scheduled, const TvmTarget& build,
                  const ProofOptions& options) {
  config_of(build);
  const TvmInstallation installation = tvm.require(options.stop);
  Proof proof = prove_each(prover, scheduled.subject, scheduled.functions.size(), options.jobs,
                           [&](Prover& own, std::size_t index) {
                             return carry_on(tvm, own, scheduled.functions[index], build, options);
                           });
  for (const std::string& warning : scheduled.warnings) {
    if (!warning.starts_with("nothing changed")) add_new(proof.warnings, {warning});
  }
  proof.seconds += scheduled.seconds;
  proof.tvm_version = installation.version;
  proof.tvm_is_older = installation.dialect == Dialect::Tvm020;
  proof.build = build;
  return proof;
}

}  // namespace tirproof::detail::check
