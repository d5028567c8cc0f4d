// The walk that flattens a function: loops, guards, blocks, kernels and matrix intrinsics.
#include <fmt/format.h>

#include <algorithm>

#include "ir/core/dot_product.h"
#include "ir/core/search.h"
#include "ir/gpu/collectives.h"
#include "ir/gpu/intrinsics.h"
#include "ir/gpu/launch.h"
#include "ir/gpu/warp_memory.h"
#include "support/error.h"
#include "support/scoped_value.h"
#include "verify/detail/flat/recorder.h"

namespace tirproof::detail::proof {
namespace {

bool is_float_dot_product(const For& loop) {
  return find_attribute(loop.annotations, kDotProduct) != nullptr &&
         any_expr(loop.body, [](const Expr& node) { return is_float(node.type()); });
}

class Flattener {
public:
  Flattener(Terms& terms, const Function& function, const Interface& interface, Lowering lowering)
      : terms_(terms),
        assumes_barriers_(has_assumed_barriers(function)),
        placement_(function),
        intrinsics_(std::make_shared<const IntrinsicCalls>(function.body)),
        out_(terms, function, placement_, interface) {
    if (lowering == Lowering::Tvm) out_.program().relocations = place_as_tvm_does(function, placement_);
    intrinsics_->visit_stores(function.body,
                              [&](const Stmt&, const Store& store) { out_.expect_store(store.buffer); });
  }

  Program run(const Stmt& body) {
    walk(body);
    out_.program().intrinsics = intrinsics_;
    return out_.finish();
  }

private:
  /// Puts back, at its end, what stood round the statement.
  class Scope {
  public:
    explicit Scope(Recorder& out)
        : out_(out),
          guard_(out.here.guard),
          checked_(out.here.checked),
          loops_(out.here.loops.size()),
          loop_values_(out.here.loop_values.size()) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      out_.here.guard = guard_;
      out_.here.checked = checked_;
      out_.here.loops.resize(loops_);
      out_.here.loop_values.resize(loop_values_);
      out_.moved();
    }

  private:
    Recorder& out_;
    Term guard_, checked_;
    std::size_t loops_, loop_values_;
  };

  void require(Term condition) {
    out_.here.guard = terms_.both(out_.here.guard, condition);
    out_.moved();
  }

  void push_loop(Term variable, Term count, bool unordered, const For* source = nullptr) {
    if (!variable->is_constant())
      out_.here.loops.push_back(&out_.program().loops.emplace_back(Loop{variable, unordered, source}));
    require(terms_.less(variable, count));
  }

  void walk(const Stmt& stmt) {
    if (out_.here.guard->is_false()) return;
    const Scope scope(out_);
    const ScopedValue statement(out_.here.statement, in_intrinsic_ ? out_.here.statement : stmt);
    out_.moved();
    try {
      std::visit([&](const auto& kind) { walk(kind); }, stmt.node()->kind);
    } catch (const Unsupported& error) {
      if (error.pos() || !stmt.pos()) throw;
      throw Unsupported(error.cause(), stmt.pos());
    }
  }

  void walk(const Sequence& sequence) {
    for (const Stmt& item : sequence.items) {
      walk(item);
      if (is_assert(item) && !out_.here.guard->is_false())
        out_.here.checked = terms_.both(out_.here.checked, last_assumed_);
    }
  }

  static void walk(const While& /*loop*/) {
    throw Unsupported("no counter bounds this `while`, which is not modelled here");
  }
  static void walk(const Jump& /*jump*/) { throw Unsupported("`break` and `continue` are not modelled"); }

  void walk(const Allocate& allocate) { walk(allocate.body); }

  void walk(const Assume& assume) {
    last_assumed_ = out_.condition(assume.condition);
    out_.demand(Demand::Kind::Asserted, terms_.flag(true), last_assumed_);
  }

  void walk(const Let& let) {
    const Term value = terms_.cast(let.var.type(), out_.exprs().value(let.value, terms_.flag(true)));
    out_.exprs().bind(let.var, value);
    if (let.is_variable && std::ranges::any_of(out_.here.loops, &Loop::is_vectorized))
      out_.program().vector_variables.emplace_back(out_.place(), value);
    walk(let.body);
  }

  void walk(const If& branch) {
    const Term condition = out_.condition(branch.condition);
    for (const bool taken : {true, false}) {
      const Scope scope(out_);
      require(taken ? condition : terms_.negate(condition));
      if (const Stmt& body = taken ? branch.then_body : branch.else_body) walk(body);
    }
  }

  /// A warp acts as one, through its first thread.
  void require_first_of_warp() {
    const auto x = ids_.find(kThreadX);
    if (x != ids_.end()) require(terms_.zero(terms_.remainder(x->second, terms_.constant(kWarpSize))));
  }

  /// Otherwise a warp spans several values of threadIdx.y, which have fragments of their own here.
  void require_whole_warps(std::string_view family) {
    const auto x = counts_.find(kThreadX);
    if (x != counts_.end() && !terms_.remainder(x->second, terms_.constant(kWarpSize))->is(0))
      throw Unsupported(fmt::format("{} needs whole warps along threadIdx.x", family));
  }

  /// Whether it is the same on all the lanes of each warp. Call `require_whole_warps` first.
  bool is_uniform_in_warp(Term term) {
    const auto x = ids_.find(kThreadX);
    if (x == ids_.end() || !Mentions({x->second})(term)) return true;
    constexpr std::int64_t kMostThreads = 1024;
    if (x->second->range.high >= kMostThreads) return false;
    const Term lane = terms_.variable("lane", {0, kWarpSize - 1});
    for (std::int64_t first = 0; first < x->second->range.high; first += kWarpSize) {
      const TermList thread{terms_.add(lane, first)};
      if (Mentions({lane})(Replacement(terms_, {x->second}, thread)(term))) return false;
    }
    return true;
  }

  // UNIFORM: the guard, the addresses and the scalars of a warp's call are the same on all its lanes
  void walk_for_warp(std::string_view family, const auto& walk_loops) {
    require_whole_warps(family);
    if (!is_uniform_in_warp(out_.here.guard))
      throw Unsupported(fmt::format("only some lanes of a warp may reach this {} call", family));
    require_first_of_warp();
    const std::size_t first = out_.program().accesses.size();
    walk_loops();
    for (std::size_t i = first; i < out_.program().accesses.size(); ++i) {
      const Access& access = out_.program().accesses[i];
      TermList operands = access.index;
      if (access.is_store() && !access.value->has(kRead)) operands.push_back(access.value);
      if (!std::ranges::all_of(operands, [&](Term operand) { return is_uniform_in_warp(operand); }))
        throw Unsupported(
            fmt::format("the lanes of a warp may give this {} call different operands", family));
    }
  }

  /// TVM's reuse of storage leaves `x[0] = x[0]` after an all-reduce. A store of another thread that could
  /// come between the load and the store races with the load too.
  bool changes_nothing(const Store& store) const {
    return out_.kernel && out_.here.launch->is_launched && !out_.here.reduction_depth &&
           !out_.here.is_async && placement_.home(store.buffer) &&
           (owner_of(store.buffer) == Owner::Thread || owner_of(store.buffer) == Owner::Block) &&
           equal(store.value, make_load(store.buffer, store.indices)) &&
           !any_expr(out_.here.statement, [](const Expr& node) { return node.op() == Op::Call; }) &&
           std::ranges::none_of(std::span(out_.here.loops).subspan(out_.here.launch->grid_depth),
                                &Loop::unordered);
  }

  void walk(const Store& store) {
    if (out_.kernel && !in_intrinsic_ && !binds(bound_, kThreadX) && is_made_by_warp(store, placement_))
      require_first_of_warp();
    if (changes_nothing(store)) {
      out_.exprs().value(store.value, terms_.flag(true));
      return;
    }
    if (is_shuffle_buffer(store.buffer)) {
      if (!out_.kernel) throw Unsupported("a shuffle outside a kernel is not modelled");
      const auto x = counts_.find(kThreadX);
      const bool has_whole_warps =
          x != counts_.end() && terms_.remainder(x->second, terms_.constant(kWarpSize))->is(0);
      // An all-reduce passes values between warps too, but those of an absent thread are unwritten.
      if (!has_whole_warps || out_.here.reduction_depth || !is_uniform_in_warp(out_.here.guard))
        require_all_threads("shuffle");
      out_.assume("the threads of a warp run each shuffle and each T.tvm_warp_activemask together");
    }
    out_.store(store);
  }

  void walk(const Evaluate& evaluate) {
    const IntrinsicCall* call = intrinsics_->find(out_.here.statement);
    if (call == nullptr) {
      out_.exprs().value(evaluate.value, terms_.flag(true));
      return;
    }
    if (is_warp_barrier(evaluate.value) && out_.kernel && out_.here.launch->is_launched)
      return add_warp_barrier();
    if (!call->deviation.empty()) throw Unsupported(call->deviation);
    if (call->row->effect == Effect::Commit) return add_commit();
    if (call->row->effect == Effect::Wait) return add_wait(evaluate.value.arg(0));
    if (call->row->effect == Effect::Barrier) {
      if (out_.kernel) add_barrier();
      return;
    }
    if (call->by_lane) return walk_by_lane(*call);
    out_.assume(fmt::format("a {} call computes what its views describe", call->row->family));
    const ScopedValue any_order(out_.here.any_order, true), inside(in_intrinsic_, true);
    if (call->row->caller != Owner::Warp) return walk(call->loops);
    walk_for_warp(call->row->family, [&] { walk(call->loops); });
  }

  void walk_by_lane(const IntrinsicCall& call) {
    require_whole_warps(call.row->family);
    if (out_.here.reduction_depth || !is_uniform_in_warp(out_.here.guard) ||
        std::ranges::any_of(out_.here.loops, &Loop::is_vectorized))
      throw Unsupported(
          fmt::format("the lanes of a warp may not make this {} call together", call.row->family));
    for (const std::string& assumption : call.assumptions) out_.assume(assumption);
    const ScopedValue any_order(out_.here.any_order, call.row->effect == Effect::Accumulates),
        inside(in_intrinsic_, true);
    walk(call.loops);
  }

  void require_all_threads(std::string_view what) {
    if (Mentions(out_.here.launch->threads)(out_.here.guard) || out_.here.reduction_depth)
      throw Unsupported(fmt::format("only some threads of the block may reach this {}", what));
  }

  void add_barrier() {
    require_all_threads("barrier");
    out_.program().barriers.push_back(out_.place());
  }

  void add_warp_barrier() {
    if (out_.here.launch->strides.size() != out_.here.launch->threads.size() || out_.here.reduction_depth)
      throw Unsupported("a warp barrier in a block of symbolic shape, or in an all-reduce, is not modelled");
    out_.assume("a warp runs in lockstep, on volatile buffers: TVM emits no instruction for a warp barrier");
    out_.program().warp_barriers.push_back(out_.place());
  }

  void require_in_order(std::string_view what) {
    require_all_threads(what);
    if (std::ranges::any_of(std::span(out_.here.loops).subspan(out_.here.launch->grid_depth),
                            &Loop::unordered))
      throw Unsupported(fmt::format("a {} in a concurrent loop is not modelled", what));
  }

  void add_commit() {
    if (!has_async_copies_) return;
    require_in_order("commit");
    if (!terms_.given(launch_guard_, out_.here.guard)->is_true())
      throw Unsupported("a commit of asynchronous copies that may not run is not modelled");
    out_.program().commits.push_back(out_.place());
  }

  void add_wait(const Expr& in_flight) {
    if (!has_async_copies_) return;
    require_in_order("wait");
    const Term count = out_.index(in_flight);
    if (count->has(kRead) || out_.here.guard->has(kRead) || Mentions(out_.here.launch->threads)(count))
      throw Unsupported("a wait that depends on data or on its thread is not modelled");
    out_.program().waits.push_back({out_.place(), count});
  }

  void walk(const Block& block) {
    if (block.predicate) require(out_.condition(block.predicate));
    for (const ThreadAxis tag : placement_.first_thread_only(block)) require(terms_.zero(ids_.at(tag)));
    if (out_.here.guard->is_false()) return;
    if (find_attribute(block.annotations, "permuted_layout"))
      out_.assume("lowering leaves a buffer with a `permuted_layout` unpadded, and in whole tiles of 8 rows");
    TermList axes;
    for (const Axis& axis : block.axes) axes.push_back(out_.index(axis.binding));
    Term first_step = terms_.flag(true);
    for (std::size_t i = 0; i < axes.size(); ++i)
      out_.exprs().bind(block.axes[i].var, terms_.index(block.axes[i].var.type(), axes[i]));
    for (std::size_t i = 0; i < axes.size(); ++i) {
      if (!block.init || block.axes[i].kind != AxisKind::Reduce) continue;
      first_step = terms_.both(first_step, terms_.equal(axes[i], out_.index(block.axes[i].domain.min)));
    }
    for (const View& view : block.views) out_.add_view(view);
    const ScopedValue innermost(out_.here.axes, axes.empty() ? out_.here.axes : axes);
    if (placement_.reduction_threads(block).empty()) {
      walk_contents(block, first_step);
    } else {
      walk_reduction_across_threads(block, first_step);
    }
  }

  void walk_contents(const Block& block, Term first_step) {
    if (block.init) {
      const Scope scope(out_);
      require(first_step);
      walk(block.init);
    }
    walk(block.body);
  }

  void walk_reduction_across_threads(const Block& block, Term first_step) {
    if (out_.here.reduction_depth) throw Unsupported("reductions across threads are nested");
    if (is_all_reduce(block)) require_all_threads("all-reduce");
    const std::vector<ThreadAxis>& tags = placement_.reduction_threads(block);
    const For* loop = placement_.reduction_loop(block);
    reduction_loops_.try_emplace(loop, out_.program().barriers.size());
    for (const ThreadAxis tag : tags) {
      if (Mentions({ids_.at(tag)})(terms_.given(launch_guard_, outer_guards_.at(loop))))
        throw Unsupported("only some threads of the block may reach this reduction across threads");
    }
    const std::size_t first = out_.program().accesses.size();
    out_.here.reduction_depth = outer_depths_.at(loop);
    for (const ThreadAxis tag : tags) {
      push_loop(ids_.at(tag), counts_.at(tag), /*unordered=*/false);
      out_.here.any_order |= !ids_.at(tag)->is_constant();
    }
    walk_contents(block, first_step);
    out_.here.reduction_depth.reset();
    out_.here.any_order = false;
    out_.close_reduction(first, block, tags);
  }

  Term trip_count(const For& loop) {
    const Term extent = out_.index(loop.extent), step = out_.index(loop.step);
    if (step->range.low <= 0) throw Unsupported("a loop's step may not be positive");
    return terms_.quotient(terms_.add(terms_.add(extent, step), -1), step);
  }

  void walk(const For& loop) {
    if (const Kernel* kernel = placement_.kernel_at(loop); kernel && !out_.kernel)
      return walk_kernel(*kernel);
    if (is_warp_call(loop) && !in_intrinsic_) {
      out_.assume(
          "the lanes of a warp make each wmma call together, and it is ordered with their own accesses");
      const ScopedValue any_order(out_.here.any_order, true), inside(in_intrinsic_, true);
      return walk_for_warp("wmma", [&] { walk(loop); });
    }
    const bool flushes = is_float_dot_product(loop);
    if (flushes) out_.assume("no factor or partial sum of a bfloat16 dot product is subnormal");
    const ScopedValue any_order(
        out_.here.any_order,
        out_.here.any_order || flushes || find_attribute(loop.annotations, kAnyOrder) != nullptr);
    if (is_hardware(loop) && out_.here.reduction_depth)
      throw Unsupported("a thread loop is inside a reduction across threads");
    if (is_async_copy(loop) && !has_async_copies_)
      throw Unsupported("an asynchronous copy outside a launched kernel is not modelled");
    const ScopedValue async(out_.here.is_async, out_.here.is_async || is_async_copy(loop));
    const Term start = out_.index(loop.min), step = out_.index(loop.step), count = trip_count(loop);
    const std::size_t first = out_.program().accesses.size();
    outer_depths_[&loop] = out_.here.loops.size();
    outer_guards_[&loop] = out_.here.guard;
    Term counter = nullptr;
    if (const For* outer = placement_.rebinds(loop); outer || is_hardware(loop)) {
      counter = is_hardware(loop) ? ids_.at(thread_axis(loop)) : counters_.at(outer);
      if (!is_hardware(loop) &&
          !(start->is(0) && step->is(1) && outer->min.is_int(0) && outer->step.is_int(1))) {
        throw Unsupported("a virtual thread is bound twice with different ranges");
      }
      require(terms_.less(counter, count));
    } else {
      counter = terms_.counter(loop.var.name(), count);
      push_loop(counter, count, is_concurrent(loop), &loop);
    }
    counters_[&loop] = counter;
    out_.program().depths[&loop] = out_.here.loops.size();
    const Term value = terms_.add(start, terms_.multiply(counter, step));
    if (value->range.bounded() && !value->has(kData | kScalar) && !fits(value->range, loop.var.type())) {
      out_.demand(Demand::Kind::NoWrap, terms_.flag(true),
                  terms_.at_most(value, terms_.constant(max_value(loop.var.type()))));
    }
    out_.exprs().bind(loop.var, terms_.index(loop.var.type(), value));
    if (!in_intrinsic_) out_.here.loop_values.emplace_back(loop.var, value);
    bound_.push_back(&loop);
    walk(loop.body);
    bound_.pop_back();
    if (!reduction_loops_.contains(&loop)) return;
    out_.close_reduction_loop(first);
    // The result is stored only now, so the barriers since its block do not follow that store.
    out_.program().barriers.resize(reduction_loops_.extract(&loop).mapped());
  }

  std::vector<std::int64_t> thread_strides() const {
    std::vector<std::int64_t> strides(out_.thread_tags.size(), 1);
    for (const ThreadAxis faster : out_.thread_tags) {
      const Term count = counts_.at(faster);
      if (!count->is_constant() || count->number > 1 << 16) return {};
      for (std::size_t i = 0; i < strides.size(); ++i)
        strides[i] *= faster < out_.thread_tags[i] ? count->number : 1;
    }
    return strides;
  }

  /// The launch covers the longest of an axis's loops, and each loop is guarded by its own extent.
  void walk_kernel(const Kernel& kernel) {
    Launch& launch = out_.program().launches.emplace_back(Launch{.depth = out_.here.loops.size()});
    for (const LaunchAxis& axis : kernel.axes) {
      Term& count = counts_[axis.tag];
      for (const For* loop : axis.loops)
        count = count ? terms_.maximum(count, trip_count(*loop)) : trip_count(*loop);
      ids_[axis.tag] = terms_.counter(thread_tag(axis.tag), count);
    }
    for (const LaunchAxis& axis : kernel.axes) {
      if (axis.tag.level == ThreadLevel::Block) {
        push_loop(ids_[axis.tag], counts_[axis.tag], /*unordered=*/true);
        continue;
      }
      launch.threads.push_back(ids_[axis.tag]);
      out_.thread_tags.push_back(axis.tag);
      require(terms_.less(ids_[axis.tag], counts_[axis.tag]));
    }
    launch_guard_ = out_.here.guard;
    out_.kernel = &kernel;
    out_.here.launch = &launch;
    launch.grid_depth = out_.here.loops.size();
    launch.strides = thread_strides();
    launch.is_launched = is_launched(kernel);
    const auto hides_access = [&](const Stmt& stmt) {
      return intrinsics_->find(stmt) && intrinsics_->find(stmt)->hides_access;
    };
    launch.has_assumed_barriers =
        (!launch.is_launched || assumes_barriers_) && !any_stmt(kernel.root->body, hides_access);
    const ScopedValue async(has_async_copies_,
                            launch.is_launched && any_stmt(kernel.root->body, [](const Stmt& stmt) {
                              return stmt.as<For>() && is_async_copy(*stmt.as<For>());
                            }));
    const std::size_t storages = out_.program().storages.size();
    walk(*kernel.root);
    const auto& all = out_.program().storages;
    if (std::any_of(all.begin() + static_cast<std::ptrdiff_t>(storages), all.end(),
                    [](const Storage& s) { return s.gets_barriers && !is_shuffle_buffer(s.buffer); })) {
      out_.assume(launch.is_launched
                      ? "ThreadSync, where it is still to come, puts a barrier between a write and a read of "
                        "one shared buffer"
                      : "lowering puts a barrier between a write and a read of one shared buffer");
    }
    out_.kernel = nullptr;
    out_.here.launch = nullptr;
    out_.thread_tags.clear();
    ids_.clear();
    counts_.clear();
  }

  Terms& terms_;
  const bool assumes_barriers_;
  Placement placement_;
  const std::shared_ptr<const IntrinsicCalls> intrinsics_;
  Recorder out_;
  /// By tag, for the current kernel.
  std::map<ThreadAxis, Term> ids_, counts_;
  /// The loops round the statement.
  std::vector<const For*> bound_;
  /// What holds of every thread of the current kernel.
  Term launch_guard_ = nullptr;
  std::unordered_map<const For*, Term> counters_, outer_guards_;
  std::unordered_map<const For*, std::size_t> outer_depths_;
  /// With the number of barriers before the first reduction across threads in each.
  std::unordered_map<const For*, std::size_t> reduction_loops_;
  Term last_assumed_ = nullptr;
  bool in_intrinsic_ = false;
  /// Of the current kernel.
  bool has_async_copies_ = false;
};

}  // namespace

Program flatten(Terms& terms, const Function& function, const Interface& interface, Lowering lowering) {
  return Flattener(terms, function, interface, lowering).run(function.body);
}

}  // namespace tirproof::detail::proof
