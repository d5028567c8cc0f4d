// A CPU's own prefetcher starts afresh on each page, and fetches nothing of the next block of weights while
// the present one is reused. So an annotated loop works out the box of a buffer that a later iteration will
// touch, numbers its cache lines, and hands them out evenly to the steps of its busiest nest of loops.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "backends/llvm/detail/loop_passes.h"
#include "backends/lower/accesses.h"
#include "ir/arith/facts.h"
#include "ir/core/search.h"
#include "support/error.h"

namespace tirproof::detail::cpu {
namespace {

/// In one place. The hardware could not keep more in flight.
constexpr std::int64_t kMostLinesAtOnce = 64;
/// A larger box goes to the second cache, since it would push the data in use out of the first.
constexpr std::int64_t kMostNearLines = 128;
/// More than any second cache holds.
constexpr std::int64_t kMostLines = 1 << 16;
constexpr std::int64_t kMostDistance = 1024;
constexpr double kCallCost = 20;

double cost_of(const Stmt& stmt) {
  double cost = 0;
  visit_own_exprs(stmt, [&](const Expr& expr) {
    cost += expr.op() == Op::Call ? kCallCost : is_float(expr.type()) || expr.op() == Op::Load ? 1 : 0;
  });
  for (const Stmt& child : children(stmt)) cost += cost_of(child);
  const auto* loop = stmt.as<For>();
  const bool repeats = loop != nullptr && loop->kind != LoopKind::Vectorized;
  return repeats ? cost * static_cast<double>(loop->extent.as_int().value_or(1)) : cost;
}

/// The costliest of the outermost loops in `stmt` that are serial and of constant length, if any.
Stmt busiest_loop(const Stmt& stmt) {
  if (const auto* loop = stmt.as<For>()) {
    const std::int64_t extent = loop->extent.as_int().value_or(0);
    return loop->kind == LoopKind::Serial && extent > 0 && extent <= INT32_MAX ? stmt : Stmt();
  }
  Stmt best;
  for (const Stmt& child : children(stmt)) {
    const Stmt found = busiest_loop(child);
    if (found && (!best || cost_of(found) > cost_of(best))) best = found;
  }
  return best;
}

/// Runs of adjacent elements, all of one length.
struct Box {
  Buffer buffer;
  std::vector<Expr> start;
  /// Those of the leading dimensions, which count the runs.
  std::vector<std::int64_t> extents;
  std::int64_t lines_in_run = 0;
  std::int64_t lines = 0;

  Expr load_of(const Expr& line) const {
    std::vector<Expr> indices = start;
    indices.back() = indices.back() + (lines == lines_in_run ? line : floormod(line, lines_in_run)) *
                                          (kCacheLine / bytes(buffer->type));
    Expr run = floordiv(line, lines_in_run);
    for (std::size_t axis = extents.size(); axis-- > 0; run = floordiv(run, extents[axis]))
      indices[axis] = indices[axis] + floormod(run, extents[axis]);
    return make_load(buffer, indices);
  }
};

/// The variables of `nest`, `distance` iterations of its innermost loop later.
Substitution advanced(const std::vector<VarRange>& nest, std::int64_t distance) {
  Substitution later;
  Expr carry = distance;
  for (std::size_t depth = nest.size(); depth-- > 0;) {
    const auto& [var, range] = nest[depth];
    const Expr sum = cast(Type::Int64, var) + carry;
    later[var] = depth == 0 ? sum : floormod(sum, range.extent);
    carry = floordiv(sum, range.extent);
  }
  return later;
}

/// What `body` touches when the variables are `later`; no lines unless that is a box of constant size.
Box box_touched(const Stmt& body, const Buffer& buffer, const Substitution& later, const Arith& known) {
  const lower::Accesses accesses = lower::find_accesses(body, buffer);
  if (accesses.list.empty() || buffer->rank() == 0) return {};
  Box box{buffer};
  std::int64_t elements = 1;
  for (std::size_t axis = 0; axis < buffer->rank(); ++axis) {
    const std::optional<Range> range = lower::touched_range(accesses, axis, 0, known, {});
    const std::int64_t extent = range ? std::min(known.bounds(range->extent).high,
                                                 buffer->shape[axis].as_int().value_or(Interval::kMax))
                                      : 0;
    if (extent < 1 || extent > kMostLines * kCacheLine / elements) return {};
    elements *= extent;
    box.start.push_back(substitute(range->min, later));
    box.extents.push_back(extent);
  }
  std::int64_t run = 1;
  for (bool whole = true; whole && !box.extents.empty(); box.extents.pop_back()) {
    run *= box.extents.back();
    whole = buffer->shape[box.extents.size() - 1].is_int(box.extents.back()) && buffer->strides.empty();
  }
  box.lines_in_run = (run * bytes(buffer->type) + kCacheLine - 1) / kCacheLine;
  box.lines = box.lines_in_run * (elements / run);
  return box.lines <= kMostLines ? box : Box{};
}

/// The share of the lines that falls to `step`, of `steps` in all.
Stmt fetches(const Box& box, const Expr& step, std::int64_t steps) {
  const auto period =
      static_cast<std::int64_t>(std::bit_floor(std::max<std::uint64_t>(steps / box.lines, 1)));
  const std::int64_t turns = (steps + period - 1) / period;
  const std::int64_t at_once = (box.lines + turns - 1) / turns;
  if (at_once > kMostLinesAtOnce) return {};
  // In fixed point, since a division would be too much for the innermost loop.
  constexpr std::int64_t kOne = 1 << 24;
  const Expr first = floordiv(floordiv(step, period) * ((box.lines * kOne + turns - 1) / turns), kOne);
  std::vector<Stmt> calls;
  for (std::int64_t i = 0; i < at_once; ++i) {
    calls.emplace_back(Evaluate{make_call(std::string(kPrefetch), Type::Void,
                                          {box.load_of(first + i), box.lines <= kMostNearLines ? 1 : 2})});
  }
  return Stmt(If{eq(floormod(step, period), 0), make_sequence(calls), {}});
}

/// `loop`, whose iterations are among `steps`, with the fetches as far in as it takes to make one at a time.
Stmt spread(const Stmt& loop, const Box& box, const Expr& step, std::int64_t steps) {
  For changed = *loop.as<For>();
  const Stmt busiest = steps < box.lines ? busiest_loop(changed.body) : Stmt();
  if (const For* inner = busiest.as<For>()) {
    const std::int64_t extent = inner->extent.int_value();
    const Stmt fetching = spread(busiest, box, step * extent + cast(Type::Int64, inner->var), steps * extent);
    changed.body =
        rewrite(changed.body, [&](const Stmt& node) { return node.same_as(busiest) ? fetching : node; });
  } else {
    changed.body = make_sequence({fetches(box, step, steps), changed.body});
  }
  return loop.with(std::move(changed));
}

/// `nest` ends with `loop`.
Stmt with_fetches(const Stmt& loop, const Attribute& wanted, const Function& function,
                  const std::vector<VarRange>& nest, Arith inside) {
  inside.bind(nest.back().var, nest.back().range);
  const auto refuse = [&] {
    return InputError(
        fmt::format("`prefetch` takes the names of buffer parameters, each with a distance of 0 to {} "
                    "iterations, such as {{\"A\": 1}}",
                    kMostDistance),
        loop.pos());
  };
  if (wanted.kind != Attribute::Kind::Dict) throw refuse();
  Stmt result = loop;
  for (std::size_t i = 0; i < wanted.keys.size(); ++i) {
    const auto param = std::ranges::find(function.params, wanted.keys[i], &Param::name);
    const std::int64_t distance = wanted.items[i].scalar.as_int().value_or(-1);
    if (param == function.params.end() || !param->buffer || distance < 0 || distance > kMostDistance)
      throw refuse();
    const Box box = box_touched(without_prefetches(loop.as<For>()->body), param->buffer,
                                advanced(nest, distance), inside);
    if (box.lines > 0) result = spread(result, box, make_int(0, Type::Int64), 1);
  }
  return result;
}

Stmt insert_within(const Stmt& stmt, const Function& function, std::vector<VarRange> nest,
                   const Arith& known) {
  const auto* loop = stmt.as<For>();
  if (loop != nullptr && loop->kind == LoopKind::Vectorized) return stmt;
  if (loop != nullptr) nest.push_back({loop->var, {0, loop->extent}});
  const Attribute* wanted = loop != nullptr ? find_attribute(loop->annotations, kPrefetch) : nullptr;
  return map_scopes(
      wanted != nullptr ? with_fetches(stmt, *wanted, function, nest, known) : stmt, known,
      [&](const Stmt& child, const Arith& inside) { return insert_within(child, function, nest, inside); });
}

}  // namespace

bool is_prefetch(const Stmt& stmt) {
  return stmt.as<Evaluate>() != nullptr && stmt.as<Evaluate>()->value.name() == kPrefetch;
}

Stmt without_prefetches(const Stmt& body) {
  return rewrite(body, [](const Stmt& stmt) {
    const auto* branch = stmt.as<If>();
    const bool emptied = branch != nullptr && !branch->else_body && items_of(branch->then_body).empty();
    return is_prefetch(stmt) || emptied ? make_sequence({}) : stmt;
  });
}

Stmt insert_prefetches(const Stmt& body, const Function& function, const Arith& known) {
  return insert_within(body, function, {}, known);
}

}  // namespace tirproof::detail::cpu
