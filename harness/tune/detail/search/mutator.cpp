#include "harness/tune/detail/search/mutator.h"

#include <algorithm>
#include <cmath>

#include "harness/tune/detail/space/sampled.h"

namespace tirproof::detail::tune {

std::size_t Mutator::pick_parent(std::size_t count) {
  return std::geometric_distribution<std::size_t>(0.6)(random_) % count;
}

std::optional<Mutation> Mutator::mutate(const Candidate& parent) {
  constexpr int kDraws = 50;
  for (int i = 0; i < kDraws; ++i)
    if (Mutation mutation = draw(parent); tried_.insert(mutation.overrides).second) return mutation;
  return {};
}

Mutation Mutator::draw(const Candidate& parent) {
  constexpr std::size_t kFirstDraws = 12;
  if (sampled_ && (tried_.size() < kFirstDraws || chance(0.2)))
    return {{{kSeed, static_cast<std::int64_t>(random_() >> 33)}}};
  Mutation mutation{parent.overrides};
  std::erase_if(mutation.overrides, [&](const auto& override) {
    return !fixed_.contains(override.first) &&
           std::ranges::count(parent.decisions, override.first, &Decision::name) == 0;
  });
  std::vector<double> weights;
  for (const Decision& decision : parent.decisions) {
    const bool free = decision.candidates.size() > 1 && !fixed_.contains(decision.name);
    weights.push_back(free ? std::exp2(promise_[decision.name]) * std::log2(decision.candidates.size()) : 0);
  }
  while (std::ranges::any_of(weights, [](double weight) { return weight > 0; }) &&
         (mutation.changed.empty() || chance(0.3))) {
    const std::size_t i = std::discrete_distribution<std::size_t>(weights.begin(), weights.end())(random_);
    weights[i] = 0;
    mutation.overrides[parent.decisions[i].name] = another_value(parent.decisions[i]);
    mutation.changed.push_back(parent.decisions[i].name);
  }
  return mutation;
}

std::int64_t Mutator::another_value(const Decision& decision) {
  const std::ptrdiff_t now =
      std::ranges::find(decision.candidates, decision.value) - decision.candidates.begin();
  std::vector<double> weights;
  for (std::ptrdiff_t i = 0; i < std::ssize(decision.candidates); ++i)
    weights.push_back(i == now ? 0 : 1.0 / static_cast<double>(std::abs(i - now)));
  return decision
      .candidates[std::discrete_distribution<std::size_t>(weights.begin(), weights.end())(random_)];
}

void Mutator::learn(const Mutation& mutation, std::optional<double> slowdown) {
  const int gain = slowdown && *slowdown < 0.98 ? 1 : !slowdown || *slowdown > 1.3 ? -1 : 0;
  // Of several changes, it is not known which did the harm.
  if (gain < 0 && mutation.changed.size() > 1) return;
  for (const std::string& name : mutation.changed) promise_[name] = std::clamp(promise_[name] + gain, -4, 2);
}

}  // namespace tirproof::detail::tune
