// If every index along a dimension is `start(thread) + rest`, with one `start`, then a thread tells its cells
// apart by `rest` alone. That becomes the index of its array. The gaps between them take no registers.
#include "backends/cuda/detail/private_tiles.h"

#include <algorithm>
#include <deque>

#include "backends/cuda/detail/footprint.h"
#include "backends/lower/accesses.h"
#include "ir/core/search.h"

namespace tirproof::detail::cuda {
namespace {

/// (start, rest)
std::pair<LinearForm, LinearForm> split_at_threads(const Expr& index, const KernelCode& kernel) {
  std::vector<Var> threads;
  for (const VarRange& axis : kernel.threads()) threads.push_back(axis.var);
  const auto is_thread = [&](const Var& var) { return contains(threads, var); };
  LinearForm start, rest = LinearForm::of(kernel.known.simplify(index));
  std::erase_if(rest.terms, [&](const LinearForm::Term& term) {
    if (has_load(term.atom) || !std::ranges::all_of(free_vars(term.atom), is_thread)) return false;
    start.terms.push_back(term);
    return true;
  });
  return {start, rest};
}

/// Of each thread's array along the dimension; empty unless the accesses have one start.
std::optional<std::int64_t> private_extent(const lower::Accesses& accesses, std::size_t axis,
                                           const KernelCode& kernel) {
  const LinearForm first = split_at_threads(accesses.list[0].indices[axis], kernel).first;
  std::int64_t last = 0;
  for (const lower::Access& access : accesses.list) {
    auto [start, rest] = split_at_threads(access.indices[axis], kernel);
    start.add(first, -1);
    Arith known = kernel.known;
    for (const VarRange& loop : access.ranges_from(0)) known.bind(loop.var, loop.range);
    const Interval range = known.bounds(rest);
    const auto varies = [&](const VarRange& thread) { return uses(rest.to_expr(Type::Int64), thread.var); };
    if (!start.terms.empty() || range.low < 0 || range.high >= kRegisterBytes ||
        std::ranges::any_of(kernel.threads(), varies))
      return std::nullopt;
    last = std::max(last, range.high);
  }
  return last + 1;
}

bool threads_share_a_cell(const lower::Accesses& accesses, const Buffer& tile, const KernelCode& kernel) {
  std::deque<Footprint> footprints;
  for (const lower::Access& access : accesses.list) {
    std::vector<VarRange> ranges = kernel.threads();
    std::ranges::copy(access.ranges_from(0), std::back_inserter(ranges));
    footprints.emplace_back(make_load(tile, access.indices), access.writes, /*by_warp=*/false,
                            std::move(ranges), access.guards);
  }
  return std::ranges::any_of(footprints, [&](const Footprint& store) {
    return store.writes() &&
           std::ranges::any_of(footprints, [&](const Footprint& any) { return store.crosses_threads(any); });
  });
}

}  // namespace

std::optional<Stmt> with_tile_in_registers(const KernelCode& kernel, const Buffer& tile) {
  const lower::Accesses accesses = lower::find_accesses(kernel.body, tile);
  const auto passes_it = [&](const Stmt& stmt) { return stmt.as<Evaluate>() && mentions(stmt, tile); };
  if (accesses.list.empty() || any_stmt(kernel.body, passes_it)) return std::nullopt;
  BufferNode array = *with_scope(tile, StorageScope::Local);
  std::int64_t size = bytes(tile->type);
  for (std::size_t axis = 0; axis < array.rank(); ++axis) {
    const auto extent = private_extent(accesses, axis, kernel);
    if (!extent || (size *= *extent) > kRegisterBytes) return std::nullopt;
    array.shape[axis] = *extent;
  }
  if (threads_share_a_cell(accesses, tile, kernel)) return std::nullopt;

  const Buffer registers = make_buffer(std::move(array));
  const Stmt body = lower::redirect(kernel.body, tile, registers, [&](std::vector<Expr> indices) {
    for (Expr& index : indices) index = split_at_threads(index, kernel).second.to_expr(index.type());
    return indices;
  });
  return rewrite(body, [&](const Stmt& stmt) {
    const auto* allocate = stmt.as<Allocate>();
    return allocate != nullptr && allocate->buffer == tile ? stmt.with(Allocate{registers, allocate->body})
                                                           : stmt;
  });
}

}  // namespace tirproof::detail::cuda
