#include "harness/report/detail/estimate.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "harness/report/detail/tables.h"

namespace tirproof::detail::report {
namespace {

constexpr std::size_t kDraws = 1000;
/// Even the whole range of four samples misses the true median one time in eight.
constexpr std::size_t kFewestSamples = 5;

}  // namespace

std::optional<Interval> Estimate::interval() const {
  if (draws.empty()) return std::nullopt;
  std::vector<double> sorted = draws;
  const auto low = sorted.begin() + kDraws / 40;
  const auto high = sorted.end() - 1 - kDraws / 40;
  std::ranges::nth_element(sorted, low);
  std::nth_element(low + 1, high, sorted.end());
  return Interval{std::min(*low, value), std::max(*high, value)};
}

Estimate estimate_median(double median, std::vector<double> samples, std::string_view name) {
  Estimate estimate{median};
  const std::size_t count = samples.size();
  if (count < kFewestSamples) return estimate;
  std::ranges::sort(samples);
  if (!(samples.front() > 0)) return estimate;
  const std::vector<unsigned char> letters(name.begin(), name.end());
  std::seed_seq seed(letters.begin(), letters.end());
  std::mt19937 random(seed);
  std::vector<std::size_t> picks;
  for (std::size_t draw = 0; draw < kDraws; ++draw) {
    picks.assign(count, 0);
    for (std::size_t i = 0; i < count; ++i) ++picks[random() % count];
    const auto ranked = [&](std::size_t rank) {
      std::size_t place = 0;
      while (rank >= picks[place]) rank -= picks[place++];
      return samples[place];
    };
    estimate.draws.push_back((ranked((count - 1) / 2) + ranked(count / 2)) / 2);
  }
  return estimate;
}

Estimate operator/(const Estimate& a, const Estimate& b) {
  Estimate ratio{a.value / b.value};
  for (std::size_t i = 0; i < std::min(a.draws.size(), b.draws.size()); ++i)
    ratio.draws.push_back(a.draws[i] / b.draws[i]);
  return ratio;
}

Estimate operator/(double a, Estimate b) {
  b.value = a / b.value;
  for (double& draw : b.draws) draw = a / draw;
  return b;
}

Estimate operator*(double a, Estimate b) {
  b.value *= a;
  for (double& draw : b.draws) draw *= a;
  return b;
}

Estimate geometric_mean(const std::vector<Estimate>& estimates) {
  const double share = 1 / static_cast<double>(estimates.size());
  Estimate mean{1, std::vector<double>(kDraws, 1)};
  for (const Estimate& estimate : estimates) {
    mean.value *= std::pow(estimate.value, share);
    if (estimate.draws.empty()) mean.draws.clear();
    for (std::size_t i = 0; i < mean.draws.size(); ++i) mean.draws[i] *= std::pow(estimate.draws[i], share);
  }
  return mean;
}

Cell estimate_cell(const Estimate& estimate) {
  Cell cell = figure_cell(estimate.value);
  cell.interval = estimate.interval();
  // A baseline's speed over its own is 1 in every draw.
  if (cell.interval && cell.interval->low == 1 && cell.interval->high == 1) cell.interval.reset();
  return cell;
}

}  // namespace tirproof::detail::report
