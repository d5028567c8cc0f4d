#include "harness/sweep/detail/schedules/schedule_builder.h"

#include "harness/sweep/detail/cases/legality.h"

namespace tirproof::detail::sweep {

Value ScheduleBuilder::step(std::string primitive, const Value::List& arguments, Value::Dict keywords) {
  const std::size_t steps = schedule_.steps().size();
  if (steps >= most_steps_) throw Discard{};
  const std::size_t kept = actions_.size();
  try {
    actions_.push_back({primitive, by_name(function(), arguments).get<Value::List>(), std::move(keywords)});
    if (watcher) watcher(actions_);
    previous_ = perform(schedule_, actions_.back(), previous_);
  } catch (const InputError&) {
    actions_.resize(kept);
    refused_.push_back(std::move(primitive));
    throw Discard{};
  }
  if (schedule_.steps().size() > steps &&
      !is_surely_legal(schedule_.trace(), schedule_.steps().back().before))
    ++unverified_steps_;
  return previous_;
}

Stmt ScheduleBuilder::any_block(const Test& test) {
  std::vector<Stmt> blocks;
  visit(function().root().body, [&](const Stmt& stmt) {
    if (stmt.as<Block>() != nullptr && (!test || test(stmt))) blocks.push_back(stmt);
  });
  return rng.pick(blocks);
}

Stmt ScheduleBuilder::any_loop(const Test& test) {
  std::vector<Stmt> loops;
  visit(function().body, [&](const Stmt& stmt) {
    if (stmt.as<For>() == nullptr || (test && !test(stmt)) || sched::outer_blocks(stmt).empty()) return;
    // Loops of one iteration pile up, and little can go wrong with them.
    loops.insert(loops.end(), stmt.as<For>()->extent.is_int(1) ? 1 : 4, stmt);
  });
  return rng.pick(loops);
}

Stmt ScheduleBuilder::likely_loop(const Test& test) { return rng.percent(85) ? any_loop(test) : any_loop(); }

std::int64_t ScheduleBuilder::factor_for(const Stmt& loop) {
  const std::int64_t extent = loop.as<For>()->extent.as_int().value_or(8);
  if (rng.percent(50)) return rng.percent(90) ? rng.between(2, 5) : rng.pick({1, 8, 16});
  std::vector<std::int64_t> divisors;
  for (std::int64_t divisor = 2; divisor < std::min<std::int64_t>(extent, 65); ++divisor) {
    if (extent % divisor == 0) divisors.push_back(divisor);
  }
  return divisors.empty() ? 2 : rng.pick(divisors);
}

LoopRef ScheduleBuilder::fuse(const std::vector<Stmt>& loops) {
  if (loops.empty()) throw Discard{};
  Value::List references;
  for (const Stmt& stmt : loops) references.emplace_back(loop(stmt));
  return (loops.size() == 1 ? references[0] : step("fuse", references)).get<LoopRef>();
}

std::string ScheduleBuilder::any_scope() {
  return scope_name(gpu ? rng.pick({Global, Local, Shared}) : rng.pick({Global, Global, Local}));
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
