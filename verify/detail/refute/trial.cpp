#include "verify/detail/refute/trial.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "verify/detail/refute/explain.h"
#include "verify/detail/refute/sizes.h"

namespace tirproof::detail::refute {
namespace {

using interp::Slice;
using interp::Value;

constexpr std::int64_t kStepsOfSuspect = 300'000;
constexpr std::int64_t kStepsOfLead = 2'000'000;
constexpr std::int64_t kStepsOfProbe = 12'000'000;
constexpr std::int64_t kStepsOfLine = 1'000'000;

/// Inf against NaN does not count: distributing a product over a sum can turn one into the other.
bool differ(Type type, Value a, Value b) {
  if (a.unwritten != 0 || b.unwritten != 0) return false;
  if (is_float(type) && !std::isfinite(a.real()) && !std::isfinite(b.real())) return false;
  return interp::surely_differ(type, a, b);
}

/// From 0 to 1.
double relative_difference(Type type, Value a, Value b) {
  const double x = interp::to_double(type, a), y = interp::to_double(type, b);
  const double ratio = std::abs(x - y) / (std::abs(x) + std::abs(y));
  return is_float(type) && std::isfinite(ratio) ? ratio : 1;
}

Value as_stored(Type type, Value real) {
  return is_float(type) ? interp::convert(Type::Float64, type, interp::Rounding::Significant, real) : real;
}

}  // namespace

Trial::Trial(const Problem& problem, const Setting& setting, Budget& budget)
    : problem_(problem), setting_(setting), budget_(budget), before_(problem, Side::Before, setting, budget) {
  if (problem.after) after_.emplace(problem, Side::After, setting, budget);
}

double Trial::cost() const { return before_.plan().cost() + (after_ ? after_->plan().cost() : 0); }

std::vector<std::size_t> Trial::outputs() const {
  std::vector<std::size_t> params;
  for (std::size_t i = 0; i < setting_.inputs.size(); ++i) {
    const bool written = before_.plan().writes(i) || (after_ && after_->plan().writes(i));
    if (written && interp::count_of(setting_.inputs[i].shape) > 0) params.push_back(i);
  }
  return params;
}

Trial::FaultKey Trial::key_of(Side side, const Fault& fault) const {
  const std::vector<Param>& params = problem_.program(side).params;
  const auto param = std::ranges::find(params, fault.buffer, &Param::name);
  return {fault.kind, param == params.end() ? fault.buffer : std::to_string(param - params.begin()),
          fault.element};
}

// BEFORE runs on past its faults, so that AFTER's can be told from them.
Execution Trial::run_before(std::int64_t max_steps, Slice* slice) {
  const auto tolerate = [&](const Fault& fault) {
    before_faults_.insert(key_of(Side::Before, fault));
    return true;
  };
  const std::size_t known = before_faults_.size();
  Execution execution = before_.execute({.max_steps = max_steps, .tolerate = tolerate}, slice);
  if (const interp::Outcome& outcome = execution.outcome; outcome.fault) {
    if (outcome.from_data || !must_not_overflow(problem_, setting_.sizes)) throw InvalidSetting{};
    before_overflows_ = true;
    if (!in_before_) in_before_ = counterexample_of(Side::Before, outcome);
  }
  if (before_faults_.size() > known && !in_before_) {
    const interp::Outcome first = before_.execute({.max_steps = max_steps}, slice).outcome;
    if (first.fault) in_before_ = counterexample_of(Side::Before, first);
  }
  return execution;
}

Execution Trial::run_after(std::int64_t max_steps, Slice* slice) {
  const auto tolerate = [&](const Fault& fault) {
    const bool shared = before_faults_.contains(key_of(Side::After, fault));
    after_shares_fault_ |= shared;
    return shared;
  };
  Execution execution = after_->execute({.max_steps = max_steps, .tolerate = tolerate}, slice);
  const interp::Outcome& outcome = execution.outcome;
  if (outcome.overflow && !must_not_overflow(problem_, setting_.sizes)) throw InvalidSetting{};
  if (outcome.overflow && before_overflows_) {
    after_shares_fault_ = true;
  } else if (outcome.fault && !in_after_) {
    in_after_ = counterexample_of(Side::After, outcome);
  }
  return execution;
}

std::optional<Finding> Trial::run_whole() {
  const Execution before = run_before(0, nullptr);
  // What is left of BEFORE might refuse the inputs.
  if (!before.complete && std::ranges::count(before_.plan().unproved_steps(), true) > 0) return finding();
  if (!after_) return finding();
  const Execution after = run_after(0, nullptr);
  if (!before.complete || !after.complete) return finding();
  std::vector<Probe> probes;
  for (const std::size_t param : outputs()) {
    std::vector<std::int64_t> touched;
    for (const std::int64_t index : after.run->touched(param)) {
      if (const auto source = after_->layout(param).to_before(index)) touched.push_back(*source);
    }
    std::ranges::sort(touched);
    std::ranges::set_union(before.run->touched(param), touched,
                           std::back_inserter(probes.emplace_back(Probe{param}).indices));
  }
  compare(before, after, probes, nullptr, nullptr);
  return finding();
}

void Trial::run_suspects(Side side, bool thorough) {
  const std::vector<bool>& from_data = runner(side).plan().unproved_steps();
  for (std::size_t suspect = 0; suspect < from_data.size() && !in_after_; ++suspect) {
    if (!thorough && !from_data[suspect]) continue;
    Slice slice{.suspect = suspect};
    if (side == Side::After) {
      run_after(kStepsOfSuspect, &slice);
    } else if (!run_before(from_data[suspect] ? kStepsOfProbe : kStepsOfSuspect, &slice).complete &&
               from_data[suspect]) {
      throw InvalidSetting{};
    }
  }
}

void Trial::run_probe(const Probe& probe) {
  if (in_after_ || budget_.spent()) return;
  Slice before_slice = before_.slice_of(probe.param, probe.indices);
  const Execution before = run_before(kStepsOfProbe, &before_slice);
  if (!after_) return;
  Slice after_slice = after_->slice_of(probe.param, probe.indices);
  const Execution after = run_after(kStepsOfProbe, &after_slice);
  if (before.complete && after.complete && !difference_)
    compare(before, after, {probe}, &before_slice, &after_slice);
}

std::vector<Probe> Trial::likely_probes(const std::vector<Lead>& leads) const {
  std::vector<Probe> probes;
  const auto add = [&](const std::optional<Probe>& probe) {
    if (probe && std::ranges::count(probes, *probe) == 0) probes.push_back(*probe);
  };
  for (const Lead& lead : leads) add(follow_to_output(runner(lead.side), lead));
  for (const std::size_t param : outputs()) {
    add(Probe{param, {0}});
    add(Probe{param, {interp::count_of(setting_.inputs[param].shape) - 1}});
  }
  return probes;
}

std::optional<Finding> Trial::run_parts(const std::vector<Lead>& leads, bool thorough) {
  for (const Side side : {Side::Before, Side::After}) {
    if (side == Side::After && !after_) break;
    run_suspects(side, thorough);
    for (const Lead& lead : leads) {
      if (lead.side != side || lead.suspected == FaultKind::Value || in_after_) continue;
      Slice slice = slice_of(lead);
      side == Side::Before ? run_before(kStepsOfLead, &slice) : run_after(kStepsOfLead, &slice);
    }
  }
  if (in_after_) return finding();

  // A differing value is often the mark of a plainer fault, so a few more elements are tried after one.
  const std::vector<Probe> likely = likely_probes(leads);
  const std::int64_t start = budget_.steps;
  for (const Probe& probe : likely) {
    if (!difference_ || start - budget_.steps < kStepsOfLine / 4) run_probe(probe);
  }
  if (!thorough || likely.empty() || difference_ || in_after_) return finding();

  const std::int64_t steps_of_element = (start - budget_.steps) / std::ssize(likely) + 1;
  std::vector<Probe> more = first_written(before_);
  if (after_) std::ranges::copy(first_written(*after_), std::back_inserter(more));
  for (const std::size_t param : outputs()) {
    // Neighbours share most of their work.
    const std::int64_t count = std::max<std::int64_t>(4 * kStepsOfLine / steps_of_element, 2);
    std::ranges::copy(lines_through(param, setting_.inputs[param].shape, count, setting_.seed),
                      std::back_inserter(more));
  }
  for (auto probe = more.begin(); probe != more.end() && !difference_; ++probe) {
    if (std::ranges::count(likely, *probe) == 0 && std::find(more.begin(), probe, *probe) == probe)
      run_probe(*probe);
  }
  return finding();
}

// A difference counts only if it shows both on a machine, where the user will look for it, and with floats
// read as real numbers, where the order of a sum cannot cause it.
void Trial::compare(const Execution& before, const Execution& after, const std::vector<Probe>& probes,
                    Slice* before_slice, Slice* after_slice) {
  constexpr double kPlainlyVisible = 0.02;
  const interp::RunOptions real{.real = problem_.real, .tolerate = [](const Fault&) { return true; }};
  Execution real_before, real_after;
  double best = 0;
  for (const Probe& probe : probes) {
    const Param& param = problem_.before.params[probe.param];
    const Type type = param.type();
    for (const std::int64_t index : probe.indices) {
      const std::int64_t moved = after_->layout(probe.param).from_before(index);
      const Value old = before.run->element(probe.param, index), now = after.run->element(probe.param, moved);
      if (!differ(type, old, now) || relative_difference(type, old, now) <= best) continue;
      if (!real_before.run) {
        real_before = before_.execute(real, before_slice);
        real_after = after_->execute(real, after_slice);
      }
      if (!real_before.complete || !real_after.complete) return;
      if (!differ(type, as_stored(type, real_before.run->element(probe.param, index)),
                  as_stored(type, real_after.run->element(probe.param, moved))))
        continue;
      const Shape element = interp::unflatten(index, setting_.inputs[probe.param].shape);
      const std::string summary =
          fmt::format("{} is {} before and {} after", interp::cell_name(param.name(), element),
                      value_text(type, old), value_text(type, now));
      difference_ = counterexample_of(Side::After, Fault{FaultKind::Value, summary, param.name(), element});
      if (const Stmt& check = after.outcome.failed_assert) {
        difference_->explanation.push_back(fmt::format("AFTER stops at `assert {}`{}",
                                                       to_string(check.as<Assume>()->condition),
                                                       place_text(check.pos())));
      }
      difference_->param = probe.param;
      difference_->before_value = interp::to_double(type, old);
      difference_->after_value = interp::to_double(type, now);
      best = relative_difference(type, old, now);
      if (best >= kPlainlyVisible) return;
    }
  }
}

Counterexample Trial::counterexample_of(Side side, Fault fault) const {
  return {.in = side,
          .fault = std::move(fault),
          .sizes = setting_.sizes,
          .seed = setting_.seed,
          .inputs = setting_.inputs};
}

Counterexample Trial::counterexample_of(Side side, const interp::Outcome& outcome) const {
  Counterexample result = counterexample_of(side, *outcome.fault);
  if (result.fault.kind == FaultKind::Race) result.explanation = explain_race(outcome);
  return result;
}

std::optional<Finding> Trial::finding() {
  std::optional<Counterexample>& own = in_after_ ? in_after_ : difference_;
  if (own && !in_before_) return Finding{Finding::Blame::AfterAlone, *own};
  if (!in_before_) return std::nullopt;
  Finding result{own ? Finding::Blame::Both : Finding::Blame::Before, own ? *own : *in_before_};
  if (own) {
    result.counterexample.explanation.push_back(
        fmt::format("BEFORE has a fault too: {}{}", in_before_->fault.summary,
                    place_text(in_before_->fault.instances.back().pos)));
  } else if (after_shares_fault_) {
    result.counterexample.explanation.emplace_back("AFTER has inherited it, and showed no fault of its own");
  }
  return result;
}

}  // namespace tirproof::detail::refute
