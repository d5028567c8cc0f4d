//   R = allocate
//   R[c] = Y[g(c)], for some c          =>     the loop, with Y[g(c)] for R[c]
//   a loop that uses R, and not Y
//   Y[g(c)] = R[c], for the same c
//
// No two registers stand for one cell, so each holds at all times what its cell would. The loop uses a
// register only under the condition of its copies, and is sure to store to it there. So the result has every
// store to Y, and with them every fault of bounds or between threads, that the copies have.
#include "verify/detail/reroll/registers.h"

#include <algorithm>
#include <set>

#include "ir/core/integers.h"
#include "ir/core/linear_form.h"
#include "ir/core/offsets.h"
#include "ir/core/search.h"

namespace tirproof::detail::proof {
namespace {

constexpr std::int64_t kMostLanes = 256;

/// 0 unless it counts from 0 to a constant.
std::int64_t count_of(const For& loop) {
  return loop.min.is_int(0) && loop.step.is_int(1) ? loop.extent.as_int().value_or(0) : 0;
}

/// constant + slope * lane + rest
struct Offset {
  LinearForm rest;
  std::int64_t slope = 0;

  static std::optional<Offset> of(const Expr& index, const Var& lane) {
    Offset offset{LinearForm::of(index)};
    for (const auto& [atom, coefficient] : std::vector(offset.rest.terms)) {
      if (!lane || !uses(atom, lane)) continue;
      const bool widens = atom.op() == Op::Cast && atom.type() == Type::Int64 && atom.arg(0).same_as(lane);
      if (!atom.same_as(lane) && !widens) return std::nullopt;
      offset.slope += coefficient;
      offset.rest.add({.terms = {{atom, coefficient}}}, -1);
    }
    return offset;
  }
};

/// The first register of `lanes` that `index` runs through, or of the one that it names if there is no lane.
std::optional<std::int64_t> first_register(const Expr& index, const Var& lane) {
  const auto offset = Offset::of(index, lane);
  if (!offset || !offset->rest.terms.empty() || offset->slope != (lane ? 1 : 0)) return std::nullopt;
  return offset->rest.constant;
}

/// Between some registers and their cells.
struct LaneCopy {
  Var lane;
  std::int64_t lanes = 1, first = 0;
  Expr condition = make_bool(true);
  /// A Load.
  Expr cell;
  bool is_stored = false;

  static std::optional<LaneCopy> of(Stmt stmt, const Buffer& registers, bool goes_back) {
    LaneCopy copy;
    if (const auto* loop = stmt.as<For>()) {
      copy.lane = loop->var;
      copy.lanes = count_of(*loop);
      if (loop->kind != LoopKind::Vectorized || copy.lanes < 1 || copy.lanes > kMostLanes)
        return std::nullopt;
      stmt = Stmt(loop->body);
    }
    if (const auto* branch = stmt.as<If>(); branch != nullptr && !branch->else_body) {
      copy.condition = branch->condition;
      stmt = Stmt(branch->then_body);
    }
    const auto* store = stmt.as<Store>();
    if (store == nullptr || store->value.op() != Op::Load) return std::nullopt;
    Expr own = make_load(store->buffer, store->indices);
    copy.cell = store->value;
    if (goes_back) std::swap(own, copy.cell);
    if (own.buffer() != registers || copy.cell.buffer() == registers || own.type() != copy.cell.type() ||
        has_load(copy.condition) || std::ranges::any_of(copy.cell.args(), has_load))
      return std::nullopt;
    const auto first = first_register(own.arg(0), copy.lane);
    if (!first || *first < 0 || *first > registers->shape[0].int_value() - copy.lanes) return std::nullopt;
    copy.first = *first;
    return copy;
  }

  Expr at(const Expr& expr, const Var& other) const {
    return lane ? substitute(expr, {{lane, other}}) : expr;
  }

  bool has_lanes(const Var& other, std::int64_t count) const {
    return lane ? other && other.type() == lane.type() && count == lanes : !other;
  }

  bool is_undone_by(const LaneCopy& back) const {
    return has_lanes(back.lane, back.lanes) && first == back.first && equal(at(cell, back.lane), back.cell) &&
           equal(at(condition, back.lane), back.condition);
  }

  /// Absent unless the cell is told by one offset.
  std::optional<Offset> offset() const {
    if (cell.args().empty()) return Offset{};
    const Expr& last = cell.args().back();
    const Expr flat = cell.args().size() > 1 && last.op() == Op::FloorMod ? last.arg(0) : last;
    return equal(element_at_offset(cell.buffer(), flat), cell) ? Offset::of(flat, lane) : std::nullopt;
  }
};

bool are_apart(const std::vector<LaneCopy>& copies) {
  std::set<std::int64_t> registers, cells;
  const auto origin = copies[0].offset();
  for (const LaneCopy& copy : copies) {
    auto offset = copy.offset();
    if (!origin || !offset || copy.cell.buffer() != copies[0].cell.buffer()) return false;
    offset->rest.add(origin->rest, -1);
    for (std::int64_t lane = 0; lane < copy.lanes; ++lane) {
      if (!offset->rest.terms.empty() || !registers.insert(copy.first + lane).second ||
          !cells.insert(multiply_add(lane, offset->slope, offset->rest.constant)).second)
        return false;
    }
  }
  return true;
}

bool mentions(const Stmt& stmt, const Buffer& buffer) {
  return any_stmt(stmt, [&](const Stmt& each) {
    return std::ranges::count(own_accesses(each), buffer, &BufferAccess::buffer) > 0;
  });
}

class Redirector {
public:
  Redirector(const Buffer& registers, std::vector<LaneCopy> copies)
      : registers_(registers), copies_(std::move(copies)) {}

  /// Absent if that might change what it does.
  Stmt redirect(const Stmt& loop) {
    Stmt result = walk(loop, {.surely_runs = true});
    return is_exact_ && std::ranges::all_of(copies_, &LaneCopy::is_stored) ? result : Stmt();
  }

private:
  struct Context {
    std::vector<Expr> conditions;
    /// Wherever the conditions hold.
    bool surely_runs = false;
    /// Of the vectorized loop round it.
    Var lane;
    std::int64_t lanes = 0;
  };

  Stmt walk(const Stmt& original, Context context) {
    const Stmt stmt = map_own_exprs(original, [&](const Expr& whole) {
      return rewrite(whole, [&](const Expr& node) {
        return node.buffer() == registers_ ? cell_of(node, context, /*stores=*/false) : node;
      });
    });
    if (const auto* store = stmt.as<Store>()) {
      if (store->buffer != registers_) return stmt;
      const Expr cell = cell_of(make_load(registers_, store->indices), context, /*stores=*/true);
      return stmt.with(Store{cell.buffer(), cell.args(), store->value});
    }
    if (const auto* branch = stmt.as<If>()) {
      Context taken = context;
      std::ranges::copy(conjuncts(branch->condition), std::back_inserter(taken.conditions));
      context.surely_runs = false;
      return stmt.with(If{branch->condition, walk(branch->then_body, taken),
                          branch->else_body ? walk(branch->else_body, context) : Stmt()});
    }
    if (const auto* loop = stmt.as<For>()) {
      is_exact_ &= loop->kind != LoopKind::Parallel && loop->kind != LoopKind::ThreadBinding;
      context.surely_runs &= count_of(*loop) > 0;
      if (loop->kind == LoopKind::Vectorized) {
        context.lane = loop->var;
        context.lanes = count_of(*loop);
      }
    } else {
      is_exact_ &= stmt.as<Sequence>() || stmt.as<Let>() || stmt.as<Allocate>();
    }
    return map_children(stmt, [&](const Stmt& child) { return walk(child, context); });
  }

  Expr cell_of(const Expr& element, const Context& context, bool stores) {
    const auto copy = std::ranges::find_if(copies_, [&](const LaneCopy& each) {
      return element.op() == Op::Load && each.has_lanes(context.lane, context.lanes) &&
             first_register(element.arg(0), context.lane) == each.first;
    });
    if (copy == copies_.end()) return is_exact_ = false, element;
    const std::vector<Expr> needed = conjuncts(copy->at(copy->condition, context.lane));
    const auto includes = [](const std::vector<Expr>& all, const std::vector<Expr>& some) {
      return std::ranges::all_of(some, [&](const Expr& each) { return contains(all, each); });
    };
    is_exact_ &= includes(context.conditions, needed);
    copy->is_stored |= stores && context.surely_runs && includes(needed, context.conditions);
    return copy->at(copy->cell, context.lane);
  }

  const Buffer& registers_;
  std::vector<LaneCopy> copies_;
  bool is_exact_ = true;
};

Stmt without(const Buffer& registers, const std::vector<Stmt>& items) {
  if (registers->rank() != 1 || !registers->shape[0].as_int()) return {};
  std::vector<LaneCopy> copies;
  for (const Stmt& item : items) {
    const auto copy = LaneCopy::of(item, registers, /*goes_back=*/false);
    if (!copy) break;
    copies.push_back(*copy);
  }
  const std::size_t count = copies.size();
  if (count == 0 || items.size() <= 2 * count || !are_apart(copies)) return {};
  for (std::size_t i = 0; i < count; ++i) {
    const auto back = LaneCopy::of(items[count + 1 + i], registers, /*goes_back=*/true);
    if (!back || !copies[i].is_undone_by(*back)) return {};
  }
  const Stmt rest = make_sequence({items.begin() + static_cast<std::ptrdiff_t>(2 * count + 1), items.end()});
  if (mentions(rest, registers) || mentions(items[count], copies[0].cell.buffer())) return {};
  const Stmt loop = Redirector(registers, std::move(copies)).redirect(items[count]);
  return loop ? make_sequence({loop, rest}) : Stmt();
}

}  // namespace

Stmt without_registers(const Stmt& body) {
  // There an allocation means more: TVM gives the lanes one copy of it, and threads own it by its scope.
  const auto* loop = body.as<For>();
  if (loop != nullptr && (loop->kind == LoopKind::Vectorized || loop->kind == LoopKind::ThreadBinding))
    return body;
  Stmt stmt = map_children(body, without_registers);
  const auto* allocate = stmt.as<Allocate>();
  const Stmt plain = allocate != nullptr ? without(allocate->buffer, items_of(allocate->body)) : Stmt();
  return plain ? plain : stmt;
}

}  // namespace tirproof::detail::proof
