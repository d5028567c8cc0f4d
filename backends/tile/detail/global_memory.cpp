// Loads and stores of parameters. A whole tile of a strided array goes through a partition view, which lets
// the assembler use wide and asynchronous copies; anything else through a tile of pointers and a mask.
#include <algorithm>
#include <utility>

#include "backends/tile/detail/arithmetic.h"
#include "backends/tile/detail/op_emitter.h"

namespace tirproof::detail::tile {
namespace {

Expr wide(const Expr& value) { return cast(Type::Int64, value); }

std::int64_t static_or_dynamic(const Expr& value) { return value.as_int().value_or(kDynamic); }

}  // namespace

Type memory_type(Type type) { return type == Type::Bool ? Type::UInt8 : type; }

std::vector<Expr> element_strides(const Buffer& buffer) {
  std::vector<Expr> strides(buffer->rank());
  Expr dense = make_int(1, Type::Int64);
  for (std::size_t d = buffer->rank(); d-- > 0;) {
    strides[d] = buffer->strides.empty() ? dense : wide(buffer->strides[d]);
    dense = dense * wide(buffer->shape[d]);
  }
  return strides;
}

struct OpEmitter::Access {
  /// The element's offset is the sum of `index * stride`.
  struct Part {
    Expr index;
    Expr stride;
  };

  Buffer buffer;
  std::vector<Part> parts;
  /// Those that keep it within the buffer.
  std::vector<Expr> conditions;
  Lanes lanes;
};

/// A lane is element `tile_index * lanes + lane` of `extent`.
struct OpEmitter::ViewAxis {
  Expr tile_index;
  Expr extent;
  Expr stride;
};

OpEmitter::Access OpEmitter::access_to(const Buffer& buffer, const std::vector<Expr>& indices) const {
  Access access{.buffer = buffer};
  const std::vector<Expr> strides = element_strides(buffer);
  // Summing the dimensions of a small buffer undoes the divisions of a reshape.
  double span = 0;
  for (std::size_t d = 0; d < strides.size(); ++d) {
    span += static_cast<double>(strides[d].as_int().value_or(max_value(Type::Int32))) *
            static_cast<double>(buffer->shape[d].as_int().value_or(max_value(Type::Int32)));
  }
  const bool small = span < static_cast<double>(max_value(Type::Int32));
  Expr flat = 0;
  for (std::size_t d = 0; d < strides.size(); ++d) {
    if (small) flat = flat + indices[d] * strides[d].int_value();
    if (!small) access.parts.push_back({arith_.simplify(indices[d]), strides[d]});
  }
  if (small) access.parts.push_back({arith_.simplify(flat), 1});
  for (const Access::Part& part : access.parts)
    access.lanes = joined(std::move(access.lanes), lanes_of(part.index));

  // A condition on other lanes alone cannot keep the address in range, provided that some of them meet it.
  Substitution first_lanes;
  for (const For* lane : lanes_) first_lanes[lane->var] = lane->min;
  std::vector<Expr> others = conditions_;
  const auto matters = [&](const Expr& condition) {
    const Lanes lanes = lanes_of(condition);
    if (!meet(lanes, access.lanes) && arith_.can_prove(substitute(condition, first_lanes))) return false;
    access.conditions.push_back(condition);
    access.lanes = joined(std::move(access.lanes), lanes);
    return true;
  };
  while (std::erase_if(others, matters) > 0) continue;
  return access;
}

// Takes the lane's own bound out of `bounds`.
std::optional<OpEmitter::ViewAxis> OpEmitter::view_axis(const Access& access, std::size_t lane,
                                                        std::vector<Expr>& bounds) const {
  const Var& var = lanes_[lane]->var;
  const Expr& size = lanes_[lane]->extent;
  ViewAxis axis{make_int(0, var.type()), size, make_int(0, Type::Int64)};
  for (const Access::Part& part : access.parts) {
    const std::int64_t step = LinearForm::of(part.index).coefficient_of(var);
    if (step < 0) return std::nullopt;
    axis.stride = axis.stride + part.stride * step;
  }
  if (axis.stride.is_int(0)) return std::nullopt;

  const auto bound =
      std::ranges::find_if(bounds, [&](const Expr& condition) { return uses(condition, var); });
  if (bound == bounds.end()) {
    const auto steps_with_lane = [&](const For* loop) {
      return std::ranges::all_of(access.parts, [&](const Access::Part& part) {
        const LinearForm index = LinearForm::of(part.index);
        return index.coefficient_of(loop->var) == index.coefficient_of(var) * size.int_value();
      });
    };
    const auto loop = std::ranges::find_if(scope_.loops, steps_with_lane);
    return loop == scope_.loops.end() ? axis : ViewAxis{(*loop)->var, (*loop)->extent * size, axis.stride};
  }
  if (bound->op() != Op::Lt || !lanes_of(bound->arg(1)).empty()) return std::nullopt;
  for (const For* loop : scope_.loops) {
    if (uses(bound->arg(0), loop->var)) axis.tile_index = loop->var;
  }
  axis.extent = bound->arg(1);
  const Expr start = axis.tile_index * size;
  // A view masks the tail of a tile, but a tile that lies wholly outside is undefined.
  if (!arith_.can_prove_equal(bound->arg(0), start + var) || !arith_.can_prove(lt(start, axis.extent)) ||
      std::ranges::any_of(scope_.loops, [&](const For* loop) { return uses(axis.extent, loop->var); })) {
    return std::nullopt;
  }
  bounds.erase(bound);
  return axis;
}

std::optional<std::vector<ValueId>> OpEmitter::view_for(const Access& access) {
  std::vector<Expr> bounds = access.conditions;
  std::vector<ViewAxis> axes;
  for (const std::size_t lane : access.lanes) {
    const auto axis = view_axis(access, lane, bounds);
    if (!axis) return std::nullopt;
    axes.push_back(*axis);
  }
  if (axes.empty() || !bounds.empty()) return std::nullopt;

  Expr origin = make_int(0, Type::Int64);
  for (const Access::Part& part : access.parts) {
    LinearForm rest = LinearForm::of(part.index);
    for (std::size_t d = 0; d < axes.size(); ++d) {
      const For& lane = *lanes_[access.lanes[d]];
      rest.add(LinearForm::of(axes[d].tile_index * lane.extent + lane.var), -rest.coefficient_of(lane.var));
    }
    origin = origin + wide(rest.to_expr(part.index.type())) * part.stride;
  }
  if (!lanes_of(origin).empty()) return std::nullopt;

  Tile pointer = scope_.pointers.at(access.buffer.get());
  if (!origin.is_int(0)) pointer = builder_.apply(Opcode::Offset, pointer.element, {pointer, scalar(origin)});
  TypeEntry array{TypeTag::TensorView, builder_.element(memory_type(access.buffer->type))};
  Operation make{.code = Opcode::MakeTensorView, .operands = {pointer.id}, .lists = {{}, {}}};
  std::vector<ValueId> view_and_indices(1);
  for (const ViewAxis& axis : axes) {
    array.shape.push_back(static_or_dynamic(axis.extent));
    array.strides.push_back(static_or_dynamic(axis.stride));
    if (!axis.extent.as_int()) make.lists[0].push_back(scalar(wide(axis.extent)).id);
    if (!axis.stride.as_int()) make.lists[1].push_back(scalar(axis.stride).id);
    view_and_indices.push_back(scalar(cast(Type::Int32, axis.tile_index)).id);
  }
  make.results = {builder_.type(array)};
  const TypeId partition = builder_.type({TypeTag::PartitionView, make.results[0], shape_of(access.lanes)});
  view_and_indices[0] =
      builder_.add({Opcode::MakePartitionView, {partition}, {}, {builder_.add(std::move(make))}});
  return view_and_indices;
}

std::vector<ValueId> OpEmitter::pointers_and_mask(const Access& access) {
  Expr offset = 0;
  for (const Access::Part& part : access.parts)
    offset = offset + (part.stride.is_int(1) ? part.index : wide(part.index) * part.stride);
  const Tile base = arrange({scope_.pointers.at(access.buffer.get())}, access.lanes);
  const Tile pointers =
      builder_.apply(Opcode::Offset, base.element, {base, arrange(evaluate(offset), access.lanes)});
  return {pointers.id, arrange(evaluate(conjunction(access.conditions)), access.lanes).id};
}

OpEmitter::LaneTile OpEmitter::load_global(const Buffer& buffer, const std::vector<Expr>& indices) {
  const Access access = access_to(buffer, indices);
  const Type stored = memory_type(buffer->type);
  Tile tile{.element = builder_.element(stored), .shape = shape_of(access.lanes)};
  const std::vector<TypeId> results{builder_.tile_type(tile.element, tile.shape),
                                    builder_.type({TypeTag::Token})};
  if (const auto view = view_for(access)) {
    tile.id = builder_.add({Opcode::LoadView,
                            results,
                            {kNoOptions, kWeakOrdering},
                            {view->front()},
                            {{view->begin() + 1, view->end()}}});
  } else {
    tile.id = builder_.add({Opcode::LoadPtr, results, {kHasMask, kWeakOrdering}, pointers_and_mask(access)});
  }
  return {apply_cast(builder_, stored, buffer->type, tile), access.lanes};
}

void OpEmitter::store_global(const Store& store) {
  const Access access = access_to(store.buffer, store.indices);
  const Expr value = cast(memory_type(store.buffer->type), cast(store.buffer->type, store.value));
  const ValueId tile = arrange(evaluate(value), access.lanes).id;
  const std::vector<TypeId> token{builder_.type({TypeTag::Token})};
  if (const auto view = view_for(access)) {
    builder_.add({Opcode::StoreView,
                  token,
                  {kNoOptions, kWeakOrdering},
                  {tile, view->front()},
                  {{view->begin() + 1, view->end()}}});
  } else {
    const std::vector<ValueId> where = pointers_and_mask(access);
    builder_.add({Opcode::StorePtr, token, {kHasMask, kWeakOrdering}, {where[0], tile, where[1]}});
  }
}

}  // namespace tirproof::detail::tile
