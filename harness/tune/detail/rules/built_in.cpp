#include <algorithm>

#include "harness/tune/detail/rules/rules.h"

namespace tirproof::detail::tune {
namespace {

struct NamedRule {
  const char* name;
  Rule rule;
  bool for_contractions = false;
  bool consumers_first = false;
};

// Each rule is offered every stage that the rules above it have left.
constexpr NamedRule kRules[] = {
    {"inline", inline_elementwise},
    {.name = "chain", .rule = schedule_chain, .for_contractions = true},
    {.name = "contraction", .rule = schedule_contraction, .for_contractions = true},
    {"inline_into_reduction", inline_into_reduction},
    {"share", share_reduction},
    {.name = "fuse", .rule = fuse_producers, .consumers_first = true},
    {"loops", schedule_alone},
};

}  // namespace

void apply_rules(Space& space, Rules rules) {
  std::vector<Stmt> others = items_of(space.schedule.function().root().body);
  std::erase_if(others, [&](const Stmt& nest) { return is_stage(space.schedule.function(), nest); });
  for (const NamedRule& each : kRules) {
    if (each.for_contractions && rules == Rules::WithoutContractions) continue;
    std::vector<Stage> stages = space.stages();
    if (each.consumers_first) std::ranges::reverse(stages);
    for (const Stage& listed : stages) {
      // The rule may have changed it along with an earlier one.
      if (const std::optional<Stage> stage = space.stage(listed.block))
        space.attempt(
            stage->block.name + "." + each.name, [&] { return each.rule(space, *stage); },
            /*needed=*/each.rule == schedule_alone);
    }
  }
  for (const Stmt& nest : others) schedule_in_place(space, nest);
}

}  // namespace tirproof::detail::tune
