// A CPU's own prefetcher starts afresh on each page, so rows that are a page apart each begin with a wait.
#include <fmt/format.h>

#include <algorithm>

#include "backends/llvm/detail/loop_passes.h"
#include "backends/lower/accesses.h"
#include "ir/arith/facts.h"
#include "ir/core/search.h"
#include "support/error.h"

namespace tirproof::detail::cpu {
namespace {

/// In one place. The hardware could not keep more in flight.
constexpr std::int64_t kMostLines = 64;
constexpr std::int64_t kMostDistance = 1024;
constexpr double kCallCost = 20;

double cost_of(const Stmt& stmt) {
  double cost = 0;
  visit_own_exprs(stmt, [&](const Expr& expr) {
    cost += expr.op() == Op::Call ? kCallCost : is_float(expr.type()) ? 1 : 0;
  });
  for (const Stmt& child : children(stmt)) cost += cost_of(child);
  const auto* loop = stmt.as<For>();
  const bool repeats = loop != nullptr && loop->kind != LoopKind::Vectorized;
  return repeats ? cost * static_cast<double>(loop->extent.as_int().value_or(1)) : cost;
}

/// The costliest of the outermost loops in `stmt` that are serial and of constant length, if any.
Stmt busiest_loop(const Stmt& stmt) {
  if (const auto* loop = stmt.as<For>())
    return loop->kind == LoopKind::Serial && loop->extent.as_int() > 0 ? stmt : Stmt();
  Stmt best;
  for (const Stmt& child : children(stmt)) {
    const Stmt found = busiest_loop(child);
    if (found && (!best || cost_of(found) > cost_of(best))) best = found;
  }
  return best;
}

/// Rows of equal length, in a buffer.
struct Rows {
  Buffer buffer;
  std::vector<std::vector<Expr>> starts{{}};
  std::int64_t lines = 0;
};

/// What iteration `loop.var + distance` touches; nothing unless that is a few rows of constant length.
Rows rows_ahead(const For& loop, const Buffer& buffer, std::int64_t distance, const Arith& inside) {
  const lower::Accesses accesses = lower::find_accesses(loop.body, buffer);
  Rows rows{buffer};
  for (std::size_t axis = 0; axis < buffer->rank(); ++axis) {
    const std::optional<Range> range = lower::touched_range(accesses, axis, 0, inside, {});
    const std::int64_t extent = range ? inside.bounds(range->extent).high : Interval::kMax;
    const bool is_last = axis + 1 == buffer->rank();
    if (extent > (is_last ? INT32_MAX : kMostLines / std::ssize(rows.starts)) || extent < 1) return {};
    const Expr start = substitute(range->min, {{loop.var, loop.var + distance}});
    std::vector<std::vector<Expr>> longer;
    for (const std::vector<Expr>& prefix : rows.starts) {
      for (std::int64_t i = 0; i < (is_last ? 1 : extent); ++i)
        longer.emplace_back(prefix).push_back(start + i);
    }
    rows.starts = std::move(longer);
    if (is_last) rows.lines = (extent * bytes(buffer->type) + kCacheLine - 1) / kCacheLine;
  }
  return rows;
}

/// The share of the lines that falls to `step`, of `steps` in all.
Stmt fetches(const Rows& rows, const Expr& step, std::int64_t steps) {
  if (rows.lines == 0) return {};
  const std::int64_t period = std::max<std::int64_t>(steps / rows.lines, 1);
  const std::int64_t at_once = (rows.lines + steps - 1) / steps;
  if (at_once * std::ssize(rows.starts) > kMostLines) return {};
  std::vector<Stmt> calls;
  for (const std::vector<Expr>& start : rows.starts) {
    for (std::int64_t i = 0; i < at_once; ++i) {
      std::vector<Expr> indices = start;
      indices.back() =
          indices.back() + (floordiv(step, period) * at_once + i) * (kCacheLine / bytes(rows.buffer->type));
      calls.emplace_back(
          Evaluate{make_call(std::string(kPrefetch), Type::Void, {make_load(rows.buffer, indices)})});
    }
  }
  return Stmt(If{eq(floormod(step, period), 0), make_sequence(calls), {}});
}

Stmt with_fetches(const Stmt& stmt, const Attribute& wanted, const Function& function, Arith inside) {
  For loop = *stmt.as<For>();
  inside.bind(loop.var, {0, loop.extent});
  const Stmt busiest = busiest_loop(loop.body);
  const For* host = busiest.as<For>();
  const auto refuse = [&] {
    return InputError(
        fmt::format("`prefetch` takes the names of buffer parameters, each with a distance of 0 to {} "
                    "iterations, such as {{\"A\": 1}}",
                    kMostDistance),
        stmt.pos());
  };
  if (wanted.kind != Attribute::Kind::Dict) throw refuse();
  std::vector<Stmt> added;
  for (std::size_t i = 0; i < wanted.keys.size(); ++i) {
    const auto param = std::ranges::find(function.params, wanted.keys[i], &Param::name);
    const std::int64_t distance = wanted.items[i].scalar.as_int().value_or(-1);
    if (param == function.params.end() || !param->buffer || distance < 0 || distance > kMostDistance)
      throw refuse();
    const Rows rows = rows_ahead(loop, param->buffer, distance, inside);
    added.push_back(host != nullptr ? fetches(rows, host->var, host->extent.int_value())
                                    : fetches(rows, 0, 1));
  }
  const auto prefixed = [&](const Stmt& place, For changed) {
    added.push_back(changed.body);
    changed.body = make_sequence(added);
    return place.with(std::move(changed));
  };
  if (host == nullptr) return prefixed(stmt, loop);
  const Stmt fetching = prefixed(busiest, *host);
  return rewrite(stmt, [&](const Stmt& node) { return node.same_as(busiest) ? fetching : node; });
}

}  // namespace

Stmt insert_prefetches(const Stmt& body, const Function& function, const Arith& known) {
  const auto* loop = body.as<For>();
  if (loop != nullptr && loop->kind == LoopKind::Vectorized) return body;
  const Attribute* wanted = loop != nullptr ? find_attribute(loop->annotations, kPrefetch) : nullptr;
  return map_scopes(
      wanted != nullptr ? with_fetches(body, *wanted, function, known) : body, known,
      [&](const Stmt& child, const Arith& inside) { return insert_prefetches(child, function, inside); });
}

}  // namespace tirproof::detail::cpu
