// TVM's lowering moves each allocation down to the lowest loop round all its accesses. One walk finds that
// loop, as the common prefix of the loops round each access. The prefix is cut above a loop that feeds a
// reduce or opaque axis, since by the block's own labels a value passes between that loop's iterations.
#include "ir/gpu/placement.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <span>
#include <utility>

#include "ir/core/search.h"
#include "ir/gpu/intrinsics.h"
#include "ir/gpu/launch.h"
#include "support/error.h"

namespace tirproof::detail {
namespace {

using Loops = std::vector<const For*>;

template <typename Item>
void add_once(std::vector<Item>& items, const Item& item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(item);
}

/// Whether sinking into `loop` gives each of its iterations a copy that the owner does not give already.
bool privatises(const For& loop, Owner owner) {
  return is_hardware(loop) ? owner == Owner::Everyone : is_concurrent(loop);
}

void set_loops(Home& home, std::span<const For* const> loops) {
  home.loops.clear();
  std::ranges::copy_if(loops, std::back_inserter(home.loops),
                       [&](const For* loop) { return home.owner == Owner::Everyone || !is_hardware(*loop); });
}

}  // namespace

const LaunchAxis* Kernel::find(ThreadAxis tag) const {
  const auto axis = std::ranges::find(axes, tag, &LaunchAxis::tag);
  return axis == axes.end() ? nullptr : &*axis;
}

class Placement::Builder {
public:
  explicit Builder(Placement& result) : result_(result) {}

  void walk(const Stmt& stmt) {
    if (const auto* loop = stmt.as<For>()) return walk_loop(*loop, stmt);
    if (const auto* block = stmt.as<Block>()) return walk_block(*block);
    if (const auto* allocate = stmt.as<Allocate>()) declare(allocate->buffer, /*sinks=*/false);
    if (const auto* let = stmt.as<Let>()) feeders_[let->var.node()] = feeders_of(let->value);
    for (const Expr& expr : own_exprs(stmt)) note_reads(expr);
    if (const auto* store = stmt.as<Store>()) note_access(store->buffer, /*writes=*/true);
    for (const Stmt& child : children(stmt)) walk(child);
  }

  void finish() {
    for (std::size_t i = 0; i < uses_.size(); ++i) settle(result_.homes_[i], uses_[i]);
  }

private:
  struct Uses {
    Loops declared;
    bool sinks = true;
    /// The loops round every access so far that it may sink into.
    std::optional<Loops> common;
  };

  /// How many of the enclosing loops a buffer may sink into, as the enclosing blocks' axes allow.
  struct Limits {
    std::size_t read = SIZE_MAX;
    std::size_t write = SIZE_MAX;
  };

  struct Accesses {
    std::vector<Buffer> reads;
    std::vector<Buffer> writes;
  };

  void walk_loop(const For& loop, const Stmt& stmt) {
    for (const Expr& bound : {loop.min, loop.extent, loop.step}) note_reads(bound);
    const bool launches = loop.kind == LoopKind::ThreadBinding && !in_kernel_;
    const std::size_t declared_outside = uses_.size();
    if (launches) {
      result_.kernels_.push_back({.root = &loop});
      reduced_across_.clear();
      assumes_all_reduce_ = false;
      in_kernel_ = true;
    }
    if (loop.kind == LoopKind::ThreadBinding) bind_thread(loop, stmt.pos());
    feeders_[loop.var.node()] = {loops_.size()};
    loops_.push_back(&loop);
    walk(loop.body);
    loops_.pop_back();
    if (!launches) return;
    in_kernel_ = false;
    require_modelled(result_.kernels_.back(), stmt);
    if (!is_launched(result_.kernels_.back())) return;
    if (assumes_all_reduce_)
      throw Unsupported("a launched kernel reduces across threads with no T.tvm_thread_allreduce",
                        stmt.pos());
    for (std::size_t i = 0; i < declared_outside; ++i) {
      const Home& home = result_.homes_[i];
      if (uses_[i].sinks || home.owner != Owner::Everyone) require_unused(home.buffer, stmt);
    }
  }

  /// TVM sinks nothing into a launch, and gives all threads one pointer to what the host has allocated.
  void require_unused(const Buffer& buffer, const Stmt& kernel) const {
    visit(kernel, [&](const Stmt& stmt) {
      for (const BufferAccess& access : own_accesses(stmt)) {
        if (result_.storage(access.buffer) != buffer) continue;
        throw Unsupported(fmt::format("a launched kernel uses {}, which is allocated outside it and is no "
                                      "plain global allocation",
                                      buffer->name),
                          stmt.pos());
      }
    });
  }

  void bind_thread(const For& loop, const SourcePos& pos) {
    ThreadAxis tag;
    try {
      tag = thread_axis(loop);
    } catch (const Unsupported& error) {
      throw Unsupported(error.cause(), pos);
    }
    const auto outer =
        std::ranges::find_if(loops_, [&](const For* other) { return is_same_thread(*other, loop); });
    if (outer != loops_.end()) result_.rebinds_[&loop] = *outer;
    if (tag.level == ThreadLevel::Virtual) return;
    std::vector<LaunchAxis>& axes = result_.kernels_.back().axes;
    const auto axis = std::ranges::find(axes, tag, &LaunchAxis::tag);
    if (axis == axes.end()) {
      axes.push_back({tag, {&loop}});
    } else {
      axis->loops.push_back(&loop);
    }
  }

  void walk_block(const Block& block) {
    const Limits outer_limits = limits_;
    if (block.predicate) note_reads(block.predicate);
    const std::vector<ThreadAxis> threads = bind_axes(block);
    for (const Buffer& buffer : block.allocations) declare(buffer, /*sinks=*/true);
    for (const View& view : block.views) {
      result_.view_storage_[view.buffer.get()] = result_.storage(view.source.buffer);
      for (const Range& range : view.source.ranges) note_reads(range.min);
      note_access(view.source.buffer, /*writes=*/false);
    }
    Accesses outer_accesses = std::exchange(accesses_, {});
    if (block.init) walk(block.init);
    walk(block.body);
    if (in_kernel_) note_thread_roles(block, threads);
    accesses_ = std::move(outer_accesses);
    limits_ = outer_limits;
  }

  /// Tightens the limits, and returns the threadIdx tags that feed a reduce axis.
  std::vector<ThreadAxis> bind_axes(const Block& block) {
    std::vector<ThreadAxis> threads;
    for (const Axis& axis : block.axes) {
      note_reads(axis.binding);
      const std::vector<std::size_t> feeders = feeders_of(axis.binding);
      feeders_[axis.var.node()] = feeders;
      if (axis.kind == AxisKind::Spatial) continue;
      for (const std::size_t depth : feeders) {
        limits_.write = std::min(limits_.write, depth);
        if (axis.kind != AxisKind::Reduce) {
          limits_.read = std::min(limits_.read, depth);
        } else if (thread_level(*loops_[depth]) == ThreadLevel::Thread) {
          add_once(threads, thread_axis(*loops_[depth]));
        }
      }
    }
    return threads;
  }

  void note_thread_roles(const Block& block, const std::vector<ThreadAxis>& threads) {
    const auto is_local = [](const Buffer& buffer) { return owner_of(buffer) == Owner::Thread; };
    if (block.init && !threads.empty()) {
      result_.reduction_threads_[&block] = threads;
      result_.reduction_loops_[&block] = outermost_reduction_loop(block);
      if (is_all_reduce(block)) return;
      assumes_all_reduce_ = true;
      for (const Buffer& buffer : accesses_.writes) reduced_across_[buffer.get()] = threads;
    } else if (!std::ranges::all_of(accesses_.writes, is_local) && !binds_threads(block.body)) {
      for (const Buffer& buffer : accesses_.reads) {
        for (const ThreadAxis tag : reduced_across_[buffer.get()]) {
          if (!binds(loops_, tag)) add_once(result_.first_thread_only_[&block], tag);
        }
      }
    }
  }

  const For* outermost_reduction_loop(const Block& block) {
    const auto root = std::ranges::find(loops_, result_.kernels_.back().root) - loops_.begin();
    std::size_t outermost = loops_.size() - 1;
    for (const Axis& axis : block.axes) {
      if (axis.kind != AxisKind::Reduce) continue;
      for (const std::size_t depth : feeders_[axis.var.node()]) {
        if (std::cmp_less(depth, root) || thread_level(*loops_[depth]) == ThreadLevel::Block) continue;
        outermost = std::min(outermost, depth);
      }
    }
    return loops_[outermost];
  }

  static bool binds_threads(const Stmt& body) {
    return any_stmt(body, [](const Stmt& stmt) { return stmt.as<For>() && is_hardware(*stmt.as<For>()); });
  }

  /// The depths of the loops that `expr` depends on, through block axes and lets.
  std::vector<std::size_t> feeders_of(const Expr& expr) {
    std::vector<std::size_t> depths;
    for (const Var& var : free_vars(expr)) {
      for (const std::size_t depth : feeders_[var.node()]) add_once(depths, depth);
    }
    return depths;
  }

  void declare(const Buffer& buffer, bool sinks) {
    result_.home_index_[buffer.get()] = result_.homes_.size();
    result_.homes_.push_back({.buffer = buffer, .owner = owner_of(buffer)});
    uses_.push_back({.declared = loops_, .sinks = sinks});
  }

  /// A call may write through any pointer, but an intrinsic writes its target alone.
  void note_reads(const Expr& expr) {
    const Buffer target = intrinsic_target(expr);
    visit(expr, [&](const Expr& node) {
      if (node.op() == Op::Load) note_access(node.buffer(), /*writes=*/false);
      if (node.op() == Op::Data) note_access(node.buffer(), !target || node.buffer() == target);
    });
  }

  void note_access(const Buffer& accessed, bool writes) {
    const Buffer& buffer = result_.storage(accessed);
    if (in_kernel_) add_once(writes ? accesses_.writes : accesses_.reads, buffer);
    const auto index = result_.home_index_.find(buffer.get());
    if (index == result_.home_index_.end()) return;
    std::optional<Loops>& common = uses_[index->second].common;
    if (!common) common = loops_;
    const auto shared =
        static_cast<std::size_t>(std::ranges::mismatch(*common, loops_).in1 - common->begin());
    common->resize(std::min(shared, writes ? limits_.write : limits_.read));
  }

  static void settle(Home& home, const Uses& uses) {
    Loops sunk = uses.sinks && uses.common ? *uses.common : Loops{};
    if (home.owner == Owner::Everyone) {
      const auto is_grid = [](const For* loop) { return thread_level(*loop) == ThreadLevel::Block; };
      sunk.erase(std::ranges::find_if(sunk, is_grid), sunk.end());
    }
    if (sunk.size() < uses.declared.size()) sunk = uses.declared;
    std::size_t depth = sunk.size();
    while (depth > uses.declared.size() && !privatises(*sunk[depth - 1], home.owner)) --depth;
    set_loops(home, std::span(sunk).first(depth));
    home.sunk_loops = std::move(sunk);
  }

  Placement& result_;
  /// One for each home.
  std::vector<Uses> uses_;
  Loops loops_;
  Limits limits_;
  bool in_kernel_ = false;
  bool assumes_all_reduce_ = false;
  /// Of the innermost block.
  Accesses accesses_;
  std::unordered_map<const ExprNode*, std::vector<std::size_t>> feeders_;
  /// The results of this kernel's cross-thread reductions.
  std::unordered_map<const BufferNode*, std::vector<ThreadAxis>> reduced_across_;
};

Placement::Placement(const Function& function) {
  function.root();
  Builder builder(*this);
  builder.walk(function.body);
  builder.finish();
}

const Home* Placement::home(const Buffer& buffer) const {
  const auto index = home_index_.find(buffer.get());
  return index == home_index_.end() ? nullptr : &homes_[index->second];
}

void Placement::relocate(const Buffer& buffer, const std::vector<const For*>& loops) {
  set_loops(homes_[home_index_.at(buffer.get())], loops);
}

const Buffer& Placement::storage(const Buffer& buffer) const {
  const auto source = view_storage_.find(buffer.get());
  return source == view_storage_.end() ? buffer : source->second;
}

const Kernel* Placement::kernel_at(const For& loop) const {
  if (loop.kind != LoopKind::ThreadBinding) return nullptr;
  const auto kernel = std::ranges::find(kernels_, &loop, &Kernel::root);
  return kernel == kernels_.end() ? nullptr : &*kernel;
}

const For* Placement::rebinds(const For& loop) const {
  const auto outer = rebinds_.find(&loop);
  return outer == rebinds_.end() ? nullptr : outer->second;
}

const std::vector<ThreadAxis>& Placement::reduction_threads(const Block& block) const {
  const auto tags = reduction_threads_.find(&block);
  return tags == reduction_threads_.end() ? no_tags_ : tags->second;
}

const For* Placement::reduction_loop(const Block& block) const {
  const auto loop = reduction_loops_.find(&block);
  return loop == reduction_loops_.end() ? nullptr : loop->second;
}

const std::vector<ThreadAxis>& Placement::first_thread_only(const Block& block) const {
  const auto tags = first_thread_only_.find(&block);
  return tags == first_thread_only_.end() ? no_tags_ : tags->second;
}

}  // namespace tirproof::detail
