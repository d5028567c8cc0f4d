#include "harness/sweep/detail/schedules/generators.h"

#include <rapidcheck.h>

#include <algorithm>

namespace tirproof::detail::sweep {
namespace {

/// RapidCheck's full size: at it, numbers take their whole range.
constexpr int kFullSize = rc::kNominalSize;
constexpr std::size_t kMostMoves = 14;
/// The product of a case's sizes. Faults show at small shapes, and time goes with this.
constexpr double kMostVolume = 900;

rc::Gen<bool> chance(int percent) {
  return rc::gen::map(rc::gen::inRange(0, 100), [=](int roll) { return roll < percent; });
}

/// Each number is as likely as the times that it is here: 1, primes, and what tiles do and do not divide.
rc::Gen<std::int64_t> extent(const Dimension& dimension) {
  std::vector<std::int64_t> extents = {0, 1, 1, 2, 2,  3,  3,  4,  4,  4,  5,  5,  6,  6,
                                       7, 8, 8, 9, 10, 11, 12, 13, 16, 17, 19, 24, 32, 35};
  std::erase_if(extents,
                [&](std::int64_t value) { return value < dimension.least || value > dimension.most; });
  return rc::gen::elementOf(std::move(extents));
}

rc::Gen<Sizes> shape(const Program& program, const Sizes& fixed) {
  return rc::gen::exec([&] {
    constexpr int kMostTries = 200;
    Sizes sizes;
    for (int tries = 0; tries < kMostTries; ++tries) {
      double volume = 1;
      for (const Dimension& dimension : program.dimensions) {
        const auto given = fixed.find(dimension.name);
        sizes[dimension.name] = given != fixed.end() ? given->second : *extent(dimension);
        if (given == fixed.end()) volume *= std::max(1.0, static_cast<double>(sizes[dimension.name]));
      }
      if (volume <= kMostVolume && program.fits(sizes)) break;
    }
    return sizes;
  });
}

rc::Gen<PlannedMove> move(bool gpu, bool for_lowering) {
  std::vector<void (*)(Draft&)> urn;
  for (const std::vector<Move>& family :
       {loop_moves(), block_moves(), gpu_moves(), for_lowering ? lowering_moves() : std::vector<Move>{}}) {
    for (const Move& move : family) urn.insert(urn.end(), gpu ? move.gpu_weight : move.cpu_weight, move.play);
  }
  return rc::gen::apply(
      [urn](std::size_t drawn, std::uint64_t seed) { return PlannedMove{urn[drawn], seed}; },
      rc::gen::inRange<std::size_t>(0, urn.size()), rc::gen::arbitrary<std::uint64_t>());
}

rc::Gen<Plan> plan(std::span<const Program> programs, const PlanOptions& options, std::uint64_t turn) {
  return rc::gen::exec([programs, &options, turn] {
    Plan plan{.program = *rc::gen::inRange<std::size_t>(0, programs.size())};
    rc::Gen<Sizes> sizes = shape(programs[plan.program], options.fixed);
    if (options.shapes_in_turn != 0) {
      const rc::Random::Key key{turn, plan.program,
                                *rc::gen::inRange<std::uint64_t>(0, options.shapes_in_turn), 1};
      sizes = rc::gen::just(sizes(rc::Random(key), kFullSize).value());
    }
    plan.trial = {
        .sizes = *sizes, .optimize = *chance(3), .old_dialect = *chance(30), .json_trace = *chance(30)};
    plan.gpu = *chance(options.gpu_percent);
    plan.reckless = *chance(options.reckless_percent);
    plan.moves = *rc::gen::container<std::vector<PlannedMove>>(
        *rc::gen::inRange<std::size_t>(2, kMostMoves + 1), move(plan.gpu, options.for_lowering));
    return plan;
  });
}

// Runs of actions that halve in length, the last ones first since nothing depends on them. Few actions are
// worth trying in every run.
rc::Seq<std::vector<Action>> fewer(const std::vector<Action>& actions) {
  constexpr std::size_t kFew = 5;
  if (actions.size() <= kFew) return rc::shrink::removeChunks(actions);
  std::vector<std::vector<Action>> candidates;
  for (std::ptrdiff_t length = std::ssize(actions); length > 0; length /= 2) {
    for (std::ptrdiff_t end = std::ssize(actions); end >= length; end -= length) {
      std::vector<Action>& kept = candidates.emplace_back(actions);
      kept.erase(kept.begin() + end - length, kept.begin() + end);
    }
  }
  return rc::seq::fromContainer(std::move(candidates));
}

rc::Seq<Trial> smaller(const Trial& trial, const Program& program) {
  std::vector<Trial> simpler;
  if (trial.optimize) simpler.emplace_back(trial).optimize = false;
  for (const Dimension& dimension : program.dimensions) {
    rc::seq::forEach(rc::shrink::towards(trial.sizes.at(dimension.name), dimension.least),
                     [&](std::int64_t size) {
                       simpler.emplace_back(trial).sizes[dimension.name] = size;
                       if (!program.fits(simpler.back().sizes)) simpler.pop_back();
                     });
  }
  for (std::size_t i = 0; i < trial.actions.size(); ++i) {
    if (!trial.actions[i].keywords.empty()) simpler.emplace_back(trial).actions[i].keywords.clear();
  }
  const auto with_actions = [trial](std::vector<Action> actions) {
    Trial shorter = trial;
    shorter.actions = std::move(actions);
    return shorter;
  };
  return rc::seq::concat(rc::seq::map(fewer(trial.actions), with_actions),
                         rc::seq::fromContainer(std::move(simpler)));
}

}  // namespace

Plan draw_plan(std::span<const Program> programs, const PlanOptions& options, std::uint64_t seed,
               std::int64_t index) {
  const rc::Random random(rc::Random::Key{seed, static_cast<std::uint64_t>(index), 0, 0});
  constexpr std::int64_t kCasesInTurn = 2000;
  return plan(programs, options, seed * 1000003 + static_cast<std::uint64_t>(index / kCasesInTurn))(random,
                                                                                                    kFullSize)
      .value();
}

Trial shrink(const Trial& trial, const Program& program, const std::function<bool(const Trial&)>& fails) {
  const auto tree =
      rc::shrinkable::shrinkRecur(trial, [&](const Trial& next) { return smaller(next, program); });
  return rc::shrinkable::findLocalMin(tree, fails).first;
}

}  // namespace tirproof::detail::sweep
