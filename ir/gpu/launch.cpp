#include "ir/gpu/launch.h"

#include <algorithm>
#include <map>

#include "ir/core/search.h"
#include "ir/gpu/intrinsics.h"
#include "support/error.h"

namespace tirproof::detail {
namespace {

constexpr const char* kAssumedBarriers = "tirproof.assumed_barriers";

bool is_launch(const Stmt& stmt) { return stmt.as<For>() && is_launched(*stmt.as<For>()); }

}  // namespace

bool is_launched(const For& loop) {
  return loop.kind == LoopKind::ThreadBinding && find_attribute(loop.annotations, kLaunched) != nullptr;
}

bool is_all_reduce(const Block& block) { return find_attribute(block.annotations, kAllReduce) != nullptr; }

bool is_async_copy(const For& loop) { return find_attribute(loop.annotations, kAsyncCopy) != nullptr; }

bool is_shuffle_buffer(const Buffer& buffer) { return buffer->scope == kShuffleScope; }

bool is_warp_barrier(const Expr& call) {
  const Intrinsic* row = find_intrinsic(call);
  return row != nullptr && row->effect == Effect::Barrier &&
         parse_scope(call.arg(0).name()) == StorageScope::Warp;
}

Function with_assumed_barriers(Function function) {
  if (function.body && any_stmt(function.body, is_launch))
    set_attribute(function.attributes, kAssumedBarriers, {.scalar = make_bool(true)});
  return function;
}

bool has_assumed_barriers(const Function& function) {
  const Attribute* value = find_attribute(function.attributes, kAssumedBarriers);
  return value != nullptr && value->scalar.is_int(1);
}

void refuse_launches(const Function& function) {
  if (!function.body) return;
  visit(function.body, [](const Stmt& stmt) {
    if (!is_launch(stmt)) return;
    throw Unsupported(
        "a kernel with T.launch_thread is lowered already: it can be proved, checked and "
        "interpreted, but not compiled",
        stmt.pos());
  });
}

void WarpClocks::meet(std::span<const std::int64_t> threads, std::uint64_t time) {
  std::map<std::int64_t, Clock> joined;
  for (const std::int64_t thread : threads) {
    if (std::ssize(clocks_) <= thread) clocks_.resize(thread + 1);
    Clock& clock = joined[thread / kWarpSize];
    std::ranges::transform(clock, clocks_[thread], clock.begin(), std::ranges::max);
    clock[thread % kWarpSize] = time;
  }
  for (const std::int64_t thread : threads) clocks_[thread] = joined[thread / kWarpSize];
}

bool WarpClocks::orders(std::int64_t from, std::uint64_t time, std::int64_t to) const {
  return from / kWarpSize == to / kWarpSize && to < std::ssize(clocks_) &&
         time < clocks_[to][from % kWarpSize];
}

}  // namespace tirproof::detail
