#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "backends/cuda/detail/passes.h"
#include "ir/gpu/wmma.h"
#include "support/error.h"

namespace tirproof::detail::cuda {
namespace {

constexpr std::array<const char*, kAxisTags.size()> kAxisNames = {"bx", "by", "bz", "tx", "ty", "tz"};

/// The call in the form of kernel.h, with each view's `data` where its address will be.
Stmt plain_wmma(const WmmaCall& call, const SourcePos& pos) {
  if (!call.deviation.empty()) throw Unsupported("this wmma call cannot be compiled: " + call.deviation, pos);
  const auto data = [](const Buffer& view) { return make_field(Op::Data, view); };
  const Expr fragment = data(call.fragment);
  if (call.op == WmmaOp::Fill)
    return call_statement(kFillFragment, {fragment, call.value, call.m, call.n}, pos);
  if (call.op == WmmaOp::Mma)
    return call_statement(kMultiplyMatrices, {fragment, data(call.a), data(call.b), data(call.c)}, pos);
  return call_statement(call.op == WmmaOp::Load ? kLoadMatrix : kStoreMatrixToView,
                        {fragment, data(call.memory), call.m, call.n, make_bool(call.col_major)}, pos);
}

class Unifier {
public:
  explicit Unifier(const Function& function) : placement_(function), wmma_(function) {}

  Stmt unify(const Stmt& stmt) {
    if (const auto* loop = stmt.as<For>()) {
      const Kernel* kernel = placement_.kernel_at(*loop);
      return kernel != nullptr ? unify_kernel(*kernel, stmt) : unify_loop(*loop, stmt);
    }
    if (const auto* block = stmt.as<Block>()) return unify_block(*block, stmt);
    if (const auto* allocate = stmt.as<Allocate>()) return allocated(allocate->buffer, unify(allocate->body));
    if (const WmmaCall* call = wmma_.find(stmt)) return plain_wmma(*call, stmt.pos());
    if (is_call(stmt, "tvm_storage_sync")) return call_statement(kBarrier, {}, stmt.pos());
    if (const auto* call = stmt.as<Evaluate>()) {
      if (call->value.op() != Op::Call) return make_sequence({});
      throw Unsupported(fmt::format("T.{} has no translation to CUDA", call->value.name()), stmt.pos());
    }
    if (const auto* store = stmt.as<Store>(); store != nullptr && implied_warp_) {
      if (owner_of(placement_.storage(store->buffer)) != Owner::Thread)
        return guarded(eq(axes_[kFirstThreadAxis].var, 0), stmt);
    }
    return map_children(stmt, [&](const Stmt& child) { return unify(child); });
  }

private:
  Stmt unify_kernel(const Kernel& kernel, const Stmt& stmt) {
    kernel_ = &kernel;
    pragmas_.clear();
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      const ThreadAxis* axis = kernel.find(kAxisTags[i]);
      const Type type = axis != nullptr ? axis->loops[0]->var.type() : Type::Int32;
      axes_[i] = {make_var(kAxisNames[i], type), {0, axis != nullptr ? trip_count(*axis->loops[0]) : 1}};
    }
    if (any_expression(stmt, is_wmma_call)) require_whole_warps(stmt);
    Stmt body = unify_loop(*kernel.root, stmt);
    for (std::size_t i = axes_.size(); i-- > 0;)
      body = bound_loop(axes_[i].var, axes_[i].range.extent, kAxisTags[i], body, stmt.pos());
    For outermost = *body.as<For>();
    outermost.annotations = pragmas_;
    kernel_ = nullptr;
    implied_warp_ = false;
    return body.with(std::move(outermost));
  }

  /// A kernel that binds no threadIdx.x gets one warp along it for wmma, and the first lane does the rest.
  void require_whole_warps(const Stmt& stmt) {
    Expr& extent = axes_[kFirstThreadAxis].range.extent;
    implied_warp_ = kernel_->find("threadIdx.x") == nullptr &&
                    !any_expression(stmt, [](const Expr& node) { return is_call(node, kShuffle); });
    if (implied_warp_) extent = kWarpSize;
    if (extent.as_int().value_or(0) % kWarpSize == 0) return;
    throw InputError(
        fmt::format("wmma needs whole warps along threadIdx.x, whose extent is {}", to_string(extent)),
        stmt.pos());
  }

  Stmt unify_loop(For loop, const Stmt& stmt) {
    const For* original = stmt.as<For>();
    open_.push_back(original);
    loop.body = unify(loop.body);
    for (const Buffer& buffer : arriving_[original]) loop.body = allocated(buffer, loop.body);
    open_.pop_back();
    const For* outer = placement_.rebinds(*original);
    if (!is_hardware(loop) && outer == nullptr) return stmt.with(std::move(loop));

    if (outer == nullptr) outer = kernel_->find(loop.thread)->loops[0];
    if (!Arith().can_prove_equal(cast(Type::Int64, trip_count(loop)),
                                 cast(Type::Int64, trip_count(*outer)))) {
      throw InputError(
          fmt::format("{} has the extent {} here and {} in the loop {}, but within a kernel they must agree",
                      loop.thread, to_string(trip_count(loop)), to_string(trip_count(*outer)),
                      outer->var.name()),
          stmt.pos());
    }
    if (const Attribute* steps = find_attribute(loop.annotations, kUnrollPragma))
      set_attribute(pragmas_, std::string(kUnrollPragma), *steps);
    const Expr number = is_hardware(loop)
                            ? axes_[std::ranges::find(kAxisTags, loop.thread) - kAxisTags.begin()].var
                            : floordiv(outer->var - outer->min, outer->step);
    const Expr value = trip_count(loop).is_int(1) ? loop.min : loop.min + number * loop.step;
    return stmt.with(Let{loop.var, cast(loop.var.type(), value), loop.body});
  }

  Stmt unify_block(const Block& block, const Stmt& stmt) {
    std::vector<Buffer> staying;
    for (const Buffer& buffer : block.allocations) {
      const std::vector<const For*>& loops = placement_.home(buffer)->loops;
      const bool sinks = !loops.empty() && std::ranges::count(open_, loops.back()) == 0;
      (sinks ? arriving_[loops.back()] : staying).push_back(buffer);
    }
    Stmt result = map_children(stmt, [&](const Stmt& child) { return unify(child); });
    if (block.allocations.empty()) return result;
    Block changed = *result.as<Block>();
    changed.allocations = staying;
    result = stmt.with(std::move(changed));
    for (const Buffer& buffer : staying) result = replace_buffer(result, buffer, placed(buffer));
    return result;
  }

  Stmt allocated(const Buffer& buffer, const Stmt& body) const {
    const Buffer own = placed(buffer);
    return Stmt(Allocate{own, own == buffer ? body : replace_buffer(body, buffer, own)}, buffer->pos);
  }

  /// A global buffer that lives inside a kernel goes to the memory that has a copy for each of its owners.
  Buffer placed(const Buffer& buffer) const {
    if (kernel_ == nullptr || owner_of(buffer) != Owner::Everyone) return buffer;
    bool each_thread = true, each_block = true, some_threads = false;
    for (const ThreadAxis& axis : kernel_->axes) {
      if (axis.extent().is_int(1)) continue;
      const bool own = std::ranges::count(open_, axis.tag, &For::thread) > 0;
      (axis.level == ThreadLevel::Thread ? each_thread : each_block) &= own;
      some_threads |= own && axis.level == ThreadLevel::Thread;
    }
    if (!each_block || (some_threads && !each_thread)) {
      throw Unsupported(
          fmt::format("the global buffer {} lives in part of a kernel's threads; give it a scope",
                      buffer->name),
          buffer->pos);
    }
    return with_scope(buffer, each_thread ? "local" : "shared");
  }

  Placement placement_;
  WmmaCalls wmma_;
  std::vector<const For*> open_;
  std::unordered_map<const For*, std::vector<Buffer>> arriving_;

  const Kernel* kernel_ = nullptr;
  std::array<VarRange, kAxisTags.size()> axes_;
  Attributes pragmas_;
  bool implied_warp_ = false;
};

}  // namespace

Stmt unify_threads(const Function& function) { return Unifier(function).unify(function.body); }

}  // namespace tirproof::detail::cuda
