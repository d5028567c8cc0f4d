// Which candidate to try next: a fast one with a few decisions changed. A decision is changed more often once
// that has gained, and less often once it has lost much.
#pragma once

#include <random>
#include <set>

#include "harness/tune/detail/search/candidates.h"

namespace tirproof::detail::tune {

struct Mutation {
  Overrides overrides;
  std::vector<std::string> changed;
};

class Mutator {
public:
  /// A `sampled` space also gets fresh draws of its whole script. The decisions of `fixed` are never changed.
  Mutator(std::uint64_t seed, bool sampled, Overrides fixed)
      : random_(seed), sampled_(sampled), fixed_(std::move(fixed)) {}

  /// The place of the next parent among so many, the fastest first.
  std::size_t pick_parent(std::size_t count);
  /// Nothing if all that it thinks of have been tried.
  std::optional<Mutation> mutate(const Candidate& parent);
  void mark_tried(const Overrides& overrides) { tried_.insert(overrides); }
  /// `slowdown` is the child's time over the parent's, and nothing if it was not timed.
  void learn(const Mutation& mutation, std::optional<double> slowdown);

private:
  Mutation draw(const Candidate& parent);
  std::int64_t another_value(const Decision& decision);
  bool chance(double probability) { return std::bernoulli_distribution(probability)(random_); }

  std::mt19937_64 random_;
  bool sampled_;
  Overrides fixed_;
  std::set<Overrides> tried_;
  /// The binary logarithm of each decision's weight.
  std::map<std::string, int> promise_;
};

}  // namespace tirproof::detail::tune
