#include "ir/gpu/detail/lanes.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/core/offsets.h"
#include "ir/core/search.h"

namespace tirproof::detail {
namespace {

bool is_field(const Expr& node) { return node.op() == Op::ElemOffset || node.op() == Op::Stride; }

/// What multiplies `field` in a sum, or with no field the rest of it. Absent unless it is linear in all
/// fields.
Expr coefficient(const Expr& expr, const Expr& field) {
  const Expr zero = make_int(0, Type::Int64);
  if (!any_node(expr, is_field)) return field ? zero : wide(expr);
  if (is_field(expr)) return field && equal(expr, field) ? zero + 1 : zero;
  if (expr.op() == Op::Cast && is_signed(expr.type()) && bits(expr.type()) >= 32)
    return coefficient(expr.arg(0), field);
  if (expr.op() < Op::Add || expr.op() > Op::Mul) return {};
  std::vector<Expr> parts;
  for (const Expr& arg : expr.args()) {
    const bool is_factor = expr.op() == Op::Mul && !any_node(arg, is_field);
    if (!parts.emplace_back(is_factor ? wide(arg) : coefficient(arg, field))) return {};
  }
  if (expr.op() == Op::Mul && any_node(expr.arg(0), is_field) && any_node(expr.arg(1), is_field)) return {};
  return fold_binary(expr.op(), parts[0], parts[1]);
}

bool has_annotation(const Stmt& stmt, std::string_view key) {
  const auto* loop = stmt.as<For>();
  const auto* block = stmt.as<Block>();
  return (loop || block) &&
         std::ranges::any_of(loop ? loop->annotations : block->annotations,
                             [&](const auto& entry) { return entry.first.ends_with(key); });
}

}  // namespace

Lanes::Lanes(CallDecoder& call) : call_(call) {
  const For* lanes = nullptr;
  for (const Stmt& stmt : call.enclosing()) {
    if (const auto* loop = stmt.as<For>()) {
      loops_[loop->var] = loop;
      if (thread_axis(*loop) == kThreadX) lanes = loop;
    } else if (const auto* let = stmt.as<Let>()) {
      values_[let->var] = let->value;
    } else if (const auto* block = stmt.as<Block>()) {
      for (const Axis& axis : block->axes) values_[axis.var] = axis.binding;
    }
  }
  const auto is_bound = [](const Stmt& stmt) {
    return stmt.as<For>() && stmt.as<For>()->kind == LoopKind::ThreadBinding;
  };
  const auto kernel = std::ranges::find_if(call.enclosing(), is_bound);
  if (lanes == nullptr && kernel != call.enclosing().end()) {
    visit(*kernel, [&](const Stmt& stmt) {
      if (!is_bound(stmt) || thread_axis(*stmt.as<For>()) != kThreadX) return;
      const Expr& extent = stmt.as<For>()->extent;
      call.require(extent.as_int() && stmt.as<For>()->step.is_int(1), "threadIdx.x has no constant extent");
      if (added_ && added_->extent.int_value() >= extent.int_value()) return;
      added_ = For{.var = make_var("lane"),
                   .extent = extent.int_value(),
                   .kind = LoopKind::ThreadBinding,
                   .thread = thread_tag(kThreadX)};
      lanes = &*added_;
    });
  }
  call.require(lanes != nullptr && lanes->min.is_int(0) && lanes->step.is_int(1) &&
                   lanes->extent.as_int().value_or(1) % kWarpSize == 0,
               "its threadIdx.x is not made of whole warps");
  x_ = cast(Type::Int32, lanes->var);
  is_one_warp_ = lanes->extent.is_int(kWarpSize);
  call.result().by_lane = true;
}

Expr Lanes::value_in(const Expr& lane, const Expr& expr) {
  const auto varies = [&](const Expr& part) { return !value_in(lane, part).same_as(part); };
  return rewrite(expr, [&](const Expr& node) {
    call_.require(--room_ > 0, "its address is too long");
    if (node.op() == Op::Load) {
      const Window window = call_.window(node.buffer());
      call_.require(owner_of(window.storage) <= Owner::Block && std::ranges::none_of(window.origin, varies),
                    fmt::format("its address is loaded from each lane's own {}", node.buffer()->name));
    }
    if (node.op() != Op::Var) return node;
    if (const auto loop = loops_.find(node); loop != loops_.end()) {
      const For& outer = *loop->second;
      if (thread_axis(outer) == kThreadX) return cast(node.type(), outer.min + thread_of(lane) * outer.step);
      call_.require(!varies(outer.min) && !varies(outer.step),
                    fmt::format("the loop {} differs between its lanes", node.name()));
    }
    const auto own = values_.find(node);
    if (own == values_.end()) return node;
    const Expr value = value_in(lane, own->second);
    if (value.same_as(own->second)) return node;
    // Memory may have changed since.
    call_.require(!has_load(value), fmt::format("each of its lanes has loaded its own {}", node.name()));
    return cast(node.type(), value);
  });
}

Expr Lanes::load_in(const Expr& lane, const Expr& element) const {
  return make_call(kLaneLoad, element.type(), {element, thread_of(lane)});
}

Stmt Lanes::on_each(const Stmt& loops) const {
  if (!added_) return loops;
  For loop = *added_;
  loop.body = loops;
  return loops.with(std::move(loop));
}

Address::Address(CallDecoder& call, const Expr& pointer, const Expr& offset) : call_(&call) {
  const bool is_typed = pointer.op() == Op::Call && pointer.name() == "tvm_access_ptr";
  const Expr& data = is_typed ? pointer.arg(1) : pointer;
  call.require(data.op() == Op::Data, fmt::format("`{}` is no buffer's data", to_string(data)));
  buffer_ = data.buffer();
  const Buffer storage = call.window(buffer_).storage;
  is_view_ = storage != buffer_;
  call.require(
      storage->type == buffer_->type && (!is_typed || bits(pointer.arg(0).type()) == bits(buffer_->type)),
      fmt::format("its pointer has another type than {}", storage->name));
  call.require(
      buffer_->rank() > 0 && is_integer(offset.type()) && (!is_typed || is_integer(pointer.arg(2).type())),
      fmt::format("its offset is no index of {}", buffer_->name));

  const Expr total = is_typed ? wide(pointer.arg(2)) + wide(offset) : offset;
  const Expr start = make_field(Op::ElemOffset, buffer_);
  const bool has_rows = is_view_ && buffer_->rank() == 2 && !buffer_->strides.empty();
  const Expr stride = has_rows ? make_field(Op::Stride, buffer_, 0) : start;
  const Expr starts = coefficient(total, start);
  const auto is_other = [&](const Expr& node) {
    return is_field(node) && !equal(node, start) && !equal(node, stride);
  };
  call.require(starts && !any_node(total, is_other) &&
                   (starts.is_int(1) || (!is_view_ && buffer_->offset_factor == 0)),
               fmt::format("`{}` is not the offset of an element of {}", to_string(total), buffer_->name));
  column_ = coefficient(total, {});
  if (has_rows) {
    row_ = coefficient(total, stride);
    call.require(!row_.is_int(0), fmt::format("its offset presumes the stride of {}", buffer_->name));
    call.require(storage->strides.empty() || storage->strides.back().is_int(1),
                 fmt::format("the rows of {} have gaps", storage->name));
    return;
  }

  const std::span<const Stmt> enclosing = call.enclosing();
  const auto is_padded = [](const Stmt& stmt) { return has_annotation(stmt, "buffer_dim_align"); };
  const auto is_pipelined = [](const Stmt& stmt) { return has_annotation(stmt, "software_pipeline_stage"); };
  const auto is_constant = [](const Expr& expr) { return expr.as_int().value_or(0) > 0; };
  const auto same = [](const Expr& a, const Expr& b) { return equal(wide(a), wide(b)); };
  const std::ptrdiff_t inner = std::ssize(buffer_->shape) - 1;
  const bool is_laid_out =
      is_view_ ? storage->strides.empty() && std::equal(buffer_->shape.end() - inner, buffer_->shape.end(),
                                                        storage->shape.end() - inner, same)
               : std::ranges::all_of(buffer_->strides, is_constant) &&
                     (buffer_->strides.empty() || buffer_->strides.back().is_int(1)) &&
                     std::ranges::none_of(enclosing, is_pipelined);
  call.require(
      is_laid_out && (inner == 0 || !is_shared(scope_of(storage)) || !any_stmt(enclosing[0], is_padded)),
      fmt::format("its offset presumes a layout of {} that lowering may change", storage->name));
}

Address Address::in_lane(Lanes& lanes, const Expr& lane) const {
  for (const Expr& start : call_->window(buffer_).origin) {
    call_->require(lanes.value_in(lane, start).same_as(start),
                   fmt::format("each of its lanes has its own view {}", buffer_->name));
  }
  Address other = *this;
  if (row_) other.row_ = lanes.value_in(lane, row_);
  other.column_ = lanes.value_in(lane, column_);
  return other;
}

Expr Address::element(const Expr& distance) const {
  const Expr offset = column_ + wide(distance);
  if (row_) return make_load(buffer_, {row_, offset});
  if (!is_view_) return element_at_offset(buffer_, offset);
  BufferNode compact = *buffer_;
  compact.strides.clear();
  return make_load(buffer_, element_at_offset(make_buffer(std::move(compact)), offset).args());
}

Expr Address::is_aligned(std::int64_t elements) const {
  return is_view_ ? Expr() : eq(floormod(column_, elements), 0);
}

Address memory_at(CallDecoder& call, std::size_t pointer, const Expr& offset, bool is_written) {
  const Expr& given = call.arg(pointer);
  const Address address(call, given, offset);
  const Owner owner = owner_of(call.window(address.buffer()).storage);
  call.require(owner <= Owner::Block,
               fmt::format("{} is in neither global nor shared memory", address.buffer()->name));
  // ThreadSync sees only the accesses that a T.tvm_access_ptr declares.
  const bool is_declared = given.op() == Op::Call && !given.arg(3).is_int(1) &&
                           (given.arg(4).as_int().value_or(0) & (is_written ? 2 : 1)) != 0;
  call.result().hides_access = !is_declared && owner == Owner::Block;
  return address;
}

Stmt requiring(const CallDecoder& call, const Expr& condition, const Stmt& body) {
  return condition.is_int(1) ? body : make_sequence({call.assume(condition), body});
}

}  // namespace tirproof::detail
