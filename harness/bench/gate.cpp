#include "harness/bench/gate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "harness/bench/group.h"

namespace tirproof::detail::bench {
namespace {

using Status = JunitCase::Status;

std::string check_name(std::string_view problem, const Entry& entry) {
  return fmt::format("{}/{} on {} thread{}", problem, entry.variant, entry.threads,
                     entry.threads == 1 ? "" : "s");
}

/// Fails `check` unless its ratio is at least `least`.
void hold_to(GateCheck& check, std::optional<double> least, std::string_view of_what) {
  check.test.details = fmt::format("{:.3f}x {}", *check.ratio, of_what);
  if (!least || *check.ratio >= *least) return;
  check.test.status = Status::Failed;
  check.test.details += fmt::format(", and must be at least {:g}x", *least);
}

GateCheck check_kernel(const Gate& gate, const Result& ours, const std::vector<Result>& results) {
  const Entry& entry = ours.entry;
  GateCheck check{{.name = check_name(entry.problem(), entry), .seconds = ours.seconds.value_or(0)}};
  const auto failed = [&](Status status, std::string why) {
    check.test.status = status;
    check.test.details = std::move(why);
    return check;
  };
  if (entry.verdict == "refuted" || entry.verdict == "wrong")
    return failed(Status::Failed, entry.verdict + ": " + entry.note);
  if (!ours.seconds) return failed(Status::Error, "not timed: " + entry.note);
  if (entry.verdict == "unknown") return failed(Status::Error, "not proved: " + entry.note);
  if (!gate.is_set()) return check;

  std::vector<std::string> named = gate.against;
  std::ranges::replace(named, kTvm, built_by_tvm(entry.variant));
  std::map<std::string, double> rivals;
  for (const auto& [other, seconds] : results) {
    const bool counts =
        named.empty() ? other.baseline && other.variant != kNaive && other.variant != built_by_tvm(kNaive)
                      : std::ranges::count(named, other.variant) != 0;
    if (counts && seconds && other.variant != entry.variant && other.problem() == entry.problem() &&
        other.target == entry.target && other.threads == entry.threads)
      rivals[other.variant] = *seconds;
  }
  for (const std::string& name : named) {
    if (!rivals.contains(name)) return failed(Status::Error, fmt::format("{} was not timed beside it", name));
  }
  if (rivals.empty())
    return failed(Status::Error, "no baseline was timed beside it; `--against naive` accepts that one");
  const auto& [fastest, seconds] =
      *std::ranges::min_element(rivals, {}, [](const auto& rival) { return rival.second; });
  check.ratio = seconds / *ours.seconds;
  hold_to(check, gate.min_ratio, fastest);
  return check;
}

GateCheck check_mean(const std::string& name, const std::vector<std::optional<double>>& ratios,
                     double least) {
  GateCheck check{{.name = name}};
  if (const auto missing = std::ranges::count_if(ratios, std::logical_not()); missing > 0) {
    check.test.status = Status::Error;
    check.test.details = fmt::format("{} of its {} ratios were not measured", missing, ratios.size());
    return check;
  }
  double logarithms = 0;
  for (const std::optional<double>& ratio : ratios) logarithms += std::log(*ratio);
  check.ratio = std::exp(logarithms / static_cast<double>(ratios.size()));
  hold_to(check, least, fmt::format("in the geometric mean of {}", ratios.size()));
  return check;
}

}  // namespace

std::vector<GateCheck> check_gate(const Gate& gate, const std::vector<Result>& results) {
  std::vector<GateCheck> checks;
  std::map<std::string, std::vector<std::optional<double>>> means;
  for (const Result& result : results) {
    const Entry& entry = result.entry;
    const bool is_rival = entry.baseline || std::ranges::count(gate.against, entry.variant) != 0;
    if (is_rival && (entry.verdict.empty() || entry.verdict == "proved")) continue;
    checks.push_back(check_kernel(gate, result, results));
    if (!is_rival)
      means[check_name(entry.suite.empty() ? "all" : entry.suite, entry)].push_back(checks.back().ratio);
  }
  if (means.empty()) checks.push_back({{"kernels", Status::Error, "the run has nothing but baselines"}});
  for (const auto& [name, ratios] : means) {
    if (gate.min_mean) checks.push_back(check_mean(name, ratios, *gate.min_mean));
  }
  return checks;
}

Json record_of(const GateCheck& check) {
  return make_record({{"kind", "gate"},
                      {"name", check.test.name},
                      {"passed", check.passed()},
                      {"ratio", check.ratio ? Json(*check.ratio) : Json()},
                      {"note", check.test.details}});
}

}  // namespace tirproof::detail::bench
