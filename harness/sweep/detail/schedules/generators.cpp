#include "harness/sweep/detail/schedules/generators.h"

#include <rapidcheck.h>

#include <algorithm>
#include <cmath>

namespace tirproof::detail::sweep {
namespace {

/// RapidCheck's full size: at it, numbers take their whole range.
constexpr int kFullSize = rc::kNominalSize;
constexpr std::size_t kMostMutations = 14;

rc::Gen<bool> chance(int percent) {
  return rc::gen::map(rc::gen::inRange(0, 100), [=](int roll) { return roll < percent; });
}

rc::Gen<Sizes> shape(const SweptProgram& program, bool wide) {
  return rc::gen::exec([&program, wide] {
    constexpr int kMostTries = 200;
    constexpr int kTriesBeforeNarrowing = 24;
    Sizes sizes;
    for (int tries = 0; tries < kMostTries; ++tries) {
      // With many dimensions almost every shape is too large, until each one's share is lowered.
      const double share = most_volume(wide) / std::pow(1.5, std::max(0, tries - kTriesBeforeNarrowing));
      double volume = 1;
      for (const Dimension& dimension : program.dimensions) {
        std::vector<std::int64_t> values = dimension.candidates(wide);
        std::erase_if(values,
                      [&](std::int64_t value) { return dimension.volume(value) > std::max(share, 2.0); });
        const std::int64_t size =
            dimension.given.size() == 1 ? values[0] : *rc::gen::elementOf(std::move(values));
        sizes[dimension.name] = size;
        volume *= dimension.volume(size);
      }
      if (volume <= most_volume(wide) && program.fits(sizes)) break;
    }
    return sizes;
  });
}

rc::Gen<PlannedMutation> mutation(bool gpu, bool for_lowering) {
  const auto weighted = weighted_mutations(gpu, for_lowering);
  return rc::gen::apply(
      [weighted](std::size_t drawn, std::uint64_t seed) { return PlannedMutation{weighted[drawn], seed}; },
      rc::gen::inRange<std::size_t>(0, weighted.size()), rc::gen::arbitrary<std::uint64_t>());
}

rc::Gen<Plan> plan(std::span<const SweptProgram> programs, const PlanOptions& options, std::uint64_t turn) {
  return rc::gen::exec([programs, &options, turn] {
    Plan plan{.program = *rc::gen::inRange<std::size_t>(0, programs.size())};
    rc::Gen<Sizes> sizes = shape(programs[plan.program], options.wide);
    if (options.shapes_in_turn != 0) {
      const rc::Random::Key key{turn, plan.program,
                                *rc::gen::inRange<std::uint64_t>(0, options.shapes_in_turn), 1};
      sizes = rc::gen::just(sizes(rc::Random(key), kFullSize).value());
    }
    plan.test_case = {
        .sizes = *sizes, .optimize = *chance(3), .old_dialect = *chance(30), .json_trace = *chance(30)};
    plan.gpu = *chance(options.gpu_percent);
    plan.keeps_illegal = *chance(options.illegal_percent);
    plan.mutations = *rc::gen::container<std::vector<PlannedMutation>>(
        *rc::gen::inRange<std::size_t>(2, kMostMutations + 1), mutation(plan.gpu, options.for_lowering));
    return plan;
  });
}

rc::Seq<TestCase> smaller(const TestCase& test_case, const SweptProgram& program) {
  std::vector<TestCase> simpler;
  if (test_case.optimize) simpler.emplace_back(test_case).optimize = false;
  for (Sizes& sizes : smaller_shapes(test_case.sizes, program))
    simpler.emplace_back(test_case).sizes = std::move(sizes);
  for (std::size_t i = 0; i < test_case.actions.size(); ++i) {
    if (!test_case.actions[i].keywords.empty()) simpler.emplace_back(test_case).actions[i].keywords.clear();
  }
  const auto with_actions = [test_case](std::vector<Action> actions) {
    TestCase shorter = test_case;
    shorter.actions = std::move(actions);
    return shorter;
  };
  return rc::seq::concat(rc::seq::map(rc::seq::fromContainer(fewer_actions(test_case.actions)), with_actions),
                         rc::seq::fromContainer(std::move(simpler)));
}

void attempt(void (*mutation)(ScheduleBuilder&), ScheduleBuilder& builder) {
  try {
    mutation(builder);
  } catch (const Discard&) {  // NOLINT(bugprone-empty-catch)
  }
}

enum class Effect : std::uint8_t { Harmless, Breaks, Unusable };

// Surely legal steps are taken for harmless unseen, or the interpreter would hide the primitives' bugs.
Effect effect_of(const ScheduleBuilder& earlier, const ScheduleBuilder& now, const SizedProgram& sized,
                 double most_cost) {
  if (now.schedule().steps().size() == earlier.schedule().steps().size()) return Effect::Harmless;
  if (sized.cost_of(now.function()) > most_cost) return Effect::Unusable;
  if (now.unverified_steps() == earlier.unverified_steps()) return Effect::Harmless;
  try {
    return sized.integers().failure_of(now.function()) ? Effect::Breaks : Effect::Harmless;
  } catch (const Unsupported&) {
    // It has no meaning, as when two loops bind one thread axis with different extents.
    return Effect::Unusable;
  }
}

}  // namespace

Plan draw_plan(std::span<const SweptProgram> programs, const PlanOptions& options, std::uint64_t seed,
               std::int64_t index) {
  const rc::Random random(rc::Random::Key{seed, static_cast<std::uint64_t>(index), 0, 0});
  constexpr std::int64_t kCasesInTurn = 2000;
  return plan(programs, options, seed * 1000003 + static_cast<std::uint64_t>(index / kCasesInTurn))(random,
                                                                                                    kFullSize)
      .value();
}

Sizes draw_shape(const SweptProgram& program, bool wide, std::uint64_t seed, std::int64_t index,
                 int attempt) {
  const rc::Random::Key key{seed, static_cast<std::uint64_t>(index), static_cast<std::uint64_t>(attempt), 2};
  return shape(program, wide)(rc::Random(key), kFullSize).value();
}

std::vector<void (*)(ScheduleBuilder&)> weighted_mutations(bool gpu, bool for_lowering) {
  std::vector<void (*)(ScheduleBuilder&)> weighted;
  for (const std::vector<Mutation>& family :
       {loop_mutations(), block_mutations(), gpu_mutations(),
        for_lowering ? lowering_mutations() : std::vector<Mutation>{}}) {
    for (const Mutation& mutation : family)
      weighted.insert(weighted.end(), gpu ? mutation.gpu_weight : mutation.cpu_weight, mutation.apply);
  }
  return weighted;
}

ScheduleBuilder generate_schedule(const Plan& plan, const SizedProgram& sized, bool for_tvm,
                                  const ActionWatcher& watcher) {
  constexpr int kTriesOfAMutation = 3;
  constexpr std::size_t kStepsToBindTheRest = 5;
  const double most_cost = std::max(6000.0, 4 * sized.cost_of(sized.function()));
  ScheduleBuilder builder(sized.function(), plan.gpu, for_tvm);
  builder.watcher = watcher;
  try {
    if (plan.gpu) builder.limit_steps(kMostSteps - kStepsToBindTheRest);
    bool broken = false;
    for (const PlannedMutation& mutation : plan.mutations) {
      builder.rng = Rng(mutation.seed);
      ScheduleBuilder earlier = builder;
      for (int tries = 0; tries < kTriesOfAMutation && builder.actions().size() == earlier.actions().size();
           ++tries)
        attempt(mutation.apply, builder);
      const Effect effect = effect_of(earlier, builder, sized, most_cost);
      if (effect == Effect::Unusable || (effect == Effect::Breaks && !plan.keeps_illegal)) {
        earlier.refused() = std::move(builder.refused());
        builder = std::move(earlier);
      }
      // One mutation after the one that broke it may yet hide the fault, or mend it. TVM will have refused
      // most such mutations, so its schedule goes on.
      if (broken && !for_tvm) break;
      broken |= effect == Effect::Breaks && plan.keeps_illegal;
    }
    builder.limit_steps(kMostSteps);
    if (plan.gpu) attempt(bind_the_rest, builder);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it recurs when the case is run
  }
  return builder;
}

std::vector<Sizes> smaller_shapes(const Sizes& sizes, const SweptProgram& program) {
  std::vector<Sizes> shapes;
  for (const Dimension& dimension : program.dimensions) {
    const std::vector<std::int64_t>& given = dimension.given;
    const std::int64_t size = sizes.at(dimension.name);
    const std::int64_t rank =
        given.empty() ? size / dimension.step : std::ranges::lower_bound(given, size) - given.begin();
    // A fault that needs a remainder skips values, so halving alone would stop far above the least.
    constexpr std::int64_t kTriedInTurn = 18;
    std::vector<std::int64_t> ranks;
    for (std::int64_t low = given.empty() ? dimension.least : 0; low < std::min(rank, kTriedInTurn); ++low)
      ranks.push_back(low);
    for (std::int64_t gap = rank - kTriedInTurn; gap > 0; gap /= 2) ranks.push_back(rank - gap);
    for (const std::int64_t lower : ranks) {
      shapes.emplace_back(sizes)[dimension.name] = given.empty() ? lower * dimension.step : given[lower];
      if (!program.fits(shapes.back())) shapes.pop_back();
    }
  }
  return shapes;
}

// Runs of actions that halve in length, the last ones first since nothing depends on them. Few actions are
// worth trying in every run.
std::vector<std::vector<Action>> fewer_actions(const std::vector<Action>& actions) {
  constexpr std::ptrdiff_t kFew = 5;
  const bool few = std::ssize(actions) <= kFew;
  std::vector<std::vector<Action>> candidates;
  for (std::ptrdiff_t length = std::ssize(actions); length > 0; length = few ? length - 1 : length / 2) {
    for (std::ptrdiff_t end = std::ssize(actions); end >= length; end -= few ? 1 : length) {
      std::vector<Action>& kept = candidates.emplace_back(actions);
      kept.erase(kept.begin() + end - length, kept.begin() + end);
    }
  }
  return candidates;
}

TestCase shrink(const TestCase& test_case, const SweptProgram& program,
                const std::function<bool(const TestCase&)>& fails) {
  const auto tree =
      rc::shrinkable::shrinkRecur(test_case, [&](const TestCase& next) { return smaller(next, program); });
  return rc::shrinkable::findLocalMin(tree, fails).first;
}

}  // namespace tirproof::detail::sweep
