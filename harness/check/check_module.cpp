#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/check/analyses.h"
#include "harness/check/detail/analysed.h"
#include "harness/check/json.h"
#include "harness/check/text.h"
#include "support/add_new.h"
#include "support/deadline.h"
#include "verify/check.h"

namespace tirproof::detail::check {
namespace {

/// In the form that the printers of faults take.
Counterexample as_fault(const Untruth& untruth) {
  return {.fault = {.kind = FaultKind::Race, .summary = untruth.summary, .instances = untruth.instances},
          .sizes = untruth.sizes};
}

std::string check_text(const CheckResult& result, bool colour) {
  const Verdict& verdict = result.verdict;
  const std::string word = coloured(to_string(verdict.outcome), verdict.outcome, colour);
  if (verdict.outcome == Outcome::Unknown) return fmt::format("{}: {}\n", word, verdict.reason);
  if (verdict.outcome == Outcome::Proved) {
    std::string text =
        fmt::format("{}: no bounds fault, race or unwritten read, and true labels and regions ({})\n", word,
                    duration_text(verdict.seconds));
    for (const std::string& assumption : verdict.assumptions)
      text += fmt::format("  assuming: {}\n", assumption);
    return text;
  }
  std::string text;
  const auto add = [&](const Counterexample& found) {
    text += fmt::format("{}: {}\n{}", word, found.fault.summary, counterexample_details(found));
  };
  if (verdict.counterexample) add(*verdict.counterexample);
  std::ranges::for_each(verdict.other_faults, add);
  for (const Untruth& untruth : result.untruths) add(as_fault(untruth));
  return text;
}

void add_check_keys(Json& json, const CheckResult& result) {
  const Verdict& verdict = result.verdict;
  json["verdict"] = to_string(verdict.outcome);
  if (verdict.counterexample) {
    json["fault"] = to_string(verdict.counterexample->fault.kind);
    json["counterexample"] = json_of(*verdict.counterexample);
    json["other_faults"] = json_of(verdict.other_faults);
  } else if (!result.untruths.empty()) {
    json["fault"] = to_string(result.untruths[0].kind);
  } else if (verdict.outcome == Outcome::Unknown) {
    json["reason"] = verdict.reason;
  }
  json["untruths"] = Json::array();
  for (const Untruth& untruth : result.untruths) {
    const Json shown = json_of(as_fault(untruth));
    json["untruths"].push_back({{"kind", to_string(untruth.kind)},
                                {"summary", untruth.summary},
                                {"sizes", untruth.sizes},
                                {"instances", shown["instances"]}});
  }
  json["seconds"] = verdict.seconds;
  json["assumptions"] = verdict.assumptions;
}

}  // namespace

Analysis check_module(const Module& module, const ProofOptions& options, bool colour) {
  const auto start = std::chrono::steady_clock::now();
  const std::vector<DescribedFunction> functions = functions_to_analyse(module, options);
  const auto results = analyse_each(functions, options.jobs, [&](const DescribedFunction& each) {
    CheckResult result = check_function(each.function, options);
    add_new(result.verdict.assumptions, each.assumed);
    return result;
  });
  std::string text;
  std::vector<std::string> assumptions;
  Json listed = Json::array();
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::string& name = functions[i].function.name;
    text += (results.size() > 1 ? name + "  " : "") + check_text(results[i], colour);
    add_new(assumptions, results[i].verdict.assumptions);
    add_check_keys(listed.emplace_back(Json{{"name", name}}), results[i]);
  }
  const CheckResult& worst = *std::ranges::min_element(results, {}, [](const CheckResult& result) {
    return std::pair(result.verdict.outcome != Outcome::Refuted, result.verdict.outcome != Outcome::Unknown);
  });
  Json json = make_record(Json::object());
  add_check_keys(json, worst);
  json.update({{"seconds", seconds_since(start)}, {"assumptions", assumptions}, {"functions", listed}});
  return {worst.verdict.outcome, text, json_line(json) + "\n"};
}

}  // namespace tirproof::detail::check
