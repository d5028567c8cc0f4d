// Compiles statements, and lays out storage as ir/core/detail/placement.h says.
#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <unordered_set>
#include <utility>

#include "ir/core/detail/placement.h"
#include "ir/core/detail/wmma.h"
#include "ir/interp/detail/expression_compiler.h"

namespace tirproof::detail::interp {
namespace {

using Kind = Step::Kind;

void append(Steps& steps, Steps more) { std::ranges::move(more, std::back_inserter(steps)); }

std::string describe_unordered(const For& loop) {
  if (!is_concurrent(loop)) return {};
  const std::string kind = loop.kind == LoopKind::Parallel     ? "parallel"
                           : loop.kind == LoopKind::Vectorized ? "vectorized"
                                                               : loop.thread;
  return fmt::format("the {} loop {}", kind, loop.var.name());
}

/// Gathers the variables that reach an index, a bound or a guard, directly or through lets.
void find_index_vars(const Stmt& stmt, std::unordered_set<const ExprNode*>& found) {
  for (const Stmt& child : children(stmt)) find_index_vars(child, found);
  const auto add = [&](const Expr& expr) {
    for (const Var& var : free_vars(expr)) found.insert(var.node());
  };
  const auto* store = stmt.as<Store>();
  const auto* let = stmt.as<Let>();
  if (store) std::ranges::for_each(store->indices, add);
  for (const Expr& expr : own_exprs(stmt)) {
    if (let ? found.contains(let->var.node()) : store == nullptr) add(expr);
    visit(expr, [&](const Expr& node) {
      if (node.op() == Op::Load) add(node);
    });
  }
}

class Compiler {
public:
  Compiler(const Function& function, const RunOptions& options, Program& program)
      : function_(function),
        options_(options),
        program_(program),
        pool_(program.indices),
        placement_(function),
        wmma_(function),
        exprs_(program, options, [this](const Buffer& buffer) { return storage_of(buffer); }) {}

  void compile(const Inputs& inputs) {
    bind_params(inputs);
    bool has_let = false;
    visit(function_.body, [&](const Stmt& stmt) { has_let |= stmt.as<Let>() != nullptr; });
    if (has_let) find_index_vars(function_.body, index_vars_);
    program_.steps = steps_of(function_.body);
  }

private:
  struct ThreadId {
    std::string tag;
    const Index* id;
    const Index* count;
  };

  /// The kernel being compiled.
  struct Launch {
    const Kernel* kernel = nullptr;
    std::vector<ThreadId> blocks;
    std::vector<ThreadId> threads;
    Slot first_thread_slot = 0;
    std::vector<const Storage*> fresh;
    /// The tags of the loops round the statement.
    std::vector<std::string> bound;
  };

  /// What happens at the start and after the end of a loop that is being compiled.
  struct OpenLoop {
    Slot lifetime = 0;
    std::vector<const Storage*> fresh;
    std::vector<const Storage*> reductions;
  };

  void bind_params(const Inputs& inputs) {
    for (std::size_t i = 0; i < function_.params.size(); ++i) {
      const Var& scalar = function_.params[i].scalar;
      if (!scalar) continue;
      const Value value = inputs.arguments ? element_of((*inputs.arguments)[i], 0) : inputs.element(i, 0);
      if (is_float(scalar.type())) {
        exprs_.bind(scalar, &program_.terms.emplace_back(Term{.type = scalar.type(), .constant = value}));
      } else {
        exprs_.bind(scalar, pool_.constant(value.bits));
      }
    }
    for (const Var& size : function_.sizes)
      exprs_.bind(size, pool_.constant(evaluate_size(size, inputs.sizes)));
    program_.params.resize(function_.params.size());
    std::unordered_set<const BufferNode*> written;
    find_written(function_.body, written);
    for (std::size_t i = 0; i < function_.params.size(); ++i) {
      const Buffer& buffer = function_.params[i].buffer;
      if (!buffer) continue;
      Storage& storage = new_storage(buffer);
      storage.param = i;
      storage.written = written.contains(buffer.get());
      if (!inputs.ranges.empty()) storage.elements = inputs.ranges[i];
      program_.params[i] = storages_[{buffer.get(), nullptr}] = &storage;
    }
  }

  void find_written(const Stmt& body, std::unordered_set<const BufferNode*>& written) const {
    visit(body, [&](const Stmt& stmt) {
      if (const auto* store = stmt.as<Store>()) written.insert(placement_.storage(store->buffer).get());
      if (const WmmaCall* call = wmma_.find(stmt)) find_written(call->loops, written);
    });
  }

  Storage& new_storage(const Buffer& buffer) {
    Storage storage{
        .id = program_.storages.size(), .buffer = buffer, .written = placement_.home(buffer) != nullptr};
    for (const Expr& extent : buffer->shape) {
      storage.shape.push_back(
          std::max<std::int64_t>(exprs_.constant(extent, "an extent of " + buffer->name), 0));
      if (__builtin_mul_overflow(storage.size, storage.shape.back(), &storage.size) ||
          storage.size >> 46 != 0) {
        throw Unsupported(fmt::format("{} has more than 2^46 elements", buffer->name), buffer->pos);
      }
    }
    return program_.storages.emplace_back(std::move(storage));
  }

  const Storage* storage_of(const Buffer& buffer) {
    if (const auto partial = partial_results_.find(buffer.get()); partial != partial_results_.end()) {
      return partial->second;
    }
    const Home* home = placement_.home(buffer);
    const auto is_bound = [](const For* loop) { return is_hardware(*loop); };
    const bool in_kernel = home && launch_.kernel &&
                           (home->owner != Owner::Everyone || std::ranges::any_of(home->loops, is_bound));
    const Storage*& known = storages_[{buffer.get(), in_kernel ? launch_.kernel : nullptr}];
    if (known) return known;
    if (!home)
      throw Unsupported(fmt::format("{} is neither a parameter nor allocated", buffer->name), buffer->pos);
    Storage& storage = new_storage(buffer);
    if (in_kernel) give_owner(storage, *home);
    for (auto loop = home->loops.rbegin(); loop != home->loops.rend(); ++loop) {
      if (is_bound(*loop)) continue;
      OpenLoop& open = open_loops_[*loop];
      open.fresh.push_back(&storage);
      storage.lifetime = std::max(storage.lifetime, open.lifetime);
      break;
    }
    return known = &storage;
  }

  void give_owner(Storage& storage, const Home& home) {
    const auto is_fresh_in = [&](const ThreadId& axis) {
      return std::ranges::any_of(home.loops, [&](const For* loop) { return loop->thread == axis.tag; });
    };
    if (home.owner == Owner::Everyone && !std::ranges::all_of(launch_.blocks, is_fresh_in)) {
      throw Unsupported(fmt::format("{} is allocated between blockIdx loops", home.buffer->name),
                        home.buffer->pos);
    }
    storage.in_kernel = true;
    storage.shared = home.owner == Owner::Block;
    storage.lifetime = launch_.first_thread_slot;
    storage.per_thread = home.owner == Owner::Thread ||
                         (home.owner == Owner::Everyone && std::ranges::all_of(launch_.threads, is_fresh_in));
    launch_.fresh.push_back(&storage);
    if (storage.shared) return;
    storage.owner = thread_number([&](const ThreadId& axis) {
      if (home.owner == Owner::Warp && axis.tag == "threadIdx.x") {
        return pool_.binary(Op::FloorDiv, axis.id, pool_.constant(kWarpSize));
      }
      return home.owner != Owner::Everyone || is_fresh_in(axis) ? axis.id : pool_.constant(0);
    });
  }

  /// The number of the thread whose coordinates `coordinate` gives; the last axis runs fastest.
  const Index* thread_number(const std::function<const Index*(const ThreadId&)>& coordinate) {
    const Index* number = pool_.constant(0);
    for (const ThreadId& axis : launch_.threads) {
      number = pool_.binary(Op::Add, pool_.binary(Op::Mul, number, axis.count), coordinate(axis));
    }
    return number;
  }

  const ThreadId* find_axis(const std::string& tag) const {
    for (const auto* axes : {&launch_.blocks, &launch_.threads}) {
      if (const auto axis = std::ranges::find(*axes, tag, &ThreadId::tag); axis != axes->end()) return &*axis;
    }
    return nullptr;
  }

  bool is_bound(const std::string& tag) const { return std::ranges::count(launch_.bound, tag) > 0; }

  const Site* make_site(const Stmt& stmt) {
    Site site{.statement = stmt, .level = level_, .block = block_, .axes = axes_};
    for (const auto* axes : {&launch_.blocks, &launch_.threads}) {
      for (const ThreadId& axis : *axes) {
        if (is_bound(axis.tag)) continue;
        site.level = &program_.levels.emplace_back(Level{site.level, axis.tag, {}, axis.id});
      }
    }
    for (const Pin* pin : pins_) {
      auto& values = site.pins.emplace_back();
      for (const Level* level = level_; level != nullptr; level = level->outer) {
        const auto value = pin->loops.find(level->var);
        // Only the innermost of the loops that are one thread axis is sure to matter to the statement.
        if (value != pin->loops.end() &&
            std::ranges::count(values, level->value, &std::pair<const Index*, std::int64_t>::first) == 0) {
          values.emplace_back(level->value, value->second);
        }
      }
    }
    return &program_.sites.emplace_back(std::move(site));
  }

  /// Gives the step the accesses compiled since the last one.
  Step finish(Step step) {
    step.site = make_site(statement_);
    step.accesses = std::exchange(exprs_.accesses, {});
    if (std::exchange(exprs_.doubtful, false)) {
      step.doubtful = program_.doubtful_steps.size();
      program_.doubtful_steps.push_back(std::exchange(exprs_.doubtful_from_data, false));
    }
    return step;
  }

  Step new_step(Kind kind) { return {.kind = kind, .slot = exprs_.next_slot}; }

  Steps guarded(const Index* condition, const std::function<Steps()>& body) {
    if (condition->is_constant() && condition->constant != 0) return body();
    Step step = new_step(Kind::If);
    step.index = condition;
    Steps steps;
    steps.push_back(finish(std::move(step)));
    steps[0].body = body();
    return steps;
  }

  /// Keeps a value in a slot, unless it is as cheap as one.
  const Index* remembered(const Index* value, Steps& steps) {
    if (value->kind == Index::Kind::Sum && value->parts.empty() && value->slots.size() <= 1) return value;
    steps.push_back(finish({.kind = Kind::SetIndex, .slot = exprs_.take_slots(1), .index = value}));
    return pool_.slot(steps.back().slot, value->range, value->from_data);
  }

  Steps steps_of(const Stmt& stmt) {
    const Slot slots = exprs_.next_slot;
    const std::size_t pins = pins_.size();
    const Stmt outer = std::exchange(statement_, stmt);
    if (options_.slice) {
      for (const Pin& pin : options_.slice->pins) {
        if (pin.statement.same_as(stmt)) pins_.push_back(&pin);
      }
    }
    Steps steps;
    try {
      steps = std::visit([&](const auto& kind) { return steps_of(kind); }, stmt.node()->kind);
    } catch (const Unsupported& error) {
      if (error.pos() || !stmt.pos()) throw;
      throw Unsupported(error.cause(), stmt.pos());
    }
    statement_ = outer;
    pins_.resize(pins);
    exprs_.next_slot = slots;
    return steps;
  }

  Steps steps_of(const Sequence& sequence) {
    Steps steps;
    for (const Stmt& item : sequence.items) append(steps, steps_of(item));
    return steps;
  }

  Steps steps_of(const Allocate& allocate) { return steps_of(allocate.body); }

  /// A warp acts as one, through its first thread.
  const Index* is_first_of_warp() {
    const ThreadId* x = find_axis("threadIdx.x");
    if (!x) return pool_.constant(1);
    return pool_.binary(Op::Eq, pool_.binary(Op::FloorMod, x->id, pool_.constant(kWarpSize)),
                        pool_.constant(0));
  }

  Steps steps_of(const Store& store) {
    const auto is_fragment = [&](const Expr& expr) {
      return expr.op() == Op::Load && owner_of(placement_.storage(expr.buffer())) == Owner::Warp;
    };
    const bool by_warp =
        launch_.kernel && !in_wmma_ && !is_bound("threadIdx.x") &&
        (is_fragment(make_load(store.buffer, store.indices)) || any_node(store.value, is_fragment));
    return guarded(by_warp ? is_first_of_warp() : pool_.constant(1), [&] {
      Step step = new_step(Kind::Store);
      step.term = exprs_.stored(store);
      step.access = exprs_.access(store.buffer, store.indices);
      return Steps{finish(std::move(step))};
    });
  }

  Steps steps_of(const Evaluate& evaluate) {
    if (const WmmaCall* call = wmma_.find(statement_)) {
      in_wmma_ = true;
      Steps steps = guarded(is_first_of_warp(), [&] { return steps_of(call->loops); });
      in_wmma_ = false;
      return steps;
    }
    const Expr& value = evaluate.value;
    if (value.op() == Op::Call && value.name() == "tvm_storage_sync") {
      const bool whole_block = value.args().size() == 1 && value.arg(0).name().starts_with("shared");
      if (!whole_block) throw Unsupported("only a barrier on shared memory is modelled");
      return launch_.kernel ? Steps{finish(new_step(Kind::Barrier))} : Steps{};
    }
    const Term* term = exprs_.term(value);
    return {finish({.kind = Kind::SetValue, .slot = exprs_.take_slots(2), .term = term})};
  }

  Steps steps_of(const Assume& assume) {
    Step step = new_step(Kind::Assume);
    step.term = exprs_.term(assume.condition);
    step.index = exprs_.index(assume.condition, /*checked=*/false);
    if (step.index->range.low == 0) exprs_.doubtful = exprs_.doubtful_from_data = true;
    return {finish(std::move(step))};
  }

  Steps steps_of(const If& branch) {
    Step step = new_step(Kind::If);
    step.index = exprs_.index(branch.condition);
    Steps steps{finish(std::move(step))};
    steps[0].body = exprs_.given(branch.condition, true, [&] { return steps_of(branch.then_body); });
    if (branch.else_body)
      steps[0].otherwise = exprs_.given(branch.condition, false, [&] { return steps_of(branch.else_body); });
    return steps;
  }

  Steps steps_of(const Let& let) {
    Steps steps;
    const bool is_index = index_vars_.contains(let.var.node());
    if (is_index ? exprs_.is_fixed(let.value) : exprs_.is_plain(let.value)) {
      exprs_.bind(let.var, remembered(exprs_.index(let.value, is_index), steps));
    } else {
      const Term* value = exprs_.term(let.value);
      steps.push_back(finish({.kind = Kind::SetValue, .slot = exprs_.take_slots(2), .term = value}));
      exprs_.bind_to_slots(let.var, steps[0].slot);
    }
    append(steps, steps_of(let.body));
    return steps;
  }

  Steps steps_of(const Block& block) {
    const Index* runs = block.predicate ? exprs_.index(block.predicate) : pool_.constant(1);
    for (const std::string& tag : placement_.first_thread_only(block)) {
      runs = pool_.binary(Op::And, runs, pool_.binary(Op::Eq, find_axis(tag)->id, pool_.constant(0)));
    }
    return guarded(runs,
                   [&] { return exprs_.given(block.predicate, true, [&] { return block_steps(block); }); });
  }

  Steps block_steps(const Block& block) {
    Steps steps;
    std::vector<const Index*> axes;
    for (const Axis& axis : block.axes) axes.push_back(remembered(exprs_.index(axis.binding), steps));
    for (std::size_t i = 0; i < axes.size(); ++i) exprs_.bind(block.axes[i].var, axes[i]);
    for (const View& view : block.views) {
      std::vector<const Index*> origin;
      for (const Range& range : view.source.ranges)
        origin.push_back(remembered(exprs_.index(range.min), steps));
      exprs_.bind_view(view, std::move(origin));
    }
    const auto outer = std::tuple(block_, axes_, partial_results_);
    if (!axes.empty()) std::tie(block_, axes_) = std::tuple(&block, axes);
    if (!placement_.reduction_threads(block).empty()) reduce_across_threads(block);
    if (block.init) {
      const Index* first = pool_.constant(1);
      for (std::size_t i = 0; i < axes.size(); ++i) {
        if (block.axes[i].kind != AxisKind::Reduce) continue;
        first = pool_.binary(Op::And, first,
                             pool_.binary(Op::Eq, axes[i], exprs_.index(block.axes[i].domain.min)));
      }
      append(steps, guarded(first, [&] { return steps_of(block.init); }));
    }
    append(steps, steps_of(block.body));
    std::tie(block_, axes_, partial_results_) = outer;
    return steps;
  }

  /// The threads of a group add to one partial result in turn, which is published after the reduction's
  /// loops.
  void reduce_across_threads(const Block& block) {
    const std::vector<std::string>& tags = placement_.reduction_threads(block);
    visit(block.init, [&](const Stmt& stmt) {
      if (!stmt.as<Store>()) return;
      const Buffer& buffer = placement_.storage(stmt.as<Store>()->buffer);
      if (partial_results_.contains(buffer.get())) return;
      const Storage* result = storage_of(buffer);
      Storage& partial = new_storage(buffer);
      partial.written = partial.in_kernel = true;
      partial.result = result;
      partial.lifetime = result->lifetime;
      partial.owner = thread_number([&](const ThreadId& axis) {
        return std::ranges::count(tags, axis.tag) > 0 ? pool_.constant(0) : axis.id;
      });
      partial_results_[buffer.get()] = &partial;
      open_loops_[placement_.reduction_loop(block)].reductions.push_back(&partial);
      reduction_stores_[&partial] = stmt;
    });
  }

  Steps steps_of(const For& loop) {
    if (const Kernel* kernel = placement_.kernel_at(loop); kernel && !launch_.kernel)
      return kernel_steps(*kernel);
    Steps steps = loop_steps(loop);
    for (const Storage* partial : open_loops_[&loop].reductions) {
      steps.push_back(
          {.kind = Kind::Publish, .site = make_site(reduction_stores_[partial]), .storage = partial});
      steps.push_back({.kind = Kind::Refresh, .site = steps.back().site, .storage = partial});
    }
    open_loops_.erase(&loop);
    return steps;
  }

  const Index* trip_count(const For& loop) {
    const Index *extent = exprs_.index(loop.extent), *step = exprs_.index(loop.step);
    if (step->range.low <= 0) throw Unsupported("a loop's step may not be positive");
    if (step->is_constant() && step->constant == 1) return extent;
    return pool_.binary(Op::FloorDiv,
                        pool_.add_scaled(pool_.binary(Op::Add, extent, step), pool_.constant(1), -1), step);
  }

  Steps loop_steps(const For& loop) {
    const Index *start = exprs_.index(loop.min), *count = trip_count(loop), *stride = exprs_.index(loop.step);
    const auto value_at = [&](const Index* number) {
      return pool_.binary(Op::Add, start, pool_.binary(Op::Mul, number, stride));
    };
    if (is_hardware(loop)) {
      const Index* id = find_axis(loop.thread)->id;
      const bool whole = start->is_constant() && start->constant == 0 && stride->range.high == 1;
      return guarded(pool_.binary(Op::Lt, id, count),
                     [&] { return iteration(loop, whole ? id : value_at(id)); });
    }
    if (const For* outer = placement_.rebinds(loop)) {
      const Index* id = exprs_.index(outer->var);
      return guarded(pool_.binary(Op::Lt, id, count), [&] { return iteration(loop, id); });
    }
    if (count->is_constant() && count->constant == 1 && start->is_constant()) return iteration(loop, start);
    const Index* last = value_at(pool_.add_scaled(count, pool_.constant(1), -1));
    Steps steps{finish({.kind = Kind::Loop,
                        .slot = exprs_.take_slots(1),
                        .index = start,
                        .count = count,
                        .stride = stride,
                        .unordered = describe_unordered(loop)})};
    const Interval range{start->range.low, std::max(start->range.low, last->range.high)};
    steps[0].body = iteration(loop, pool_.slot(steps[0].slot, range, last->from_data));
    return steps;
  }

  Steps iteration(const For& loop, const Index* value) {
    exprs_.bind(loop.var, value);
    open_loops_[&loop].lifetime = exprs_.next_slot;
    const Level* outer = level_;
    level_ = &program_.levels.emplace_back(Level{outer, loop.var.name(), loop.var, value});
    launch_.bound.push_back(loop.thread);
    Steps body = steps_of(loop.body);
    launch_.bound.pop_back();
    level_ = outer;
    return refreshed(open_loops_[&loop].fresh, std::move(body));
  }

  Steps refreshed(const std::vector<const Storage*>& fresh, Steps body) {
    if (fresh.empty()) return body;
    Steps steps;
    for (const Storage* storage : fresh) steps.push_back(finish({.kind = Kind::Refresh, .storage = storage}));
    append(steps, std::move(body));
    return steps;
  }

  /// The launch covers the longest of an axis's loops, and each loop is guarded by its own extent.
  ThreadId launch_axis(const ThreadAxis& axis) {
    const Index* count = nullptr;
    for (const For* loop : axis.loops) {
      count = count ? pool_.binary(Op::Max, count, trip_count(*loop)) : trip_count(*loop);
    }
    const Interval range{0, std::max<std::int64_t>(count->range.high, 1) - 1};
    return {axis.tag, pool_.slot(exprs_.take_slots(1), range), count};
  }

  Steps kernel_steps(const Kernel& kernel) {
    Launch launch{.kernel = &kernel};
    Steps grid;
    for (const ThreadAxis& axis : kernel.axes) {
      if (axis.level != ThreadLevel::Block) continue;
      const Index* count = launch.blocks.emplace_back(launch_axis(axis)).count;
      grid.push_back(finish({.kind = Kind::Loop,
                             .slot = exprs_.next_slot - 1,
                             .index = pool_.constant(0),
                             .count = count,
                             .stride = pool_.constant(1),
                             .unordered = describe_unordered(*axis.loops[0])}));
    }
    Step threads = new_step(Kind::Threads);
    launch.first_thread_slot = threads.slot;
    for (const ThreadAxis& axis : kernel.axes) {
      if (axis.level == ThreadLevel::Thread)
        threads.axes.push_back(launch.threads.emplace_back(launch_axis(axis)).count);
    }
    threads = finish(std::move(threads));
    Launch outside = std::exchange(launch_, std::move(launch));
    threads.body = steps_of(*kernel.root);
    plan_lockstep(threads.body);
    const std::vector<const Storage*> fresh = std::exchange(launch_, std::move(outside)).fresh;
    Steps steps;
    steps.push_back(std::move(threads));
    steps = refreshed(fresh, std::move(steps));
    for (; !grid.empty(); grid.pop_back()) {
      grid.back().body = std::exchange(steps, {});
      steps.push_back(std::move(grid.back()));
    }
    return steps;
  }

  const Function& function_;
  const RunOptions& options_;
  Program& program_;
  IndexPool& pool_;
  const Placement placement_;
  const WmmaCalls wmma_;
  ExpressionCompiler exprs_;
  std::unordered_set<const ExprNode*> index_vars_;
  std::map<std::pair<const BufferNode*, const Kernel*>, const Storage*> storages_;
  std::map<const For*, OpenLoop> open_loops_;
  std::map<const Storage*, Stmt> reduction_stores_;

  // Round the statement being compiled:
  Stmt statement_;
  Launch launch_;
  const Level* level_ = nullptr;
  const Block* block_ = nullptr;
  std::vector<const Index*> axes_;
  std::vector<const Pin*> pins_;
  std::map<const BufferNode*, const Storage*> partial_results_;
  bool in_wmma_ = false;
};

}  // namespace

void compile(const Function& function, const Inputs& inputs, const RunOptions& options, Program& program) {
  Compiler(function, options, program).compile(inputs);
}

}  // namespace tirproof::detail::interp
