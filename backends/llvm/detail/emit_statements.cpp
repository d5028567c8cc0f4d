#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/llvm/detail/arithmetic.h"
#include "backends/llvm/detail/emitter.h"
#include "ir/arith/facts.h"
#include "ir/core/flat_view.h"
#include "ir/core/search.h"
#include "ir/gpu/scope.h"

namespace tirproof::detail::cpu {
namespace {

/// Small enough for the stack of any thread.
constexpr std::int64_t kMostStackBytes = std::int64_t{256} << 10;

void add_once(std::vector<Buffer>& buffers, const Buffer& buffer) {
  if (std::ranges::find(buffers, buffer) == buffers.end()) buffers.push_back(buffer);
}

/// Every variable and buffer that `body` mentions, in order of first mention.
std::pair<std::vector<Var>, std::vector<Buffer>> mentioned_in(const Stmt& body) {
  std::vector<Var> vars;
  std::vector<Buffer> buffers;
  const auto note = [&](const Expr& whole) {
    visit(whole, [&](const Expr& expr) {
      if (expr.op() == Op::Var && !contains(vars, expr)) vars.push_back(expr);
      if (expr.buffer()) add_once(buffers, expr.buffer());
    });
  };
  visit(body, [&](const Stmt& stmt) {
    std::ranges::for_each(own_exprs(stmt), note);
    if (const auto* store = stmt.as<Store>()) add_once(buffers, store->buffer);
    if (const auto* allocate = stmt.as<Allocate>()) add_once(buffers, allocate->buffer);
  });
  for (const Buffer& buffer : std::vector(buffers)) std::ranges::for_each(buffer->shape, note);
  return {vars, buffers};
}

bool has_loop(const Stmt& stmt) {
  const auto* loop = stmt.as<For>();
  return loop != nullptr ? loop->kind != LoopKind::Vectorized : std::ranges::any_of(children(stmt), has_loop);
}

int registers_stored(const Stmt& body) {
  int count = 0;
  visit(body, [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    count += store != nullptr && scope_of(store->buffer) == StorageScope::Register ? 1 : 0;
  });
  return count;
}

}  // namespace

std::vector<Var> implicit_sizes(const Function& function) {
  std::vector<Var> sizes = function.sizes;
  for (const Param& param : function.params)
    std::erase_if(sizes, [&](const Var& size) { return size.same_as(param.scalar); });
  return sizes;
}

std::vector<Param> params_and_sizes(const Function& function) {
  std::vector<Param> params = function.params;
  for (const Var& size : implicit_sizes(function)) params.push_back({.scalar = size});
  return params;
}

Emitter::Emitter(Builder& builder, const Target& target, const Function& function, Settings settings)
    : b_(builder), target_(target), function_(function), settings_(settings), known_(facts_about(function)) {}

Value Emitter::define_kernel(const char* name, bool noalias,
                             const std::function<void(const std::vector<Value>&)>& body) {
  const std::vector<Param> params = params_and_sizes(function_);
  std::vector<LlvmType> types{b_.pointer()};
  for (const Param& param : params)
    types.push_back(param.buffer ? b_.pointer() : b_.in_register(param.type()));

  return b_.define(name, types, [&](Value function, const std::vector<Value>& args) {
    LLVMSetLinkage(function, LLVMInternalLinkage);
    b_.add_attribute(function, LLVMAttributeFunctionIndex, "noinline");
    Frame outer = std::exchange(frame_, {.runner = args[0]});
    for (std::size_t i = 0; i < params.size(); ++i) {
      LLVMSetValueName2(args[i + 1], params[i].name().data(), params[i].name().size());
      if (params[i].buffer) {
        frame_.addresses[params[i].buffer.get()] = args[i + 1];
        if (noalias) b_.add_attribute(function, i + 2, "noalias");
      } else {
        frame_.values[params[i].scalar] = args[i + 1];
      }
    }
    body(args);
    frame_ = std::move(outer);
  });
}

void Emitter::emit(const Stmt& stmt) {
  if (stmt.pos()) pos_ = stmt.pos();
  if (const auto* store = stmt.as<Store>()) return emit_store(*store);
  if (const auto* loop = stmt.as<For>()) return emit_loop(*loop);
  if (const auto* branch = stmt.as<If>()) return emit_if(*branch);
  if (const auto* allocate = stmt.as<Allocate>()) return emit_allocate(*allocate);
  if (const auto* sequence = stmt.as<Sequence>()) return emit_sequence(*sequence);
  if (const auto* let = stmt.as<Let>()) {
    frame_.values[let->var] = emit(cast(let->var.type(), let->value));
  } else if (const auto* evaluate = stmt.as<Evaluate>()) {
    emit(evaluate->value);
  } else if (const auto* assume = stmt.as<Assume>()) {
    return_unless(emit(assume->condition), status_of(*assume, stmt.pos()));
  }
  for (const Stmt& child : children(stmt)) emit(child);
  if (const auto* let = stmt.as<Let>()) frame_.values.erase(let->var);
}

void Emitter::emit_with_views(const Stmt& body) {
  std::vector<Stmt> rest;
  std::vector<Buffer> views;
  for (const Stmt& item : items_of(body)) {
    if (const auto flat = FlatView::of(item.as<Evaluate>())) {
      frame_.addresses[views.emplace_back(flat->view).get()] = frame_.addresses.at(flat->storage.get());
      storages_[flat->view] = flat->storage;
    } else {
      rest.push_back(item);
    }
  }
  emit(make_sequence(rest));
  for (const Buffer& view : views) frame_.addresses.erase(view.get());
}

// LLVM's time grows with the square of the loops in a function, so a long sequence is cut into functions.
void Emitter::emit_sequence(const Sequence& sequence) {
  constexpr std::size_t kNestsInPart = 4;
  // Inside a loop they are often unrolled copies, which share registers.
  const std::size_t most_nests = frame_.loop_depth == 0 ? 16 : 128;
  std::vector<std::vector<Stmt>> parts(1);
  std::size_t nests = 0;
  for (const Stmt& item : sequence.items) {
    parts.back().push_back(item);
    if (lanes_.count == 0 && sequence.items.size() > most_nests && has_loop(item) &&
        ++nests % kNestsInPart == 0)
      parts.emplace_back();
  }
  if (nests <= most_nests) {
    for (const Stmt& item : sequence.items) emit(item);
    return;
  }
  for (const std::vector<Stmt>& items : parts) {
    const Stmt part = make_sequence(items);
    auto [vars, buffers, values] = captured_by(part);
    const Var runner = make_var("runner", Type::Handle);
    vars.insert(vars.begin(), runner);
    values.insert(values.begin(), frame_.runner != nullptr ? frame_.runner : LLVMConstNull(b_.pointer()));
    const Value function = outline("tirproof.part", vars, buffers, [&, stack_bytes = frame_.stack_bytes] {
      frame_.runner = frame_.values[runner];
      frame_.stack_bytes = stack_bytes;
      emit(part);
    });
    const Value status = b_.call(function, b_.integer(32), values);
    return_unless(LLVMBuildIsNull(b_.raw(), status, ""), status);
  }
}

void Emitter::leave(Value status) {
  if (frame_.unwind == nullptr) return b_.return_value(status);
  b_.store(status, frame_.status_slot, 4);
  LLVMBuildBr(b_.raw(), frame_.unwind);
}

void Emitter::return_unless(Value condition, Value status) {
  b_.branch(b_.negate(condition), [&] { leave(status); });
}

void Emitter::emit_loop(const For& loop) {
  known_.bind(loop.var, {0, loop.extent});
  const LlvmType type = b_.in_register(loop.var.type());
  if (loop.kind == LoopKind::Parallel) return emit_parallel(loop);
  if (loop.kind != LoopKind::Vectorized) {
    return emit_iterations(loop, LLVMConstNull(type), emit(cast(loop.var.type(), loop.extent)));
  }
  std::vector<std::int64_t> numbers(loop.extent.int_value());
  std::iota(numbers.begin(), numbers.end(), 0);
  frame_.values[loop.var] = Builder::int_vector(type, numbers);
  lanes_ = {loop.var, static_cast<unsigned>(numbers.size())};
  emit(loop.body);
  lanes_ = {};
  frame_.values.erase(loop.var);
}

void Emitter::emit_iterations(const For& loop, Value begin, Value end) {
  const Value repeat = b_.loop(loop.var.name(), begin, end, is_signed(loop.var.type()), [&](Value index) {
    frame_.values[loop.var] = index;
    ++frame_.loop_depth;
    emit(loop.body);
    --frame_.loop_depth;
  });
  // LLVM would share loads among the unrolled iterations, and spill the accumulators to hold them.
  if (2 * registers_stored(loop.body) > target_.vector_registers) b_.keep_rolled(repeat);
  frame_.values.erase(loop.var);
}

/// A function of (vars..., buffers...). As parameters, the buffers can be said not to overlap.
Value Emitter::outline(const std::string& name, const std::vector<Var>& vars,
                       const std::vector<Buffer>& buffers, const std::function<void()>& body) {
  std::vector<LlvmType> types;
  types.reserve(vars.size() + buffers.size());
  for (const Var& var : vars) types.push_back(b_.in_register(var.type()));
  types.insert(types.end(), buffers.size(), b_.pointer());
  return b_.define(name, types, [&](Value function, const std::vector<Value>& args) {
    LLVMSetLinkage(function, LLVMInternalLinkage);
    b_.add_attribute(function, LLVMAttributeFunctionIndex, "noinline");
    Frame outer = std::exchange(frame_, {});
    for (std::size_t i = 0; i < vars.size(); ++i) frame_.values[vars[i]] = args[i];
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      frame_.addresses[buffers[i].get()] = args[vars.size() + i];
      b_.add_attribute(function, vars.size() + i + 1, "noalias");
    }
    body();
    finish_streams();
    b_.return_value(b_.i32(kSuccess));
    frame_ = std::move(outer);
  });
}

std::tuple<std::vector<Var>, std::vector<Buffer>, std::vector<Value>> Emitter::captured_by(const Stmt& body) {
  auto [vars, buffers] = mentioned_in(body);
  std::erase_if(vars, [&](const Var& var) { return !frame_.values.contains(var); });
  std::erase_if(buffers, [&](const Buffer& buffer) { return !frame_.addresses.contains(buffer.get()); });
  std::vector<Value> captured;
  for (const Var& var : vars) captured.push_back(frame_.values[var]);
  for (const Buffer& buffer : buffers) captured.push_back(frame_.addresses[buffer.get()]);
  return {vars, buffers, captured};
}

void Emitter::emit_parallel(const For& loop) {
  requirements_.threads = true;
  auto [vars, buffers, captured] = captured_by(loop.body);

  const Var begin = make_var("begin", Type::Int64);
  const Var end = make_var("end", Type::Int64);
  vars.insert(vars.begin(), {begin, end});
  const Value iterations = outline("tirproof.iterations", vars, buffers, [&] {
    emit_iterations(loop, emit(cast(loop.var.type(), begin)), emit(cast(loop.var.type(), end)));
  });

  const std::vector<LlvmType> fields = types_of(captured);
  const LlvmType layout = b_.record(fields);
  const auto field = [&](Value closure, unsigned i) {
    return LLVMBuildStructGEP2(b_.raw(), layout, closure, i, "");
  };
  const Value task = b_.define("tirproof.task", {b_.pointer(), b_.integer(64), b_.integer(64)},
                               [&](Value function, const std::vector<Value>& params) {
                                 LLVMSetLinkage(function, LLVMInternalLinkage);
                                 std::vector<Value> args{params[1], params[2]};
                                 for (unsigned i = 0; i < fields.size(); ++i)
                                   args.push_back(b_.load(fields[i], field(params[0], i), 1));
                                 b_.return_value(b_.call(iterations, b_.integer(32), args));
                               });

  const Value closure = b_.stack_slot(layout, 8, "closure");
  for (unsigned i = 0; i < fields.size(); ++i) b_.store(captured[i], field(closure, i), 1);
  const Value count = emit(cast(Type::Int64, loop.extent));
  const Value runner = frame_.runner;
  const Value status = b_.choose(
      LLVMBuildIsNull(b_.raw(), runner, ""),
      [&] { return b_.call(task, b_.integer(32), {closure, b_.i64(0), count}); },
      [&] {
        const Value context = b_.load(b_.pointer(), b_.offset(b_.pointer(), runner, b_.i64(1)));
        return b_.call(b_.load(b_.pointer(), runner), b_.integer(32), {context, task, closure, count});
      });
  return_unless(LLVMBuildIsNull(b_.raw(), status, ""), status);
}

void Emitter::emit_if(const If& branch) {
  const Value condition = emit(branch.condition);
  if (lanes_of(condition) == 0) {
    const auto else_part =
        branch.else_body ? std::function<void()>([&] { emit(branch.else_body); }) : nullptr;
    return b_.branch(condition, [&] { emit(branch.then_body); }, else_part);
  }
  const auto emit_masked = [&](Value lanes, const Stmt& body) {
    const Lanes outer = lanes_;
    lanes_.mask = masked_by(lanes);
    b_.branch(b_.any_lane(lanes_.mask), [&] { emit(body); });
    lanes_ = outer;
  };
  emit_masked(condition, branch.then_body);
  if (branch.else_body) emit_masked(b_.negate(condition), branch.else_body);
}

void Emitter::emit_allocate(const Allocate& allocate) {
  const Buffer& buffer = allocate.buffer;
  // In floating point, which cannot overflow.
  Value size = LLVMConstReal(b_.f64(), bytes(buffer->type));
  for (const Expr& extent : buffer->shape) {
    size = b_.op(LLVMFMul, size, emit_cast(b_, Type::Int64, Type::Float64, emit_index(maximum(extent, 1))));
  }
  LLVMBool rounded = 0;
  const double constant =
      LLVMIsAConstantFP(size) != nullptr ? LLVMConstRealGetDouble(size, &rounded) : HUGE_VAL;
  const auto emit_body = [&](Value address) {
    frame_.addresses[buffer.get()] = address;
    emit_with_views(allocate.body);
    frame_.addresses.erase(buffer.get());
  };

  if (constant <= kCacheLine || scope_of(buffer) == StorageScope::Register ||
      constant <= static_cast<double>(kMostStackBytes - frame_.stack_bytes)) {
    const auto byte_count = static_cast<std::int64_t>(constant);
    frame_.stack_bytes += byte_count;
    const LlvmType type = LLVMArrayType2(b_.in_memory(buffer->type), byte_count / bytes(buffer->type));
    const Value slot = b_.stack_slot(type, kCacheLine, buffer->name);
    // Without this LLVM would carry the old contents round the loops outside.
    const auto mark = [&](const char* event) {
      if (frame_.loop_depth > 0) b_.intrinsic(event, {b_.pointer()}, {b_.i64(byte_count), slot});
    };
    mark("llvm.lifetime.start");
    emit_body(slot);
    return mark("llvm.lifetime.end");
  }

  constexpr double kMostHeapBytes = 0x1p52;
  return_unless(b_.compare(LLVMRealOLT, size, Builder::float_like(size, kMostHeapBytes)),
                b_.i32(kOutOfMemory));
  const Value padded = b_.op(LLVMAdd, b_.convert(LLVMFPToSI, size, b_.integer(64)), b_.i64(kCacheLine));
  // Aligned by hand, since the C library reuses memory from aligned_alloc poorly.
  const Value block = b_.call("malloc", b_.pointer(), {padded});
  return_unless(LLVMBuildIsNotNull(b_.raw(), block, ""), b_.i32(kOutOfMemory));
  const Value slack =
      b_.op(LLVMAnd, b_.op(LLVMSub, b_.i64(0), b_.convert(LLVMPtrToInt, block, b_.integer(64))),
            b_.i64(kCacheLine - 1));
  if (frame_.status_slot == nullptr) frame_.status_slot = b_.stack_slot(b_.integer(32), 4, "status");
  const LLVMBasicBlockRef outer = frame_.unwind;
  frame_.unwind = b_.aside("unwind", [&] {
    b_.call("free", b_.in_register(Type::Void), {block});
    leave(b_.load(b_.integer(32), frame_.status_slot, 4));
  });
  emit_body(b_.offset(b_.integer(8), block, slack));
  frame_.unwind = outer;
  b_.call("free", b_.in_register(Type::Void), {block});
}

}  // namespace tirproof::detail::cpu
