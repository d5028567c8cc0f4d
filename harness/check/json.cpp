#include "harness/check/json.h"
#include "support/document.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace tirproof::detail::check {
namespace {

// JSON has no NaN or infinity, so they are strings.
Json number(double value) { return std::isfinite(value) ? Json(value) : Json(fmt::format("{}", value)); }

void add_line(Json& json, const std::string& prefix, const SourcePos& pos) {
  const CellLine place = cell_line(pos);
  if (place.cell != 0) json[prefix + "cell"] = place.cell;
  json[prefix + "line"] = place.line;
}

void add_place(Json& json, const SourcePos& pos) {
  if (!pos) return;
  json["file"] = pos.file->name();
  add_line(json, "", pos);
}

void add_fault(Json& json, const Counterexample& found) {
  json["fault"] = to_string(found.fault.kind);
  json["in"] = found.in == Side::Before ? "before" : "after";
  json["counterexample"] = json_of(found);
}

void add_failure(Json& json, const FunctionProof& proof) {
  const Verdict& verdict = proof.verdict;
  if (const auto& found = verdict.counterexample) {
    add_fault(json, *found);
    json["other_faults"] = check::json_of(verdict.other_faults);
    json["step"] = nullptr;
  } else {
    json["reason"] = verdict.reason;
    json["doubt"] = to_string(verdict.doubt);
  }
  if (proof.chain && !proof.chain->blamed.empty()) {
    const std::vector<std::string>& blamed = proof.chain->blamed;
    json["pass"] = blamed.size() == 1 || !verdict.counterexample ? Json(blamed.front()) : Json();
    json["passes"] = blamed;
    json["pass_diff"] = proof.chain->diff;
  }
  if (!proof.step) return;
  json["step"] = proof.step->number;
  json["step_text"] = proof.step->text;
  json["step_diff"] = proof.step->diff;
  if (proof.step->pos) add_line(json, "step_", proof.step->pos);
}

Json json_of(const PassLink& link) {
  const Verdict& verdict = link.verdict;
  Json json = {{"from", link.from}, {"to", link.to}, {"passes", link.passes}};
  json["verdict"] = to_string(verdict.outcome);
  if (verdict.outcome == Outcome::Proved) json["equivalence"] = to_string(verdict.equivalence);
  if (verdict.outcome == Outcome::Unknown) json["reason"] = verdict.reason;
  json["assumptions"] = verdict.assumptions;
  return json;
}

void add_form(Json& json, const FunctionProof& proof) {
  if (!proof.chain) return;
  json["form"] = proof.chain->form;
  json["not_checked"] = proof.chain->not_checked;
}

Json json_of(const FunctionProof& proof) {
  const Verdict& verdict = proof.verdict;
  Json json = {{"name", verdict.function}, {"verdict", to_string(verdict.outcome)}};
  if (verdict.outcome == Outcome::Proved) {
    json["equivalence"] = to_string(verdict.equivalence);
  } else {
    add_failure(json, proof);
  }
  add_form(json, proof);
  if (proof.chain) {
    json["links"] = Json::array();
    for (const PassLink& link : proof.chain->links) json["links"].push_back(json_of(link));
  }
  json["unchanged"] = verdict.unchanged;
  json["seconds"] = verdict.seconds;
  json["assumptions"] = verdict.assumptions;
  json["warnings"] = verdict.warnings;
  return json;
}

}  // namespace

Json json_of(const Counterexample& counterexample) {
  const Fault& fault = counterexample.fault;
  Json json = {{"summary", fault.summary}, {"buffer", fault.buffer}, {"element", fault.element}};
  if (fault.kind == FaultKind::Value) {
    json["before"] = number(counterexample.before_value);
    json["after"] = number(counterexample.after_value);
  }
  json["sizes"] = counterexample.sizes;
  json["seed"] = counterexample.seed;
  json["instances"] = Json::array();
  for (const Instance& instance : fault.instances) {
    Json place = Json::object();
    add_place(place, instance.pos);
    place["text"] = instance.pos.text();
    place["iteration"] = Json::array();
    for (const auto& [loop, value] : instance.iteration)
      place["iteration"].push_back(Json::array({loop, value}));
    json["instances"].push_back(std::move(place));
  }
  json["explanation"] = counterexample.explanation;
  json["before_is_at_fault"] = counterexample.before_is_at_fault;
  json["needs_non_finite"] = counterexample.needs_non_finite;
  json["proposed_assumptions"] = counterexample.proposed_assumptions;
  return json;
}

Json json_of(const std::vector<Counterexample>& faults) {
  Json list = Json::array();
  for (const Counterexample& found : faults) add_fault(list.emplace_back(), found);
  return list;
}

Json json_of(const Proof& proof) {
  Json json = make_record({{"verdict", to_string(proof.outcome())}});
  if (const FunctionProof* failure = proof.failure()) {
    add_failure(json, *failure);
    add_form(json, *failure);
  } else if (proof.outcome() == Outcome::Proved) {
    json["equivalence"] = to_string(proof.equivalence());
    add_form(json, proof.functions.front());
  }
  json["subject"] = proof.subject == Subject::Pair  ? "pair"
                    : proof.subject == Subject::Tvm ? "tvm"
                                                    : "replay";
  if (!proof.tvm_version.empty()) json["tvm_version"] = proof.tvm_version;
  if (proof.build) json["tvm_build"] = {{"target", proof.build->target}, {"config", proof.build->config}};
  json["seconds"] = proof.seconds;
  json["assumptions"] = proof.assumptions;
  json["warnings"] = proof.warnings;
  json["functions"] = Json::array();
  for (const FunctionProof& function : proof.functions) json["functions"].push_back(json_of(function));
  return json;
}

}  // namespace tirproof::detail::check

std::string tirproof::to_json(const Proof& proof) { return detail::json_line(detail::check::json_of(proof)); }
