// fuse_reduction_epilogue: an elementwise consumer becomes part of its reduction's first and last steps.
#include <algorithm>

#include "schedule/analysis/stages.h"
#include "schedule/steps/primitive.h"

namespace tirproof::detail::sched {
namespace {

bool loads(const Expr& expr, const Buffer& buffer) {
  return any_node(expr, [&](const Expr& node) { return node.buffer() == buffer; });
}

// The epilogue's store, written over the reduction's axes.
Store aligned_epilogue(const Site& reduction, const Site& epilogue, const Buffer& total, const Arith& arith) {
  const Block& block = epilogue.block();
  const auto* store = block.body.as<Store>();
  if (store == nullptr || block.init || has_axis(block, AxisKind::Reduce) || !loads(store->value, total)) {
    refuse("{} must be one elementwise store that reads {}", describe(epilogue.stmt()), total->name);
  }
  const Indices written = only_indices(reduction.stmt(), total);
  const Indices read = only_indices(epilogue.stmt(), total);
  const auto axis_named = [](const Block& owner, const Expr& index) {
    const auto found =
        std::ranges::find_if(owner.axes, [&](const Axis& axis) { return axis.var.same_as(index); });
    return found == owner.axes.end() ? nullptr : &*found;
  };
  Substitution axes;
  for (std::size_t d = 0; d < read.size(); ++d) {
    if (total->shape[d].is_int(1)) continue;
    const Axis* reader = axis_named(block, read[d]);
    const Axis* writer = axis_named(reduction.block(), written[d]);
    if (reader == nullptr || writer == nullptr || !axes.emplace(read[d], written[d]).second ||
        !arith.can_prove_equal(reader->domain.min, writer->domain.min) ||
        !arith.can_prove_equal(reader->domain.extent, writer->domain.extent)) {
      refuse(
          "{} must read each element of {} once, with an axis for each index; use reverse_compute_at instead",
          describe(epilogue.stmt()), total->name);
    }
  }
  for (const Axis& axis : block.axes) {
    if (axes.contains(axis.var)) continue;
    if (!axis.domain.extent.is_int(1))
      refuse("{} repeats {} along {}; use reverse_compute_at instead", describe(epilogue.stmt()), total->name,
             axis.var.name());
    axes[axis.var] = axis.domain.min;
  }
  const Expr value = rewrite(substitute(store->value, axes), [&](const Expr& node) {
    return node.buffer() == total ? make_load(total, written) : node;
  });
  return {store->buffer, substitute(store->indices, axes), value};
}

bool is_sum_from_zero(const Block& block, const Expr& cell) {
  const Expr& start = block.init.as<Store>()->value;
  const auto* update = block.body.as<Store>();
  if (!start.is_int(0) && !(start.op() == Op::Float && start.float_value() == 0)) return false;
  if (update == nullptr || update->value.op() != Op::Add || update->value.type() != cell.type()) return false;
  const std::size_t term = equal(update->value.arg(0), cell) ? 1 : 0;
  return equal(update->value.arg(1 - term), cell) && !loads(update->value.arg(term), cell.buffer());
}

// If `value` uses the cell only in `cell + bias`, takes the bias out of it and returns it.
Expr take_bias(Expr& value, const Expr& cell) {
  Expr biased;
  visit(value, [&](const Expr& node) {
    if (!biased && node.op() == Op::Add && (equal(node.arg(0), cell) || equal(node.arg(1), cell)))
      biased = node;
  });
  // A bias under a condition or a let may not be there to read at the first step.
  if (!biased ||
      any_node(value, [](const Expr& node) { return node.op() == Op::IfThenElse || node.op() == Op::Let; }))
    return {};
  const Expr bias = biased.arg(equal(biased.arg(0), cell) ? 1 : 0);
  const Var hole = make_var("hole", cell.type());
  const Expr rest = rewrite(value, [&](const Expr& node) { return equal(node, biased) ? hole : node; });
  if (loads(bias, cell.buffer()) || loads(rest, cell.buffer())) return {};
  value = substitute(rest, {{hole, cell}});
  return bias;
}

Expr at_last_step(const Block& block, const Arith& arith) {
  Arith guarded = arith;
  if (block.predicate) guarded.assume(block.predicate);
  std::vector<Expr> conditions;
  for (const Axis& axis : block.axes) {
    if (axis.kind != AxisKind::Reduce) continue;
    const Expr last = arith.simplify(axis.domain.min + axis.domain.extent - 1);
    // As after an rfactor with more lanes than terms.
    if (guarded.can_prove(lt(axis.binding, last)))
      refuse("{} never reaches the end of its domain, so no step is the last; do this step earlier",
             axis.var.name());
    conditions.push_back(eq(axis.var, last));
  }
  return conjunction(conditions);
}

// True if nothing else needs the total, and the result's own cell can hold it.
bool can_accumulate_in_result(const Function& function, const Site& reduction, const Site& epilogue,
                              const Buffer& total, const Store& result) {
  const auto count = [&](const Stmt& stmt) { return count_accesses(stmt, total); };
  return allocation_site(function, total) && total->type == result.buffer->type &&
         count(function.body) == count(reduction.stmt()) + count(epilogue.stmt()) &&
         !loads(result.value, result.buffer) && !accesses(reduction.stmt(), Side::Read, result.buffer);
}

void deallocate(Function& function, const Buffer& buffer) {
  const Site site = *allocation_site(function, buffer);
  Block block = site.block();
  std::erase(block.allocations, buffer);
  replace(function, site, site.stmt().with(std::move(block)));
}

Value fuse_reduction_epilogue(Call& call) {
  const Site reduction = call.site("reduction_block");
  const Site epilogue = call.site("epilogue_block");
  Block block = reduction.block();
  const auto* start = block.init.as<Store>();
  if (start == nullptr || !child_blocks(reduction.stmt()).empty()) {
    refuse(
        "{} must be a reduction with a T.init of one store; do this step before decompose_reduction and "
        "blockize",
        describe(reduction.stmt()));
  }
  if (!reduction.scope().stmt().same_as(epilogue.scope().stmt()))
    refuse("{} and {} are inside different blocks", describe(reduction.stmt()), describe(epilogue.stmt()));
  const Buffer total = start->buffer;
  const Expr cell = make_load(total, start->indices);
  const Arith arith = arith_at(call.function, reduction);
  require_only_indexed(call.function.body, total);
  Store result = aligned_epilogue(reduction, epilogue, total, arith);

  const bool in_result = can_accumulate_in_result(call.function, reduction, epilogue, total, result);
  if (in_result && is_sum_from_zero(block, cell)) {
    if (const Expr bias = take_bias(result.value, cell))
      block.init = block.init.with(Store{total, cell.args(), bias});
  }
  if (!in_result || !equal(result.value, cell)) {
    const Expr when = at_last_step(block, arith);
    block.body = make_sequence({block.body, guard(epilogue.block().body.with(result), when)});
    call.step.warnings.push_back(
        fmt::format("`{}` is applied once, after the last step. TVM folds it into the start and "
                    "into every step, which can change the result",
                    to_string(result.value)));
  }
  Stmt fused = reduction.stmt().with(std::move(block));
  if (in_result)
    fused = move_accesses(fused, total, result.buffer, arith, [&](const Indices&) { return result.indices; });

  replace(call.function, reduction, fused.with(with_inferred_regions(*fused.as<Block>())));
  remove(call.function, find_again(call.function, epilogue.stmt()));
  if (in_result) deallocate(call.function, total);
  return {};
}

}  // namespace

Family epilogue_primitives() {
  return {{"fuse_reduction_epilogue",
           {{"reduction_block", Takes::Block}, {"epilogue_block", Takes::Block}},
           fuse_reduction_epilogue}};
}

}  // namespace tirproof::detail::sched
