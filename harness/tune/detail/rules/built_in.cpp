#include <algorithm>

#include "harness/tune/detail/rules/rules.h"
#include "ir/core/visit.h"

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

bool is_all_serial(const Stmt& nest) {
  bool serial = true;
  visit(nest,
        [&](const Stmt& stmt) { serial &= !stmt.as<For>() || stmt.as<For>()->kind == LoopKind::Serial; });
  return serial;
}

/// Nothing is known of a nest that is no stage, so these steps stand only if they are proved.
void try_loop_kinds(Space& space, const Stmt& nest) {
  Schedule& schedule = space.schedule;
  const std::string function = schedule.function().name;
  visit(nest, [&](const Stmt& stmt) {
    const auto* loop = stmt.as<For>();
    if (loop == nullptr || loop->extent.is_int(1)) return;
    std::vector<const Block*> blocks;
    int loops = 0;
    visit(stmt, [&](const Stmt& inner) {
      if (inner.as<Block>() != nullptr) blocks.push_back(inner.as<Block>());
      loops += inner.as<For>() != nullptr ? 1 : 0;
    });
    const auto folds = [&](const Axis& axis) {
      return (axis.kind == AxisKind::Reduce || axis.kind == AxisKind::Scan) && uses(axis.binding, loop->var);
    };
    if (blocks.empty() || std::ranges::any_of(blocks[0]->axes, folds)) return;
    const LoopRef ref{function, loop->var};
    const std::string name = blocks[0]->name + "." + loop->var.name();
    if (loops == 1) {
      space.attempt(name + ".vectorize", [&] { return schedule.vectorize(ref), true; });
    } else if (stmt.same_as(nest) && space.machine.threads > 1) {
      space.attempt(name + ".parallel", [&] { return schedule.parallel(ref), true; });
    }
  });
}

}  // namespace

void apply_rules(Space& space, Rules rules) {
  const std::vector<Stmt> given = items_of(space.schedule.function().root().body);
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
  for (const Stmt& nest : items_of(space.schedule.function().root().body)) {
    if (std::ranges::count(given, nest.node(), &Stmt::node) != 0 && is_all_serial(nest))
      try_loop_kinds(space, nest);
  }
}

}  // namespace tirproof::detail::tune
