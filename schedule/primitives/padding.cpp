// pad_einsum and decompose_padding.
#include <algorithm>

#include "schedule/analysis/stages.h"
#include "schedule/steps/primitive.h"

namespace tirproof::detail::sched {
namespace {

struct PaddedAxis {
  Axis axis;
  /// Without one, the axis gets a larger domain but takes no more values.
  std::optional<Stmt> loop;
  Expr new_extent;
};

struct PaddedBuffer {
  Buffer original;
  Buffer padded;
  /// The part that holds the original's elements.
  std::vector<Expr> used;
};

std::vector<PaddedAxis> padded_axes(const Site& site, const std::vector<std::int64_t>& padding,
                                    const Arith& arith) {
  const Block& block = site.block();
  if (padding.size() != block.axes.size()) {
    refuse("{} has {} axes, but padding has {} entries", describe(site.stmt()), block.axes.size(),
           padding.size());
  }
  std::vector<PaddedAxis> padded;
  for (std::size_t d = 0; d < padding.size(); ++d) {
    const Axis& axis = block.axes[d];
    if (padding[d] < 1 || padding[d] > max_value(Type::Int32) / 2)
      refuse("cannot pad {} to a multiple of {}; use 1 for no padding", axis.var.name(), padding[d]);
    const Expr extent = ceildiv(axis.domain.extent, padding[d]) * padding[d];
    if (arith.can_prove_equal(extent, axis.domain.extent)) continue;
    if (!axis.domain.min.is_int(0)) refuse("the axis {} must start at 0", axis.var.name());
    padded.push_back({axis, sole_loop_of(site, axis, arith), extent});
  }
  return padded;
}

// Empty if no padded axis indexes the buffer.
std::optional<PaddedBuffer> pad_buffer(const Stmt& block, const Buffer& buffer,
                                       const std::vector<PaddedAxis>& axes) {
  require_only_indexed(block, buffer);
  std::optional<BufferNode> description;
  std::vector<Expr> used;
  for (const BufferAccess& access : accesses_in(block)) {
    if (access.buffer != buffer) continue;
    BufferNode wanted{.name = buffer->name + "_pad",
                      .type = buffer->type,
                      .shape = buffer->shape,
                      .scope = buffer->scope,
                      .pos = buffer->pos};
    std::vector<Expr> wanted_used = buffer->shape;
    for (std::size_t d = 0; d < buffer->rank(); ++d) {
      for (const PaddedAxis& padded : axes) {
        if (!uses(access.indices[d], padded.axis.var)) continue;
        if (!access.indices[d].same_as(padded.axis.var)) {
          refuse("{} is no operand of an einsum, as an index is not one axis; reindex it first",
                 to_string(make_load(buffer, access.indices)));
        }
        wanted.shape[d] = padded.new_extent;
        wanted_used[d] = padded.axis.domain.extent;
      }
    }
    if (description && !(equal(description->shape, wanted.shape) && equal(used, wanted_used))) {
      refuse("the accesses to {} need different padding; cache one of them first", buffer->name);
    }
    description = std::move(wanted);
    used = std::move(wanted_used);
  }
  if (!description || equal(description->shape, used)) return std::nullopt;
  return PaddedBuffer{buffer, make_buffer(std::move(*description)), used};
}

// The copy back would otherwise store elements that the block never wrote.
void require_written_whole(const Stmt& block, const PaddedBuffer& buffer, const Arith& arith) {
  std::vector<Axis> unused = block.as<Block>()->axes;
  const Indices cell = only_indices(block, buffer.original);
  for (std::size_t d = 0; d < cell.size(); ++d) {
    const auto covers = [&](const Axis& axis) {
      return axis.var.same_as(cell[d]) && arith.can_prove_equal(axis.domain.extent, buffer.used[d]);
    };
    if (buffer.used[d].is_int(1) || std::erase_if(unused, covers) == 1) continue;
    refuse("{} does not cover {}; reindex it first", to_string(make_load(buffer.original, cell)),
           buffer.original->name);
  }
}

Stmt pad_stage(const PaddedBuffer& buffer, const SourcePos& pos) {
  const auto element = [&](const Indices& cell) {
    std::vector<Expr> inside;
    for (std::size_t d = 0; d < cell.size(); ++d) {
      if (!equal(buffer.used[d], buffer.padded->shape[d])) inside.push_back(lt(cell[d], buffer.used[d]));
    }
    return Store{buffer.padded, cell,
                 make_choice(Op::IfThenElse, conjunction(inside), make_load(buffer.original, cell),
                             make_int(0, buffer.padded->type))};
  };
  return make_stage(buffer.padded->name, buffer.padded->shape, pos, element, "i");
}

Stmt unpad_stage(const PaddedBuffer& buffer, const SourcePos& pos) {
  const auto element = [&](const Indices& cell) {
    return Store{buffer.original, cell, make_load(buffer.padded, cell)};
  };
  return make_stage(buffer.padded->name, buffer.used, pos, element, "i");
}

// Every factor must be padded, since zero times an infinity is no zero.
bool vanishes_in_padding(const Expr& term, const Var& axis) {
  switch (term.op()) {
  case Op::Load:
    return std::ranges::any_of(term.args(), [&](const Expr& index) { return index.same_as(axis); });
  case Op::Cast: return vanishes_in_padding(term.arg(0), axis);
  case Op::Mul: return vanishes_in_padding(term.arg(0), axis) && vanishes_in_padding(term.arg(1), axis);
  default: return false;
  }
}

bool adds_zero_in_padding(const Stmt& body, const Var& axis) {
  const auto* store = body.as<Store>();
  if (store == nullptr || store->value.op() != Op::Add) return false;
  const Expr cell = make_load(store->buffer, store->indices);
  const Expr& sum = store->value;
  return (equal(sum.arg(0), cell) && vanishes_in_padding(sum.arg(1), axis)) ||
         (equal(sum.arg(1), cell) && vanishes_in_padding(sum.arg(0), axis));
}

Stmt padded_block(Call& call, const Stmt& original, const std::vector<PaddedAxis>& axes) {
  Block block = *original.as<Block>();
  const std::vector<BufferAccess> all = accesses_in(original);
  std::vector<Expr> real_steps;
  for (const PaddedAxis& padded : axes) {
    const Var& var = padded.axis.var;
    std::ranges::find_if(block.axes, [&](const Axis& axis) { return axis.var.same_as(var); })->domain.extent =
        padded.new_extent;
    const bool only_writes_padding = std::ranges::all_of(all, [&](const BufferAccess& access) {
      return access.kind == BufferAccess::Kind::Read ||
             std::ranges::any_of(access.indices, [&](const Expr& index) { return index.same_as(var); });
    });
    if (only_writes_padding || adds_zero_in_padding(block.body, var)) continue;
    real_steps.push_back(lt(var, padded.axis.domain.extent));
    call.step.warnings.push_back(fmt::format(
        "zeros would change this reduction over {}, so its added steps are skipped; TVM runs them",
        var.name()));
  }
  if (!real_steps.empty()) block.body = block.body.with(If{conjunction(real_steps), block.body, {}});
  return original.with(std::move(block));
}

Value pad_einsum(Call& call) {
  const Site site = call.site("block");
  const Stmt scope = site.scope().stmt();
  const Arith arith = arith_at(call.function, site);
  const std::vector<PaddedAxis> axes =
      padded_axes(site, call.value("padding").list_of<std::int64_t>(), arith);
  if (axes.empty()) return {};
  if (!child_blocks(site.stmt()).empty())
    refuse("{} holds other blocks; do this step before blockize", describe(site.stmt()));

  const SourcePos& pos = site.stmt().pos();
  std::vector<PaddedBuffer> buffers;
  std::vector<Stmt> before;
  std::vector<Stmt> after;
  for (const Side side : {Side::Read, Side::Write}) {
    for (const Region& region : regions_of(site.block(), side)) {
      auto known = std::ranges::find(buffers, region.buffer, &PaddedBuffer::original);
      if (known == buffers.end()) {
        std::optional<PaddedBuffer> buffer = pad_buffer(site.stmt(), region.buffer, axes);
        if (!buffer) continue;
        known = buffers.insert(buffers.end(), std::move(*buffer));
        if (side == Side::Read) before.push_back(pad_stage(*known, pos));
      }
      if (side == Side::Read) continue;
      require_written_whole(site.stmt(), *known, arith);
      after.push_back(unpad_stage(*known, pos));
    }
  }

  // Every block of the nest goes over to the padded buffers, since the copies stand outside it.
  const Site anchor = outermost_loop_of(site);
  const Stmt block = padded_block(call, site.stmt(), axes);
  Stmt nest = rewrite(anchor.stmt(), [&](const Stmt& stmt) {
    if (stmt.as<For>() == nullptr) return stmt.same_as(site.stmt()) ? block : stmt;
    For loop = *stmt.as<For>();
    const auto padded = std::ranges::find_if(
        axes, [&](const PaddedAxis& it) { return it.loop && it.axis.binding.same_as(loop.var); });
    if (padded == axes.end()) return stmt;
    loop.extent = padded->new_extent;
    return stmt.with(std::move(loop));
  });
  for (const PaddedBuffer& buffer : buffers) {
    require_only_indexed(nest, buffer.original);
    nest = replace_buffer(nest, buffer.original, buffer.padded);
  }
  replace(call.function, anchor, make_sequence({make_sequence(before), nest, make_sequence(after)}));
  for (const PaddedBuffer& buffer : buffers) allocate_in(call.function, scope, buffer.padded);
  return {};
}

// Narrows [low, end) by a condition of the form `axis >= bound` or `axis < bound`. False for any other.
bool narrow(const Expr& condition, const Var& axis, const std::vector<Var>& sizes, Expr& low, Expr& end) {
  const Op op = condition.op();
  if (op < Op::Lt || op > Op::Ge || !is_signed(condition.arg(0).type()) || has_load(condition)) return false;
  const bool rising = op == Op::Lt || op == Op::Le;
  // slack >= 0
  LinearForm slack = LinearForm::of(condition.arg(rising ? 1 : 0) - condition.arg(rising ? 0 : 1));
  if (op == Op::Lt || op == Op::Gt) --slack.constant;
  const std::int64_t sign = slack.coefficient_of(axis);
  if (sign != 1 && sign != -1) return false;
  slack.add(LinearForm::of(axis), -sign);
  const Expr rest = slack.to_expr(axis.type());
  if (!std::ranges::all_of(free_vars(rest), [&](const Var& var) { return uses_any(var, sizes); }))
    return false;
  if (sign == 1) low = maximum(low, 0 - rest);
  if (sign == -1) end = minimum(end, rest + 1);
  return true;
}

// The nest at `top`, run only where `conditions` hold: by shorter loops where it can be.
Stmt inside_nest(const Function& function, const Site& top, const Site& site, const Store& store,
                 std::vector<Expr> conditions) {
  Arith arith = arith_at(function, site);
  Block block = site.block();
  Substitution shifts;
  Substitution new_extents;
  for (Axis& axis : block.axes) {
    const std::optional<Stmt> loop = sole_loop_of(site, axis, arith);
    if (!loop || !contains(top.stmt(), *loop) || !axis.domain.min.is_int(0)) continue;
    Expr low = axis.domain.min;
    Expr end = axis.domain.extent;
    std::vector<Expr> rest = conditions;
    std::erase_if(
        rest, [&](const Expr& condition) { return narrow(condition, axis.var, function.sizes, low, end); });
    if (!arith.can_prove(lt(low, end))) continue;
    conditions = std::move(rest);
    shifts[axis.var] = axis.var + arith.simplify(low);
    axis.domain.extent = new_extents[axis.binding] =
        arith.simplify(arith.simplify(end) - arith.simplify(low));
  }
  const Expr remaining = substitute(conjunction(conditions), shifts);
  block.body = substitute(block.body.with(store), shifts);
  if (has_load(remaining)) block.body = guard(block.body, remaining);
  enter(arith, site.stmt().with(block));
  block.body = rewrite(block.body, [&](const Stmt& stmt) { return simplify_indices(stmt, arith); });
  Stmt inside = site.stmt().with(with_inferred_regions(block));
  if (!has_load(remaining)) inside = guard(inside, substitute(remaining, bindings_of(block)));

  return rewrite(top.stmt(), [&](const Stmt& stmt) {
    if (stmt.as<For>() == nullptr || !new_extents.contains(stmt.as<For>()->var))
      return stmt.same_as(site.stmt()) ? inside : stmt;
    For loop = *stmt.as<For>();
    loop.extent = new_extents.at(loop.var);
    return stmt.with(std::move(loop));
  });
}

Value decompose_padding(Call& call) {
  const Site site = call.site("block");
  const Site top = call.site("loop");
  const auto* store = site.block().body.as<Store>();
  if (store == nullptr || store->value.op() != Op::IfThenElse || site.block().init ||
      has_load(store->value.arg(2))) {
    refuse("{} must be one store of T.if_then_else(inside, value, constant)", describe(site.stmt()));
  }
  if (declares(site.block(), Side::Read, store->buffer))
    refuse("{} reads {}, which the fill would overwrite", describe(site.stmt()), store->buffer->name);
  if (!site.is_within(top.stmt()) || !site.scope().stmt().same_as(top.scope().stmt())) {
    refuse("{} is not one of the loops of {}", describe(top.stmt()), describe(site.stmt()));
  }

  Block constant = site.block();
  constant.name += "_pad_const";
  constant.body = constant.body.with(Store{store->buffer, store->indices, store->value.arg(2)});
  Stmt fill = site.stmt().with(with_inferred_regions(std::move(constant)));
  for (std::size_t depth = site.path.size() - 1; depth-- >= top.path.size();) {
    const Stmt& outer = site.path[depth];
    if (outer.as<For>() != nullptr) {
      fill = with_body(outer, fill);
    } else if (outer.as<Sequence>() == nullptr) {
      refuse("a condition or a let stands between {} and {}; choose a loop inside it", describe(top.stmt()),
             describe(site.stmt()));
    }
  }
  fill = fresh_copy(fill);
  const Store inside{store->buffer, store->indices, store->value.arg(1)};
  replace(
      call.function, top,
      make_sequence({fill, inside_nest(call.function, top, site, inside, conjuncts(store->value.arg(0)))}));
  return call.ref(outer_blocks(fill).front());
}

}  // namespace

Family padding_primitives() {
  return {
      {"pad_einsum", {kBlock, {"padding", Takes::Ints}}, pad_einsum},
      {"decompose_padding", {kBlock, kLoop}, decompose_padding},
  };
}

}  // namespace tirproof::detail::sched
