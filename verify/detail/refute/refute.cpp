// The order of the search: small sizes and small values first, then whole runs of larger programs, then the
// inputs that a difference may need. What it finds is shrunk, and explained.
#include "verify/detail/refute/refute.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iterator>
#include <map>
#include <utility>

#include "ir/core/evaluation.h"
#include "verify/detail/refute/explain.h"
#include "verify/detail/refute/provenance.h"
#include "verify/detail/refute/sizes.h"
#include "verify/detail/refute/trial.h"

namespace tirproof::detail {
namespace refute {
namespace {

constexpr double kCheapRun = 150'000;
constexpr double kLongRun = 24'000'000;
constexpr std::int64_t kStepsOfStage = 30'000'000;
constexpr std::int64_t kStepsOfShrinking = 4'000'000;
constexpr std::int64_t kStepsOfReseeding = 1'000'000;
constexpr std::uint64_t kMaxRounds = 8;
constexpr std::size_t kMaxLeads = 16;

enum class Effort : std::uint8_t { Brief, Thorough, Whole };

class Search {
public:
  Search(const Problem& problem, const std::vector<Lead>& leads, const Deadline& deadline)
      : problem_(problem), budget_{0, deadline} {
    for (const Lead& lead : leads) {
      if (leads_.size() < kMaxLeads && (problem.after || lead.side == Side::Before)) leads_.push_back(lead);
    }
  }

  std::optional<Counterexample> run() {
    const std::vector<Sizes> candidates = candidate_sizes(problem_, leads_);
    for (const auto stage : {&Search::try_sizes, &Search::try_whole, &Search::try_styles, &Search::try_spikes,
                             &Search::try_stray_indices, &Search::try_seeds}) {
      budget_.steps = kStepsOfStage;
      (this->*stage)(candidates);
      if (best_ && (best_->blame != Finding::Blame::Before || !problem_.after)) break;
    }
    if (!best_) return std::nullopt;
    magnify();
    shrink();
    budget_.steps = kStepsOfStage;
    if (best_->counterexample.fault.kind == FaultKind::Value)
      explain_difference(problem_, budget_, best_->counterexample);
    return std::move(best_->counterexample);
  }

private:
  /// What has been learnt at one choice of sizes.
  struct Known {
    IndexRoom room;
    double cost = 0;
  };

  bool done() const {
    return (best_ && (best_->blame == Finding::Blame::AfterAlone || !problem_.after)) || budget_.spent();
  }

  /// Empty if the setting is no valid input.
  template <typename Use>
  auto with_trial(const Setting& setting, const Use& use)
      -> std::optional<decltype(use(std::declval<Trial&>()))> {
    try {
      Trial trial(problem_, setting, budget_);
      known_[setting.sizes].cost = trial.cost();
      return use(trial);
    } catch (const InvalidSetting&) {
      return std::nullopt;
    } catch (const InputError&) {
      return std::nullopt;
    }
  }

  /// False if the setting is no valid input.
  bool examine(const Setting& setting, Effort effort, std::optional<Finding>& found) {
    try {
      const auto result = with_trial(setting, [&](Trial& trial) {
        if (effort == Effort::Whole || trial.cost() <= kCheapRun) return trial.run_whole();
        return trial.run_parts(leads_at(setting.sizes), effort == Effort::Thorough);
      });
      if (result) found = *result;
      return result.has_value();
    } catch (const Unsupported&) {
      return true;
    }
  }

  std::vector<Lead> leads_at(const Sizes& sizes) const {
    std::vector<Lead> leads;
    std::ranges::copy_if(leads_, std::back_inserter(leads),
                         [&](const Lead& lead) { return agrees_with(sizes, lead); });
    return leads;
  }

  std::optional<Setting> setting_at(const Sizes& sizes, Style style, IndexRoom room) const {
    try {
      return make_setting(problem_, sizes, style, round_ * kStyleCount + static_cast<int>(style), room);
    } catch (const InputError&) {
      // An extent overflows at these sizes.
      return std::nullopt;
    }
  }

  std::optional<Finding> attempt(const Sizes& sizes, Style style, Effort effort) {
    const bool first = !known_.contains(sizes) || style == Style::SmallIntegers;
    std::optional<Finding> found;
    for (const IndexRoom& room : first ? index_rooms(problem_, sizes) : std::vector{known_[sizes].room}) {
      const std::optional<Setting> setting = setting_at(sizes, style, room);
      if (!setting || budget_.spent()) break;
      if (!examine(*setting, effort, found)) continue;
      known_[sizes].room = room;
      break;
    }
    return found;
  }

  void keep(std::optional<Finding> found, Style style) {
    if (!found || (best_ && found->blame <= best_->blame)) return;
    best_ = std::move(found);
    best_style_ = style;
    best_round_ = round_;
  }

  void try_sizes(const std::vector<Sizes>& candidates) {
    for (const Sizes& sizes : candidates) {
      for (const Style style : {Style::SmallIntegers, Style::Positive}) {
        if (done()) return;
        keep(attempt(sizes, style, style == Style::SmallIntegers ? Effort::Thorough : Effort::Brief), style);
      }
    }
  }

  void try_whole(const std::vector<Sizes>& candidates) {
    for (const Sizes& sizes : candidates) {
      const double cost = known_.contains(sizes) ? known_[sizes].cost : 0;
      if (done() || cost <= kCheapRun || cost > std::min(kLongRun, static_cast<double>(budget_.steps)))
        continue;
      // Checking a difference takes a second run.
      const auto reserve = static_cast<std::int64_t>(cost);
      budget_.steps += reserve;
      keep(attempt(sizes, Style::SmallIntegers, Effort::Whole), Style::SmallIntegers);
      budget_.steps -= reserve;
    }
  }

  /// The sizes at which to try many inputs: the smallest, those of the leads, and the largest that are cheap.
  std::vector<Sizes> favourites(const std::vector<Sizes>& candidates) {
    constexpr std::size_t kSmallest = 3, kMost = 6;
    std::vector<Sizes> chosen;
    const Sizes* largest = nullptr;
    for (const Sizes& sizes : candidates) {
      if (!known_.contains(sizes)) continue;
      const auto is_its = [&](const Lead& lead) { return !lead.sizes.empty() && agrees_with(sizes, lead); };
      const double cost = known_[sizes].cost;
      if (chosen.size() < (std::ranges::any_of(leads_, is_its) ? kMost : kSmallest)) {
        chosen.push_back(sizes);
      } else if (cost <= kCheapRun && (!largest || cost > known_[*largest].cost)) {
        largest = &sizes;
      }
    }
    if (largest) chosen.push_back(*largest);
    return chosen;
  }

  void try_styles(const std::vector<Sizes>& candidates) {
    try_styles_at(favourites(candidates), Style::Fractions);
  }

  void try_styles_at(const std::vector<Sizes>& chosen, Style first) {
    for (int number = static_cast<int>(first); number < kStyleCount; ++number) {
      const auto style = static_cast<Style>(number);
      for (const Sizes& sizes : chosen) {
        if (!done()) keep(attempt(sizes, style, Effort::Brief), style);
      }
    }
  }

  /// A small program has few elements to draw, so one seed may miss what a few more find.
  void try_seeds(const std::vector<Sizes>& candidates) {
    const std::vector<Sizes> chosen = favourites(candidates);
    budget_.steps = kStepsOfReseeding;
    while (!chosen.empty() && !done() && ++round_ < kMaxRounds) try_styles_at(chosen, Style::SmallIntegers);
  }

  /// An input that only one program uses for an element may not matter until it is the largest of many, as
  /// under a maximum.
  void try_spikes(const std::vector<Sizes>& candidates) {
    if (!problem_.after) return;
    for (const Sizes& sizes : favourites(candidates)) {
      const std::optional<Setting> plain = setting_at(sizes, Style::Positive, known_[sizes].room);
      if (!plain || done()) continue;
      for (const auto& [probe, input] : unshared_inputs(*plain)) {
        const Type type = problem_.before.params[input.first].type();
        const bool is_free =
            problem_.indexed_extents[input.first].empty() && !problem_.assumptions.facts_of(input.first);
        const Shape element = interp::unflatten(probe.indices[0], plain->inputs[probe.param].shape);
        leads_.insert(leads_.begin(), {Side::Before, FaultKind::Value, sizes,
                                       problem_.before.params[probe.param].buffer, element});
        for (const double spike : {100.0, -100.0, HUGE_VAL}) {
          if (done() || !is_free || (std::isinf(spike) && !is_float(type)) || type == Type::Bool) continue;
          Setting setting = *plain;
          setting.inputs[input.first].fixed[input.second] = spike;
          std::optional<Finding> found;
          examine(setting, Effort::Brief, found);
          keep(std::move(found), Style::Positive);
        }
        leads_.erase(leads_.begin());
      }
    }
  }

  /// An index that BEFORE never follows may be anything, so each in turn is put out of range.
  void try_stray_indices(const std::vector<Sizes>& candidates) {
    constexpr std::int64_t kAtEachEnd = 8;
    if (!problem_.after) return;
    for (const Sizes& sizes : favourites(candidates)) {
      const std::optional<Setting> plain = setting_at(sizes, Style::SmallIntegers, known_[sizes].room);
      for (std::size_t param = 0; plain && param < plain->inputs.size(); ++param) {
        if (problem_.indexed_extents[param].empty() || problem_.assumptions.facts_of(param)) continue;
        const std::int64_t count = interp::count_of(plain->inputs[param].shape);
        const Type type = problem_.before.params[param].type();
        for (std::int64_t i = 0; i < std::min(count, 2 * kAtEachEnd) && !done(); ++i) {
          Setting setting = *plain;
          setting.inputs[param].fixed[i % 2 == 0 ? count - 1 - i / 2 : i / 2] =
              static_cast<double>(is_signed(type) ? -1 : std::min(max_value(type), max_value(Type::Int32)));
          std::optional<Finding> found;
          examine(setting, Effort::Brief, found);
          keep(std::move(found), Style::SmallIntegers);
        }
      }
    }
  }

  std::vector<std::pair<Probe, InputCell>> unshared_inputs(const Setting& setting) {
    std::vector<std::pair<Probe, InputCell>> found;
    try {
      with_trial(setting, [&](Trial& trial) {
        for (const Probe& probe : trial.likely_probes(leads_at(setting.sizes))) {
          const Provenance before(trial.runner(Side::Before), probe.param, probe.indices[0]);
          const Provenance after(trial.runner(Side::After), probe.param, probe.indices[0]);
          for (const auto& only : {before.inputs_not_in(after), after.inputs_not_in(before)}) {
            if (!only.empty()) found.emplace_back(probe, only.front());
          }
        }
        return true;
      });
    } catch (const Unsupported&) {
      return {};
    }
    return found;
  }

  /// A difference in the last digits looks like rounding, so inputs that show more of it are better.
  void magnify() {
    const auto is_faint = [](const Counterexample& found) {
      return found.fault.kind == FaultKind::Value &&
             std::abs(found.before_value - found.after_value) < 1e-4 * std::abs(found.before_value);
    };
    budget_.steps = kStepsOfShrinking;
    for (const Style style : {Style::Fractions, Style::Tiny, Style::Positive, Style::Negative}) {
      if (!is_faint(best_->counterexample) || budget_.spent()) return;
      std::optional<Finding> found = attempt(best_->counterexample.sizes, style, Effort::Brief);
      if (!found || found->blame < best_->blame || is_faint(found->counterexample)) continue;
      best_.reset();
      keep(std::move(found), style);
    }
  }

  /// Counts up while that is cheap, since a fault may come and go with a remainder, and then bisects.
  void shrink() {
    constexpr std::int64_t kCounted = 64;
    round_ = best_round_;
    for (std::size_t i = 0; i < problem_.unknowns.size(); ++i) {
      const std::string& name = problem_.unknowns[i].name();
      const std::int64_t sign = best_->counterexample.sizes.at(name) < 0 ? -1 : 1;
      const auto fails_at = [&](std::int64_t magnitude) {
        Sizes sizes = best_->counterexample.sizes;
        sizes[name] = sign * magnitude;
        if (!is_admissible(problem_, sizes)) return false;
        std::optional<Finding> found = attempt(sizes, best_style_, Effort::Thorough);
        if (!found || found->blame < best_->blame) return false;
        const FaultKind kind = best_->counterexample.fault.kind;
        if (found->counterexample.fault.kind == FaultKind::Value && kind != FaultKind::Value) return false;
        best_ = std::move(found);
        return true;
      };
      std::int64_t low = i < problem_.before.sizes.size() ? 1 : 0,
                   high = sign * std::max(best_->counterexample.sizes.at(name), -Interval::kMax);
      budget_.steps = kStepsOfShrinking;
      for (; low < std::min(high, kCounted) && !budget_.spent(); ++low) {
        if (fails_at(low)) high = low;
      }
      budget_.steps = 4 * kStepsOfShrinking;
      while (low < high && !budget_.spent()) {
        const std::int64_t middle = low + (high - low) / 2;
        if (fails_at(middle)) {
          high = middle;
        } else {
          low = middle + 1;
        }
      }
    }
  }

  const Problem& problem_;
  std::vector<Lead> leads_;
  Budget budget_;
  std::map<Sizes, Known> known_;
  std::optional<Finding> best_;
  Style best_style_ = Style::SmallIntegers;
  /// Each round draws other inputs in every style.
  std::uint64_t round_ = 0;
  std::uint64_t best_round_ = 0;
};

std::optional<Counterexample> search(const Function& before, const Function* after,
                                     const std::vector<Lead>& leads, const ProveOptions& options,
                                     const Deadline& deadline) {
  try {
    // What the runs report points into these.
    const Function first = with_explicit_evaluation(before),
                   second = after ? with_explicit_evaluation(*after) : first;
    const Problem problem(first, after ? &second : nullptr, options);
    return Search(problem, leads, deadline).run();
  } catch (const Unsupported&) {
    return std::nullopt;
  }
}

}  // namespace
}  // namespace refute

std::optional<Counterexample> find_counterexample(const Function& before, const Function& after,
                                                  const std::vector<Lead>& leads, const ProveOptions& options,
                                                  const Deadline& deadline) {
  return refute::search(before, &after, leads, options, deadline);
}

std::optional<Counterexample> find_fault(const Function& function, const std::vector<Lead>& leads,
                                         const ProveOptions& options, const Deadline& deadline) {
  return refute::search(function, nullptr, leads, options, deadline);
}

}  // namespace tirproof::detail
