// A software pipeline runs iteration i of its statement s at the time (i + stage[s], order[s]). That is legal
// if no two accesses to one cell, one of them a store, change places.
//
// A buffer that is allocated inside the loop has a few versions, which the iterations take in turn. So its
// accesses need keep their order only within an iteration, but a version must be done with before it is taken
// again.
//
// The stages count statements as they stand when TVM comes to the loop. By then an inner pipeline is three
// (its prologue, body and epilogue), a copy with a local stage is two, and a block with several statements is
// those.
#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <numeric>
#include <unordered_set>

#include "verify/annotations.h"
#include "verify/detail/lowering/checks.h"

namespace tirproof::detail::proof {
namespace {

/// The instances of an access at which `condition` holds.
struct Instances {
  const Access* access;
  Term condition;
};

struct Statement {
  std::vector<Instances> accesses;
  /// It stores what the statement before it has loaded into a local stage.
  bool ends_copy = false;
  std::int64_t stage = 0;
  std::int64_t order = 0;

  /// Whether its iteration i runs before iteration i + distance of `other`.
  bool precedes(const Statement& other, std::int64_t distance) const {
    return std::pair(stage, order) < std::pair(other.stage + distance, other.order);
  }
};

class Pipeline {
public:
  Pipeline(Obligations& obligations, const Program& program, const Stmt& stmt)
      : obligations_(obligations),
        terms_(obligations.terms),
        program_(program),
        stmt_(stmt),
        loop_(*stmt.as<For>()) {
    Stmt body = loop_.body;
    if (const auto* block = body.as<Block>()) {
      if (!is_plain(*block)) fail("has a body that is not modelled: a block with a `T.where` or a `T.init`");
      body = block->body;
    }
    for (const Stmt& item : items_of(body)) add(item);
    const std::vector<std::int64_t> stages = numbers("software_pipeline_stage"),
                                    orders = numbers("software_pipeline_order");
    std::vector<std::int64_t> ranks(statements_.size());
    std::iota(ranks.begin(), ranks.end(), 0);
    if (stages.size() != ranks.size() || !std::ranges::is_permutation(orders, ranks))
      fail(fmt::format("does not give a stage and an order to each of its {} statements", ranks.size()));
    for (std::size_t i = 0; i < statements_.size(); ++i) {
      statements_[i].stage = stages[i];
      statements_[i].order = orders[i];
      last_stage_ = std::max(last_stage_, stages[i]);
    }
  }

  void check() {
    if (is_concurrent(loop_)) fail("is not serial, and TVM would have its iterations share their buffers");
    const std::unordered_set<const StmtNode*> inside = statements_in(loop_.body);
    const auto is_inside = [&](const Place* place) { return inside.contains(place->statement.node()); };
    if (std::ranges::any_of(program_.barriers, is_inside)) fail("has a barrier, which is not modelled");
    for (std::size_t i = 0; i < statements_.size(); ++i) {
      if (statements_[i].ends_copy && !statements_[i - 1].precedes(statements_[i], 0))
        fail("stores a copy before it has loaded it");
      for (std::size_t j = 0; j < statements_.size(); ++j) check_order(i, j);
      check_awaited(statements_[i]);
    }
    for (const Storage& storage : program_.storages) {
      if (has_versions(storage)) check_versions(storage);
    }
  }

private:
  [[noreturn]] void fail(std::string_view what) const {
    fail_in_lowering(stmt_.pos(), fmt::format("the software pipeline of loop {} {}", loop_.var.name(), what));
  }

  static bool is_plain(const Block& block) { return !block.init && conjuncts(block.predicate).empty(); }

  static std::unordered_set<const StmtNode*> statements_in(const Stmt& stmt) {
    std::unordered_set<const StmtNode*> found;
    visit(stmt, [&](const Stmt& inner) { found.insert(inner.node()); });
    return found;
  }

  std::vector<std::int64_t> numbers(std::string_view key) const {
    constexpr std::int64_t kMost = 1 << 20;
    std::vector<std::int64_t> found;
    const Attribute* list = find_annotation(loop_.annotations, key);
    for (const Attribute& item : list ? std::span(list->items) : std::span<const Attribute>()) {
      found.push_back(item.scalar.as_int().value_or(-1));
      if (found.back() < 0 || found.back() > kMost)
        fail(fmt::format("needs small numbers from 0 in `{}`", key));
    }
    return found;
  }

  void add(const Stmt& item) {
    Stmt core = item;
    while (core.as<For>() && !is_pipelined(*core.as<For>())) core = core.as<For>()->body;
    const auto* block = core.as<Block>();
    if (block && find_annotation(block->annotations, "manifest_shared_memory_local_stage")) {
      add_whole(item);
      Statement stores{.ends_copy = true};
      std::erase_if(statements_.back().accesses, [&](const Instances& some) {
        if (some.access->is_store()) stores.accesses.push_back(some);
        return some.access->is_store();
      });
      statements_.push_back(std::move(stores));
    } else if (item.as<For>() && is_pipelined(*item.as<For>())) {
      add_phases(Pipeline(obligations_, program_, item));
    } else if (item.as<Block>() && is_plain(*block) && block->body.as<Sequence>()) {
      for (const Stmt& inner : items_of(block->body)) add_whole(inner);
    } else {
      add_whole(item);
    }
  }

  void add_whole(const Stmt& item) {
    if (item.as<Let>() || item.as<Allocate>()) fail("defines a variable among its statements");
    const std::unordered_set<const StmtNode*> inside = statements_in(item);
    Statement& statement = statements_.emplace_back();
    for (const Access& access : program_.accesses) {
      if (inside.contains(access.place->statement.node()))
        statement.accesses.push_back({&access, access.condition});
    }
  }

  void add_phases(const Pipeline& inner) {
    const std::optional<std::int64_t> count = inner.loop_.extent.as_int();
    if (!count || !inner.loop_.step.is_int(1)) inner.fail("is inside another, and has no constant extent");
    const std::int64_t ends[] = {0, inner.last_stage_, std::max(*count, inner.last_stage_),
                                 *count + inner.last_stage_};
    for (std::size_t phase = 0; phase < 3; ++phase) {
      Statement& statement = statements_.emplace_back();
      for (const Statement& own : inner.statements_) {
        for (const auto& [access, condition] : own.accesses) {
          const Term time = terms_.add(inner.iteration(*access->place), own.stage - ends[phase]);
          const Term runs =
              terms_.both(condition, terms_.within(time, terms_.constant(ends[phase + 1] - ends[phase])));
          if (!runs->is_false()) statement.accesses.push_back({access, runs});
        }
      }
    }
  }

  Term iteration(const Place& place) const {
    const auto own = std::ranges::find(place.loops, &loop_, &Loop::source);
    return own == place.loops.end() ? terms_.constant(0) : (*own)->variable;
  }

  /// How many flat loops stand round its body.
  std::size_t depth() const { return program_.depths.at(&loop_); }

  bool has_versions(const Storage& storage) const {
    return !storage.param && std::ranges::count(storage.loops, &loop_) > 0;
  }

  // PIPELINE: D(x) and D(y) and cell(x) = cell(y) and x < y => time(x) < time(y)
  void check_order(std::size_t first, std::size_t second) {
    const Statement &a = statements_[first], &b = statements_[second];
    const std::int64_t nearest = first < second ? 0 : 1;
    const std::int64_t farthest = a.stage - b.stage - (b.order < a.order ? 0 : 1);
    if (farthest < nearest) return;
    for (const Instances& x : a.accesses) {
      for (const Instances& y : b.accesses) {
        const Storage& storage = *x.access->storage;
        if (y.access->storage != &storage || !(x.access->is_store() || y.access->is_store())) continue;
        const Term meeting = meet(x, y, {nearest, has_versions(storage) ? 0 : farthest});
        if (obligations_.holds("PIPELINE", terms_.negate(meeting))) continue;
        fail(fmt::format("may run the {} of {} at {} before the {} at {} that it must follow",
                         kind_of(*y.access), storage.buffer->name, where(*y.access->place),
                         kind_of(*x.access), where(*x.access->place)));
      }
    }
  }

  static const char* kind_of(const Access& access) { return access.is_store() ? "store" : "load"; }

  /// They touch one cell, and `y` comes so many iterations after `x`.
  Term meet(const Instances& x, const Instances& y, Interval distance) {
    const Place &first = *x.access->place, &second = *y.access->place;
    TermList values = terms_.primed(second.variables);
    for (std::size_t level = 0; level < depth(); ++level) {
      if (second.loops[level]->source != &loop_) values[level] = first.variables[level];
    }
    Replacement other(terms_, second.variables, values);
    const Term apart = terms_.subtract(other(iteration(second)), iteration(first));
    TermList all{x.condition, other(y.condition), terms_.equal(x.access->owner, other(y.access->owner)),
                 terms_.at_most(terms_.constant(distance.low), apart),
                 terms_.at_most(apart, terms_.constant(distance.high))};
    // The iterations of an inner pipeline have other cells in one storage.
    if (x.access->storage->depth <= depth())
      all.push_back(terms_.equal(x.access->index, other(y.access->index)));
    return terms_.all(all);
  }

  static bool touches(const Statement& statement, const Storage& storage, bool stores) {
    return std::ranges::any_of(statement.accesses, [&](const Instances& some) {
      return some.access->storage == &storage && some.access->is_store() == stores;
    });
  }

  /// TVM compares only the first region that a block lists of a buffer.
  bool is_listed_twice(const Storage& storage) const {
    return any_stmt(loop_.body, [&](const Stmt& stmt) {
      const auto* block = stmt.as<Block>();
      return block && (std::ranges::count(block->reads, storage.buffer, &Region::buffer) > 1 ||
                       std::ranges::count(block->writes, storage.buffer, &Region::buffer) > 1);
    });
  }

  // PIPELINE: for a store w and any access r, time(r at i) < time(w at i + versions)
  // TVM keeps a version for each stage from the first store to the last load. It keeps one instead of two
  // where no load overlaps a store that has an earlier stage and order, which is then as good.
  void check_versions(const Storage& storage) {
    std::vector<const Statement*> writers, users;
    std::int64_t first = INT_MAX, last = -1;
    for (const Statement& statement : statements_) {
      const bool stores = touches(statement, storage, true), loads = touches(statement, storage, false);
      if (stores) writers.push_back(&statement);
      if (stores || loads) users.push_back(&statement);
      if (stores) first = std::min(first, statement.stage);
      // A reduction does not declare the load of its own result.
      if (loads && (!stores || storage.depth > depth())) last = std::max(last, statement.stage);
    }
    std::int64_t versions = std::max<std::int64_t>(last - first + 1, 1);
    const auto stores_late = [&](const Statement* writer) { return writer->stage > last; };
    if (versions == 2 && (is_listed_twice(storage) || std::ranges::any_of(writers, stores_late)))
      versions = 1;
    // A load in a block's `T.where` or binding is in none of its regions.
    const auto is_undeclared = [&](std::size_t read) {
      return program_.accesses[read].place->statement.as<Block>();
    };
    if (std::ranges::any_of(storage.reads, is_undeclared)) versions = 1;
    for (const Statement* writer : writers) {
      for (const Statement* user : users) {
        if (!user->precedes(*writer, versions))
          fail(fmt::format("may overwrite a version of {} that is still in use", storage.buffer->name));
      }
    }
  }

  /// TVM waits for an asynchronous copy only where a statement of the same pipeline loads its result.
  void check_awaited(const Statement& statement) const {
    if (std::ranges::count(numbers("software_pipeline_async_stages"), statement.stage) == 0) return;
    for (const auto& [access, condition] : statement.accesses) {
      if (access->is_store() && access->storage->shared && !has_versions(*access->storage))
        fail(fmt::format("may not wait for its asynchronous store to {}", access->storage->buffer->name));
    }
  }

  Obligations& obligations_;
  Terms& terms_;
  const Program& program_;
  const Stmt stmt_;
  const For& loop_;
  std::vector<Statement> statements_;
  std::int64_t last_stage_ = 0;
};

}  // namespace

void check_pipeline(Obligations& obligations, const Program& program, const Stmt& loop) {
  // A loop that is never reached was not flattened.
  if (program.depths.contains(loop.as<For>())) Pipeline(obligations, program, loop).check();
}

}  // namespace tirproof::detail::proof
