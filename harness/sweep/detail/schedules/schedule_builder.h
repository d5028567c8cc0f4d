// A random schedule while it is being written.
#pragma once

#include <cstdint>
#include <functional>
#include <random>
#include <vector>

#include "harness/sweep/detail/cases/action.h"
#include "ir/gpu/scope.h"
#include "ir/gpu/thread_axis.h"
#include "schedule/analysis/stages.h"

namespace tirproof::detail::sweep {

using enum StorageScope;

/// Of steps that change the program.
constexpr std::size_t kMostSteps = 20;

/// Ends a mutation that finds nothing to work on, or whose step is refused. What it did so far stays.
struct Discard {};

/// The choices within one mutation. The standard's distributions differ between libraries, so it uses none.
class Rng {
public:
  explicit Rng(std::uint64_t seed) : engine_(seed) {}

  /// From `least` to `most`.
  std::int64_t between(std::int64_t least, std::int64_t most) {
    if (most < least) throw Discard{};
    return least + static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(most - least + 1));
  }
  bool percent(int chance) { return between(0, 99) < chance; }
  template <typename Item>
  Item pick(const std::vector<Item>& items) {
    return items[between(0, std::ssize(items) - 1)];
  }
  template <typename Item>
  Item pick(std::initializer_list<Item> items) {
    return items.begin()[between(0, std::ssize(items) - 1)];
  }
  template <typename Item>
  std::vector<Item> shuffled(std::vector<Item> items) {
    for (std::int64_t i = std::ssize(items) - 1; i > 0; --i) std::swap(items[i], items[between(0, i)]);
    return items;
  }

private:
  std::mt19937_64 engine_;
};

using ActionWatcher = std::function<void(const std::vector<Action>&)>;

class ScheduleBuilder {
public:
  ScheduleBuilder(const Function& function, bool for_gpu, bool for_tvm)
      : gpu(for_gpu), may_waive_checks(!for_tvm), schedule_(start_schedule(function)) {}

  bool gpu;
  /// A schedule for TVM passes no argument that turns off one of its checks, such as `disable_predication`.
  bool may_waive_checks;
  Rng rng{0};
  /// Sees the actions before the last of them is performed.
  ActionWatcher watcher;

  const Schedule& schedule() const { return schedule_; }
  const Function& function() const { return schedule_.function(); }
  const std::vector<Action>& actions() const { return actions_; }
  /// The primitives that were tried in vain.
  std::vector<std::string>& refused() { return refused_; }
  /// How many of the steps `is_surely_legal` could not vouch for.
  int unverified_steps() const { return unverified_steps_; }
  void limit_steps(std::size_t most) { most_steps_ = most; }

  /// Applies a primitive. Its arguments may be references, or what an Action takes. If it fails other than by
  /// refusing, the action is kept.
  Value step(std::string primitive, const Value::List& arguments, Value::Dict keywords = {});

  BlockRef block(const Stmt& stmt) const { return {function().name, *stmt.as<Block>()}; }
  LoopRef loop(const Stmt& stmt) const { return {function().name, stmt.as<For>()->var}; }
  sched::Site site(const Stmt& stmt) const { return sched::find_again(function(), stmt); }
  std::vector<Stmt> loops_of(const BlockRef& block) const { return site(schedule_.get(block)).loops(); }

  using Test = std::function<bool(const Stmt&)>;
  /// At any depth, but for the root.
  Stmt any_block(const Test& test = {});
  /// Of the loops that hold a block.
  Stmt any_loop(const Test& test = {});
  /// One that passes the test, and now and then one that need not.
  Stmt likely_loop(const Test& test);
  std::int64_t any_region(const Stmt& block, sched::Side side) {
    return rng.between(0, std::ssize(sched::regions_of(*block.as<Block>(), side)) - 1);
  }
  /// A tile size: mostly small, and as often as not one that does not divide the loop.
  std::int64_t factor_for(const Stmt& loop);
  /// Gives a piece for each factor.
  std::vector<LoopRef> split(const LoopRef& loop, const Value::List& factors) {
    return step("split", {loop, factors}).list_of<LoopRef>();
  }
  void reorder(const std::vector<LoopRef>& loops) { step("reorder", {loops.begin(), loops.end()}); }
  /// A single loop is returned as it is.
  LoopRef fuse(const std::vector<Stmt>& loops);
  std::string any_scope();

private:
  Schedule schedule_;
  std::vector<Action> actions_;
  std::vector<std::string> refused_;
  Value previous_;
  int unverified_steps_ = 0;
  std::size_t most_steps_ = kMostSteps;
};

/// One primitive with random arguments, or a few that belong together.
struct Mutation {
  void (*apply)(ScheduleBuilder& builder);
  /// How often it is drawn for a CPU and for a GPU, beside the others.
  std::size_t cpu_weight;
  std::size_t gpu_weight;
};

std::vector<Mutation> loop_mutations();
std::vector<Mutation> block_mutations();
std::vector<Mutation> gpu_mutations();
/// Those whose result depends on how TVM lowers it.
std::vector<Mutation> lowering_mutations();
/// Puts each nest that is in no kernel yet into one, in at most two steps each.
void bind_the_rest(ScheduleBuilder& builder);

/// Neither bound nor annotated, so that it may be split and fused.
bool is_plain(const Stmt& loop);
/// The loop, and those below it that are each all that the one above holds.
std::vector<Stmt> nest_from(const Stmt& loop);
bool has_init(const Stmt& block);

}  // namespace tirproof::detail::sweep
