#include "harness/sweep/detail/schedules/draft.h"

#include "harness/sweep/detail/cases/legality.h"

namespace tirproof::detail::sweep {

Value Draft::step(std::string primitive, const Value::List& arguments, Value::Dict keywords) {
  const std::size_t steps = schedule_.steps().size();
  if (steps >= most_steps_) throw DeadEnd{};
  const std::size_t kept = actions_.size();
  try {
    actions_.push_back({primitive, designate(function(), arguments).get<Value::List>(), std::move(keywords)});
    if (watcher) watcher(actions_);
    previous_ = perform(schedule_, actions_.back(), previous_);
  } catch (const InputError&) {
    actions_.resize(kept);
    refused_.push_back(std::move(primitive));
    throw DeadEnd{};
  }
  if (schedule_.steps().size() > steps &&
      !is_surely_legal(schedule_.trace(), schedule_.steps().back().before))
    ++doubtful_steps_;
  return previous_;
}

Stmt Draft::any_block(const Test& test) {
  std::vector<Stmt> blocks;
  visit(function().root().body, [&](const Stmt& stmt) {
    if (stmt.as<Block>() != nullptr && (!test || test(stmt))) blocks.push_back(stmt);
  });
  return dice.pick(blocks);
}

Stmt Draft::any_loop(const Test& test) {
  std::vector<Stmt> loops;
  visit(function().body, [&](const Stmt& stmt) {
    if (stmt.as<For>() == nullptr || (test && !test(stmt)) || sched::outer_blocks(stmt).empty()) return;
    // Loops of one iteration pile up, and little can go wrong with them.
    loops.insert(loops.end(), stmt.as<For>()->extent.is_int(1) ? 1 : 4, stmt);
  });
  return dice.pick(loops);
}

Stmt Draft::likely_loop(const Test& test) { return dice.percent(85) ? any_loop(test) : any_loop(); }

std::int64_t Draft::factor_for(const Stmt& loop) {
  const std::int64_t extent = loop.as<For>()->extent.as_int().value_or(8);
  if (dice.percent(50)) return dice.percent(90) ? dice.between(2, 5) : dice.pick({1, 8, 16});
  std::vector<std::int64_t> divisors;
  for (std::int64_t divisor = 2; divisor < std::min<std::int64_t>(extent, 65); ++divisor) {
    if (extent % divisor == 0) divisors.push_back(divisor);
  }
  return divisors.empty() ? 2 : dice.pick(divisors);
}

LoopRef Draft::fuse(const std::vector<Stmt>& loops) {
  if (loops.empty()) throw DeadEnd{};
  Value::List references;
  for (const Stmt& stmt : loops) references.emplace_back(loop(stmt));
  return (loops.size() == 1 ? references[0] : step("fuse", references)).get<LoopRef>();
}

std::string Draft::any_scope() {
  return gpu ? dice.pick({"global", "local", "shared"}) : dice.pick({"global", "global", "local"});
}

bool is_plain(const Stmt& loop) {
  return loop.as<For>()->kind != LoopKind::ThreadBinding && loop.as<For>()->annotations.empty();
}

std::vector<Stmt> nest_from(const Stmt& loop) {
  std::vector<Stmt> nest;
  for (Stmt next = loop; next.as<For>() != nullptr; next = nest.back().as<For>()->body) nest.push_back(next);
  return nest;
}

bool has_init(const Stmt& block) { return static_cast<bool>(block.as<Block>()->init); }

}  // namespace tirproof::detail::sweep
