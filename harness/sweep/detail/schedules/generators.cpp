#include "harness/sweep/detail/schedules/generators.h"

#include <rapidcheck.h>

#include <algorithm>

namespace tirproof::detail::sweep {
namespace {

/// RapidCheck's full size: at it, numbers take their whole range.
constexpr int kFullSize = rc::kNominalSize;
constexpr std::size_t kMostMutations = 14;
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

rc::Gen<Sizes> shape(const SweptProgram& program, const Sizes& fixed) {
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

rc::Gen<PlannedMutation> mutation(bool gpu, bool for_lowering) {
  std::vector<void (*)(ScheduleBuilder&)> weighted;
  for (const std::vector<Mutation>& family :
       {loop_mutations(), block_mutations(), gpu_mutations(),
        for_lowering ? lowering_mutations() : std::vector<Mutation>{}}) {
    for (const Mutation& mutation : family)
      weighted.insert(weighted.end(), gpu ? mutation.gpu_weight : mutation.cpu_weight, mutation.apply);
  }
  return rc::gen::apply(
      [weighted](std::size_t drawn, std::uint64_t seed) { return PlannedMutation{weighted[drawn], seed}; },
      rc::gen::inRange<std::size_t>(0, weighted.size()), rc::gen::arbitrary<std::uint64_t>());
}

rc::Gen<Plan> plan(std::span<const SweptProgram> programs, const PlanOptions& options, std::uint64_t turn) {
  return rc::gen::exec([programs, &options, turn] {
    Plan plan{.program = *rc::gen::inRange<std::size_t>(0, programs.size())};
    rc::Gen<Sizes> sizes = shape(programs[plan.program], options.fixed);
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

rc::Seq<TestCase> smaller(const TestCase& test_case, const SweptProgram& program) {
  std::vector<TestCase> simpler;
  if (test_case.optimize) simpler.emplace_back(test_case).optimize = false;
  for (const Dimension& dimension : program.dimensions) {
    rc::seq::forEach(rc::shrink::towards(test_case.sizes.at(dimension.name), dimension.least),
                     [&](std::int64_t size) {
                       simpler.emplace_back(test_case).sizes[dimension.name] = size;
                       if (!program.fits(simpler.back().sizes)) simpler.pop_back();
                     });
  }
  for (std::size_t i = 0; i < test_case.actions.size(); ++i) {
    if (!test_case.actions[i].keywords.empty()) simpler.emplace_back(test_case).actions[i].keywords.clear();
  }
  const auto with_actions = [test_case](std::vector<Action> actions) {
    TestCase shorter = test_case;
    shorter.actions = std::move(actions);
    return shorter;
  };
  return rc::seq::concat(rc::seq::map(fewer(test_case.actions), with_actions),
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

TestCase shrink(const TestCase& test_case, const SweptProgram& program,
                const std::function<bool(const TestCase&)>& fails) {
  const auto tree =
      rc::shrinkable::shrinkRecur(test_case, [&](const TestCase& next) { return smaller(next, program); });
  return rc::shrinkable::findLocalMin(tree, fails).first;
}

}  // namespace tirproof::detail::sweep
