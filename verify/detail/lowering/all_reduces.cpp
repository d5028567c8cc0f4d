// LowerCrossThreadReduction passes over a block that fails one of these tests, and says nothing. Its other
// demands end in an error, and so give no wrong result.
#include "verify/detail/lowering/all_reduces.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/core/search.h"
#include "ir/gpu/launch.h"
#include "ir/gpu/placement.h"
#include "support/scoped_value.h"
#include "verify/detail/lowering/affine_bindings.h"
#include "verify/detail/lowering/checks.h"

namespace tirproof::detail::proof {
namespace {

/// How many of the outermost blocks in `stmt` say that they write the buffer, counting each region.
std::ptrdiff_t count_writers(const Stmt& stmt, const Buffer& buffer) {
  if (const auto* block = stmt.as<Block>()) return std::ranges::count(block->writes, buffer, &Region::buffer);
  std::ptrdiff_t count = 0;
  for (const Stmt& child : children(stmt)) count += count_writers(child, buffer);
  return count;
}

class AllReduceChecker {
public:
  AllReduceChecker(Terms& terms, const FlatFunction& flat)
      : terms_(terms), flat_(flat), placement_(flat.function) {}

  void walk(const Stmt& stmt) {
    const auto* block = stmt.as<Block>();
    if (block != nullptr && !is_all_reduce(*block) && !placement_.reduction_threads(*block).empty()) {
      if (const auto reason = why_not_reduced(*block)) {
        fail_in_lowering(stmt.pos(), fmt::format("TVM may not take block `{}` for a reduction, since {}, and "
                                                 "then gives its threads no all-reduce",
                                                 block->name, *reason));
      }
    }
    const ScopedValue scope(scope_, block != nullptr ? block : scope_);
    const ScopedValue outside(loops_outside_, block != nullptr ? loops_.size() : loops_outside_);
    if (stmt.as<For>() != nullptr) loops_.push_back(stmt.as<For>());
    for (const Stmt& child : children(stmt)) walk(child);
    if (stmt.as<For>() != nullptr) loops_.pop_back();
  }

private:
  // AFFINE: the block has only spatial and reduce axes, with affine bindings that name each of its threads'
  // loops; no other block of its scope writes its buffers; and no reduce axis picks their elements
  std::optional<std::string> why_not_reduced(const Block& block) const {
    std::vector<Var> reduce_axes;
    std::vector<Expr> bindings;
    for (const Axis& axis : block.axes) {
      if (axis.kind > AxisKind::Reduce)
        return fmt::format("{} is neither a spatial nor a reduce axis", axis.var.name());
      if (axis.kind != AxisKind::Reduce) continue;
      reduce_axes.push_back(axis.var);
      bindings.push_back(axis.binding);
    }
    for (const ThreadAxis tag : placement_.reduction_threads(block)) {
      const auto is_named = [&](const For* loop) {
        return thread_axis(*loop) == tag &&
               std::ranges::any_of(bindings, [&](const Expr& binding) { return uses(binding, loop->var); });
      };
      const auto is_shared_out = [&](const For* loop) {
        return thread_axis(*loop) == tag && !loop->extent.is_int(1);
      };
      if (std::ranges::none_of(loops_, is_named) && std::ranges::any_of(loops_, is_shared_out))
        return fmt::format("{} reaches its reduce axes only through another variable", thread_tag(tag));
    }
    for (const Region& region : block.writes) {
      if (count_writers(scope_->body, region.buffer) != 1)
        return fmt::format("it is not the only writer of {} in its scope", region.buffer->name);
    }
    const auto picks = [&](const Expr& index) { return uses_any(index, reduce_axes); };
    const auto is_picked = [&](const Stmt& stmt) {
      return stmt.as<Store>() != nullptr && std::ranges::any_of(stmt.as<Store>()->indices, picks);
    };
    const auto moves = [&](const View& view) {
      return std::ranges::count(block.writes, view.source.buffer, &Region::buffer) > 0 &&
             std::ranges::any_of(view.source.ranges, picks, &Range::min);
    };
    if (any_stmt(block.body, is_picked) || std::ranges::any_of(block.views, moves))
      return "a reduce axis picks an element that it stores";
    return why_not_affine(terms_, flat_.interface.integers, block, std::span(loops_).subspan(loops_outside_));
  }

  Terms& terms_;
  const FlatFunction& flat_;
  const Placement placement_;
  /// The innermost block round the statement, and how many of the loops stand outside it.
  const Block* scope_ = nullptr;
  std::size_t loops_outside_ = 0;
  std::vector<const For*> loops_;
};

}  // namespace

void check_all_reduces_are_made(Terms& terms, const FlatFunction& flat) {
  const auto reduces = [](const Place& place) { return place.reduction_depth && place.any_order; };
  if (std::ranges::any_of(flat.program.places, reduces))
    AllReduceChecker(terms, flat).walk(flat.function.body);
}

}  // namespace tirproof::detail::proof
