// LLVM can keep an accumulator in a register only if it is unmasked and it can tell the addresses apart,
// which it often cannot. Here the indices are still at hand.
#include <algorithm>
#include <set>

#include "backends/llvm/detail/loop_passes.h"
#include "backends/lower/accesses.h"
#include "ir/arith/facts.h"
#include "ir/core/indices.h"
#include "ir/core/search.h"
#include "ir/gpu/scope.h"

namespace tirproof::detail::cpu {
namespace {

using lower::Access;

/// Beyond the registers that there are, a cell is only moved to the stack.
constexpr std::size_t kMostCells = 64;

/// One element or one vector, which is the same in every iteration.
struct Cell {
  /// Over `Promotion::lane_`.
  std::vector<Expr> indices;
  std::vector<Expr> guards;
  /// 0 for one element.
  std::int64_t lanes = 0;
  /// Whether the loop is sure to write it where the guards hold. Otherwise it may be out of bounds, or
  /// another thread's.
  bool always_written = false;
  /// Where it starts among the registers.
  std::int64_t offset = 0;
};

const For* vector_loop_of(const Access& access) {
  const auto loop = std::ranges::find(access.loops, LoopKind::Vectorized, &For::kind);
  return loop == access.loops.end() ? nullptr : *loop;
}

class Promotion {
public:
  Promotion(const For& loop, const Buffer& buffer, const Arith& known)
      : loop_(loop), buffer_(buffer), known_(known) {}

  bool possible() {
    const Stmt body = without_prefetches(loop_.body);
    const lower::Accesses accesses = lower::find_accesses(body, buffer_);
    const auto add = [&](const Access& access) { return add_access(access, accesses.lets); };
    if (accesses.escapes || !std::ranges::all_of(accesses.list, add) ||
        !std::ranges::all_of(cells_, &Cell::always_written) || !cells_are_apart())
      return false;
    // In one buffer, the copies of an unrolled statement still differ only in constants, so a proof rolls
    // them.
    std::int64_t count = 0;
    for (Cell& cell : cells_)
      cell.offset = std::exchange(count, count + std::max<std::int64_t>(cell.lanes, 1));
    registers_ = make_buffer({.name = buffer_->name + "_registers",
                              .type = buffer_->type,
                              .shape = {count},
                              .scope = scope_name(StorageScope::Register)});
    return true;
  }

  /// The loop, accessing registers.
  Stmt rewritten(const Stmt& stmt, const Var& lane = {}) const {
    if (is_prefetch(stmt)) return stmt;
    const auto* loop = stmt.as<For>();
    if (loop != nullptr && loop->kind == LoopKind::Vectorized && !lane) return rewritten(stmt, loop->var);
    const auto in_register = [&](const std::vector<Expr>& indices) {
      const Cell& cell = *std::ranges::find_if(
          cells_,
          [wanted = over_lane(indices, lane)](const Cell& other) { return equal(other.indices, wanted); });
      return register_of(cell, lane);
    };
    const Stmt own = map_own_exprs(stmt, [&](const Expr& whole) {
      return rewrite(whole, [&](const Expr& expr) {
        return expr.buffer() == buffer_ ? in_register(expr.args()) : expr;
      });
    });
    if (const auto* store = own.as<Store>(); store != nullptr && store->buffer == buffer_) {
      const Expr place = in_register(store->indices);
      return own.with(Store{place.buffer(), place.args(), store->value});
    }
    return map_children(own, [&](const Stmt& child) { return rewritten(child, lane); });
  }

  /// Loads the registers before `loop`, and stores them after it.
  Stmt around(const Stmt& loop, const Stmt& place) const {
    std::vector<Stmt> items;
    for (const Cell& cell : cells_) items.push_back(copy(cell, /*back=*/false, place));
    items.push_back(loop);
    for (const Cell& cell : cells_) items.push_back(copy(cell, /*back=*/true, place));
    return place.with(Allocate{registers_, make_sequence(items)});
  }

private:
  Expr register_of(const Cell& cell, const Var& lane) const {
    return make_load(registers_, {cell.lanes == 0 ? Expr(cell.offset) : lane + cell.offset});
  }

  std::vector<Expr> over_lane(const std::vector<Expr>& exprs, const Var& lane) const {
    return lane ? substitute(exprs, {{lane, lane_}}) : exprs;
  }

  bool add_access(const Access& access, std::vector<Var> changing) {
    const For* vector = vector_loop_of(access);
    Cell cell{.lanes = vector != nullptr ? vector->extent.int_value() : 0, .always_written = access.writes};
    changing.push_back(loop_.var);
    for (const For* inner : access.loops) {
      if (inner->kind == LoopKind::Parallel) return false;
      if (inner != vector) changing.push_back(inner->var);
      cell.always_written = cell.always_written && known_.can_prove(ge(inner->extent, 1));
    }
    const auto changes = [&](const Expr& expr) { return has_load(expr) || uses_any(expr, changing); };
    if (std::ranges::any_of(access.indices, changes)) return false;
    for (const Expr& guard : access.guards) {
      cell.always_written = cell.always_written && !changes(guard);
      if (!changes(guard)) cell.guards.push_back(guard);
    }
    const Var lane = vector != nullptr ? vector->var : Var();
    if (lane && lane.type() != lane_.type() && cells_.empty()) lane_ = make_var("lane", lane.type());
    cell.indices = over_lane(access.indices, lane);
    cell.guards = over_lane(cell.guards, lane);
    for (Cell& other : cells_) {
      if (!equal(other.indices, cell.indices)) continue;
      other.always_written |= cell.always_written;
      return other.lanes == cell.lanes && equal(other.guards, cell.guards);
    }
    cells_.push_back(std::move(cell));
    return cells_.size() <= kMostCells;
  }

  /// Each element lies a constant distance from the first, and no two at the same.
  bool cells_are_apart() const {
    std::set<std::vector<std::int64_t>> taken;
    const std::vector<Expr> origin = substitute(cells_[0].indices, {{lane_, 0}});
    for (const Cell& cell : cells_) {
      std::vector<std::vector<std::int64_t>> places(std::max<std::int64_t>(cell.lanes, 1));
      for (std::size_t d = 0; d < origin.size(); ++d) {
        const Expr distance = known_.simplify(cell.indices[d] - origin[d]);
        for (std::int64_t lane = 0; lane < std::ssize(places); ++lane) {
          const auto value = evaluate_integer(distance, [&](const Var& var) {
            return var.same_as(lane_) ? std::optional(lane) : std::nullopt;
          });
          if (!value) return false;
          places[lane].push_back(*value);
        }
      }
      if (!std::ranges::all_of(places, [&](const auto& place) { return taken.insert(place).second; }))
        return false;
    }
    return true;
  }

  Stmt copy(const Cell& cell, bool back, const Stmt& place) const {
    const Expr own = register_of(cell, lane_);
    Stmt stmt = place.with(back ? Store{buffer_, cell.indices, own}
                                : Store{registers_, own.args(), make_load(buffer_, cell.indices)});
    if (!cell.guards.empty()) stmt = place.with(If{conjunction(cell.guards), stmt, {}});
    if (cell.lanes == 0) return stmt;
    return place.with(For{.var = lane_,
                          .extent = make_int(cell.lanes, lane_.type()),
                          .kind = LoopKind::Vectorized,
                          .body = stmt});
  }

  const For& loop_;
  const Buffer buffer_;
  const Arith& known_;
  Var lane_ = make_var("lane");
  std::vector<Cell> cells_;
  Buffer registers_;
};

/// The buffers that `body` stores to and does not allocate, but for registers. None if it has an assertion,
/// which may be what keeps an element in bounds.
std::vector<Buffer> candidates(const Stmt& body) {
  bool asserts = false;
  std::vector<Buffer> seen;
  std::vector<Buffer> stored;
  visit(body, [&](const Stmt& stmt) {
    asserts = asserts || stmt.as<Assume>() != nullptr;
    if (const auto* allocate = stmt.as<Allocate>()) seen.push_back(allocate->buffer);
    const auto* store = stmt.as<Store>();
    if (store == nullptr || scope_of(store->buffer) == StorageScope::Register ||
        std::ranges::count(seen, store->buffer) != 0)
      return;
    seen.push_back(store->buffer);
    stored.push_back(store->buffer);
  });
  return asserts ? std::vector<Buffer>{} : stored;
}

}  // namespace

Stmt promote_accumulators(const Stmt& body, const Arith& known) {
  const auto* loop = body.as<For>();
  if (loop != nullptr && loop->kind == LoopKind::Vectorized) return body;
  for (const Buffer& buffer :
       loop != nullptr && loop->kind == LoopKind::Serial ? candidates(loop->body) : std::vector<Buffer>{}) {
    Promotion promotion(*loop, buffer, known);
    if (!promotion.possible()) continue;
    const Stmt promoted = promotion.around(promote_accumulators(promotion.rewritten(body), known), body);
    const Expr runs = known.simplify(ge(loop->extent, 1));
    return runs.is_int(1) ? promoted : body.with(If{runs, promoted, {}});
  }
  return map_scopes(body, known, promote_accumulators);
}

}  // namespace tirproof::detail::cpu
