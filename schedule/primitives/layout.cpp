// transform_layout, transform_block_layout and set_axis_separator.
#include <algorithm>

#include "schedule/analysis/index_maps.h"
#include "schedule/analysis/stages.h"
#include "schedule/steps/primitive.h"

namespace tirproof::detail::sched {
namespace {

struct Relayout {
  Buffer from;
  Buffer to;
  IndexMap map;
  /// Variables for the new indices, and the way back from them.
  std::vector<Var> cell;
  std::optional<Inverse> inverse;
};

Expr pad_value_at(const Value& pad_value, const Buffer& buffer, const Indices& cell) {
  if (const auto* integer = pad_value.as<std::int64_t>()) return make_int(*integer, buffer->type);
  if (const auto* real = pad_value.as<double>()) return make_float(*real, buffer->type);
  if (const auto* flag = pad_value.as<bool>()) return make_int(*flag ? 1 : 0, buffer->type);
  if (const auto* expr = pad_value.as<Expr>()) return cast(buffer->type, *expr);
  const auto* map = pad_value.as<IndexMap>();
  if (map != nullptr && map->outputs.size() == 1 && free_vars(map->outputs[0]).empty())
    return cast(buffer->type, map->outputs[0]);
  if (map == nullptr || map->inputs.size() != cell.size() || map->outputs.size() != 1) {
    refuse("pad_value must be a number, or a lambda from the {} new indices to one value", cell.size());
  }
  return cast(buffer->type, (*map)(cell).front());
}

// True for `for i, j: B[i, j] = value` over all of B, and for such a reduction whose other loops are inside.
bool writes_whole_buffer(const Site& writer, const Buffer& buffer, const Arith& arith) {
  const Block& block = writer.block();
  if (block.predicate || block.axes.size() < buffer->rank() || declares(block, Side::Read, buffer))
    return false;
  Indices cell = axis_vars(block);
  cell.resize(buffer->rank());
  for (const Stmt& part : children(writer.stmt())) {
    const auto* store = part.as<Store>();
    if (store == nullptr || store->buffer != buffer || !equal(store->indices, cell)) return false;
  }
  const Site nest = own_nest(writer);
  if (writer.path.size() - nest.path.size() < cell.size()) return false;
  const auto outer_loops = std::span(writer.path).subspan(nest.path.size() - 1, cell.size());
  for (std::size_t d = 0; d < cell.size(); ++d) {
    const Axis& axis = block.axes[d];
    const std::optional<Stmt> loop = sole_loop_of(writer, axis, arith);
    if (!loop || loop->as<For>()->kind != LoopKind::Serial || !axis.domain.min.is_int(0) ||
        std::ranges::count(outer_loops, loop->node(), &Stmt::node) == 0 ||
        !arith.can_prove_equal(axis.domain.extent, buffer->shape[d]))
      return false;
  }
  return true;
}

// for i in 6: B[i] = f(i)  ->  for axis0 in 2, axis1 in 4: B[axis0, axis1] = f(..) if inside else pad
Stmt padding_writer(const Site& writer, const Relayout& layout, const Value& pad_value) {
  const std::vector<Axis>& old_axes = writer.block().axes;
  const std::size_t rank = layout.from->rank();
  Block block = writer.block();
  block.axes.clear();
  std::vector<VarRange> loops;
  Substitution cell;
  for (std::size_t d = 0; d < layout.cell.size(); ++d) {
    std::string name = fmt::format("axis{}", d);
    for (std::size_t input = 0; input < rank; ++input) {
      if (layout.map.outputs[d].same_as(layout.map.inputs[input])) name = old_axes[input].binding.name();
    }
    const Type type = layout.cell[d].type();
    loops.push_back({make_var(name, type), {make_int(0, type), layout.to->shape[d]}});
    block.axes.push_back({make_var("v_" + name, type), AxisKind::Spatial, loops[d].range, loops[d].var});
    cell[layout.cell[d]] = block.axes[d].var;
  }
  const Indices place = axis_vars(block);
  block.axes.insert(block.axes.end(), old_axes.begin() + std::ssize(layout.from->shape), old_axes.end());
  Substitution old_values;
  for (std::size_t d = 0; d < rank; ++d)
    old_values[old_axes[d].var] = substitute(layout.inverse->inputs[d], cell);
  const Stmt padded = map_children(writer.stmt().with(std::move(block)), [&](const Stmt& part) {
    const Expr value = rewrite(substitute(part.as<Store>()->value, old_values), [&](const Expr& node) {
      return node.buffer() == layout.from ? make_load(layout.to, place) : node;
    });
    return part.with(
        Store{layout.to, place,
              make_choice(Op::IfThenElse, substitute(layout.inverse->is_image, cell),
                          cast(layout.to->type, value), pad_value_at(pad_value, layout.to, place))});
  });
  Stmt nest = padded.with(with_inferred_regions(*padded.as<Block>()));
  for (std::size_t depth = writer.path.size() - 1; depth >= own_nest(writer).path.size() + rank; --depth)
    nest = with_body(writer.path[depth - 1], nest);
  return make_nest(loops, nest);
}

// for axis0, axis1: where not inside: B[axis0, axis1] = pad
Stmt padding_stage(const Relayout& layout, const Value& pad_value, const SourcePos& pos) {
  const Stmt stage = make_stage(
      fmt::format("buffer_{}_padding", layout.to->name), layout.to->shape, pos,
      [&](const Indices& cell) { return Store{layout.to, cell, pad_value_at(pad_value, layout.to, cell)}; },
      "axis");
  const Block& block = *outer_blocks(stage).front().as<Block>();
  Substitution loops;
  for (std::size_t d = 0; d < layout.cell.size(); ++d) loops[layout.cell[d]] = block.axes[d].binding;
  return guard(stage, logical_not(substitute(layout.inverse->is_image, loops)));
}

// It runs on the old layout, and leaves the new buffer's accesses for `move_accesses` to pass over.
void write_padding(Call& call, const Stmt& owner, const Relayout& layout, const Value& pad_value) {
  std::vector<Stmt> writers = child_blocks(owner);
  std::erase_if(writers, [&](const Stmt& block) { return !accesses(block, Side::Write, layout.from); });
  if (writers.size() == 1) {
    const Site writer = find_again(call.function, writers.front());
    if (writes_whole_buffer(writer, layout.from, arith_at(call.function, writer))) {
      return replace(call.function, own_nest(writer), padding_writer(writer, layout, pad_value));
    }
  }
  Block scope = *owner.as<Block>();
  std::vector<Stmt> items = items_of(scope.body);
  const auto last_writer = std::find_if(items.rbegin(), items.rend(), [&](const Stmt& item) {
    return accesses(item, Side::Write, layout.from);
  });
  if (last_writer == items.rend()) {
    call.step.warnings.push_back(
        fmt::format("{} is only read, so TVM would assume that its padding holds pad_value; here "
                    "nothing is assumed of it",
                    layout.from->name));
    return;
  }
  items.insert(last_writer.base(), padding_stage(layout, pad_value, last_writer->pos()));
  scope.body = make_sequence(items);
  replace(call.function, find_again(call.function, owner), owner.with(std::move(scope)));
}

Relayout plan_layout(const Buffer& buffer, const IndexMap& map, const Arith& sizes) {
  Relayout layout{.from = buffer, .map = fit_to(map, buffer->shape, buffer->name)};
  BufferNode description = *buffer;
  description.shape = mapped_extents(layout.map, buffer->shape, sizes);
  description.strides.clear();
  layout.to = make_buffer(std::move(description));
  for (const Expr& extent : layout.to->shape) layout.cell.push_back(make_var("cell", extent.type()));
  layout.inverse = invert(layout.map, buffer->shape, layout.cell, sizes);
  return layout;
}

// A caller tells a function its sizes through the shapes of its arguments.
void require_sizes_in_shapes(const Function& function, const Relayout& layout) {
  for (const Var& size : function.sizes) {
    const auto is_size = [&](const Expr& expr) { return expr.same_as(size); };
    const bool given = std::ranges::any_of(function.params, [&](const Param& param) {
      return param.buffer ? std::ranges::any_of(param.buffer->shape, is_size) : is_size(param.scalar);
    });
    if (given || std::ranges::none_of(layout.from->shape, is_size)) continue;
    refuse("no parameter's shape would give the size {} any more; lay out a cache of {} instead", size.name(),
           layout.from->name);
  }
}

Value transform_layout(Call& call) {
  const Site site = call.site("block");
  const Buffer buffer = region_at(site.block(), call.buffer()).buffer;
  const Value& pad_value = call.value("pad_value");
  const bool is_param = is_parameter(call.function, buffer);
  require_only_indexed(call.function.body, buffer);
  const std::optional<Site> allocation = allocation_site(call.function, buffer);
  if (!allocation && !is_param) refuse("{} is neither a parameter nor allocated by a block", buffer->name);
  const Stmt owner = allocation ? allocation->stmt() : call.function.body;
  const Relayout layout =
      plan_layout(buffer, call.value("index_map").get<IndexMap>(), arith_at(call.function, site));
  if (!layout.inverse && (is_param || !pad_value.is_none() || !call.flag("assume_injective_transform"))) {
    refuse(
        "`{}` has no inverse that can be found, so two elements of {} may share a place; if none do, pass "
        "assume_injective_transform=True, for an intermediate buffer and with no pad_value",
        lambda_text(layout.map), buffer->name);
  }

  if (!pad_value.is_none() && !layout.inverse->is_image.is_int(1))
    write_padding(call, owner, layout, pad_value);
  const Stmt moved =
      move_accesses(call.function.body, buffer, layout.to, arith_at(call.function, site.at(0)), layout.map);
  // Only the allocation is left, so it does not matter that the ranks differ.
  call.function.body = replace_buffer(moved, buffer, layout.to);
  for (std::size_t position = 0; position < call.function.params.size(); ++position) {
    if (call.function.params[position].buffer != buffer) continue;
    call.function.params[position].buffer = layout.to;
    call.step.layout = ParamLayout{position, layout.map};
    call.step.assumptions.push_back(
        fmt::format("callers lay {} out anew, by {}", buffer->name, lambda_text(layout.map)));
    require_sizes_in_shapes(call.function, layout);
  }
  return {};
}

// As in TVM, an axis of one value is spatial.
AxisKind kind_of(const Expr& output, const IndexMap& map, const Block& block) {
  std::optional<AxisKind> kind;
  for (std::size_t d = 0; d < block.axes.size(); ++d) {
    const Axis& axis = block.axes[d];
    if (!uses(output, map.inputs[d]) || axis.domain.extent.is_int(1)) continue;
    if (kind && kind != axis.kind)
      refuse("`{}` mixes axes of two kinds; give spatial and reduce axes their own outputs",
             to_string(output));
    kind = axis.kind;
  }
  return kind.value_or(AxisKind::Spatial);
}

void require_one_loop_per_axis(const Site& site, const Arith& arith) {
  const Block& block = site.block();
  std::vector<Stmt> unused = site.loops();
  for (const Axis& axis : block.axes) {
    const std::optional<Stmt> loop = own_loop_of(site, axis, arith);
    if (loop && std::erase_if(unused, [&](const Stmt& other) { return other.same_as(*loop); }) == 1) continue;
    if (axis.domain.extent.is_int(1) && arith.can_prove_equal(axis.binding, 0)) continue;
    refuse(
        "the axis {} is bound to `{}`, but each needs a loop of its own that holds only this block; do this "
        "step before split, fuse and compute_at",
        axis.var.name(), to_string(axis.binding));
  }
  for (const Stmt& loop : unused) {
    if (!loop.as<For>()->extent.is_int(1))
      refuse("{} is around {} but is no axis of it", describe(loop), describe(site.stmt()));
  }
}

Value transform_block_layout(Call& call) {
  const Site site = call.site("block");
  site.scope();  // refuses the root block
  Arith arith = arith_at(call.function, site);
  require_one_loop_per_axis(site, arith);
  Block block = site.block();
  const std::vector<Expr> extents = axis_extents(block);
  const IndexMap map = fit_to(call.value("index_map").get<IndexMap>(), extents, describe(site.stmt()));
  const std::vector<Expr> new_extents = mapped_extents(map, extents, arith);

  block.axes.clear();
  std::vector<VarRange> loops;
  for (std::size_t d = 0; d < new_extents.size(); ++d) {
    const Type type = new_extents[d].type();
    loops.push_back({make_var(fmt::format("ax{}", d), type), {make_int(0, type), new_extents[d]}});
    block.axes.push_back({make_var(fmt::format("v{}", d), type), kind_of(map.outputs[d], map, site.block()),
                          loops[d].range, loops[d].var});
  }
  const std::optional<Inverse> inverse = invert(map, extents, axis_vars(block), arith);
  if (!inverse)
    refuse(
        "`{}` has no inverse that can be found; it may split, fuse and permute axes, and drop only those of "
        "extent 1",
        lambda_text(map));

  Substitution old_values;
  for (std::size_t d = 0; d < extents.size(); ++d) {
    const Axis& axis = site.block().axes[d];
    old_values[axis.var] = inverse->inputs[d];
    if (own_loop_of(site, axis, arith))
      old_values[axis.binding] = substitute(inverse->inputs[d], bindings_of(block));
  }
  const Stmt changed = guard(substitute(site.stmt().with(block), old_values),
                             substitute(inverse->is_image, bindings_of(block)));
  const Stmt nest = rewrite_knowing(make_nest(loops, changed), arith, [&](const Stmt& stmt) {
    if (stmt.as<Block>() == nullptr) return simplify_indices(stmt, arith);
    return map_own_exprs(stmt, [&](const Expr& expr) { return arith.simplify(expr); });
  });
  replace(call.function, own_nest(site), nest);
  return {};
}

// Separators say how a buffer is flattened for texture memory, which changes no result and no back end here
// has.
Value set_axis_separator(Call& call) {
  const Buffer buffer = region_at(call.site("block").block(), call.buffer()).buffer;
  for (const std::int64_t separator : call.value("axis_separators").list_of<std::int64_t>()) {
    if (separator > 0 && separator < static_cast<std::int64_t>(buffer->rank())) continue;
    refuse("{} has {} dimensions, so no separator can stand at {}", buffer->name, buffer->rank(), separator);
  }
  return {};
}

}  // namespace

Family layout_primitives() {
  const Parameter map{"index_map", Takes::Map};
  const Parameter pad_value{"pad_value", Takes::Anything, Value()};
  const Parameter injective{"assume_injective_transform", Takes::Bool, false};
  return {
      {"transform_layout", {kBlock, kBuffer, as_input(map), pad_value, injective}, transform_layout},
      {"transform_block_layout", {kBlock, map}, transform_block_layout},
      {"set_axis_separator", {kBlock, kBuffer, {"axis_separators", Takes::Ints}}, set_axis_separator},
  };
}

}  // namespace tirproof::detail::sched
