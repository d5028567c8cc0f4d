// All the lanes of a warp must make a shuffle's store together. The active mask passes the same way, and then
// has all the lanes that exist.
#include "ir/formats/detail/tvmscript/shuffles.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/core/calls.h"
#include "ir/core/search.h"
#include "ir/formats/detail/tvmscript/suite.h"
#include "ir/formats/evaluator/shuffle_calls.h"
#include "ir/gpu/collectives.h"
#include "ir/gpu/launch.h"

namespace tirproof::detail::tvmscript {
namespace {

Expr full_mask() { return make_int(max_value(Type::UInt32), Type::UInt32); }

Expr active_mask(const BlockThreads& threads) {
  const std::int64_t rest = threads.count() % kWarpSize;
  if (rest == 0) return full_mask();
  return make_choice(Op::Select, lt(threads.number(), threads.count() - rest), full_mask(),
                     make_int((std::int64_t{1} << rest) - 1, Type::UInt32));
}

/// The thread whose value a call gives. A lane keeps its own where the other is past its group of `width`.
Expr source_of(const Expr& call, const Expr& thread) {
  const Expr &width = call.arg(3), within = floormod(thread, width), first = floordiv(thread, width) * width;
  if (call.name() == kShuffle) return first + cast(Type::Int32, floormod(call.arg(2), width));
  const Expr distance = cast(Type::Int32, call.arg(2));
  if (call.name() == kShuffleDown)
    return make_choice(Op::Select, lt(within + distance, width), thread + distance, thread);
  if (call.name() == kShuffleUp)
    return make_choice(Op::Select, ge(within, distance), thread - distance, thread);
  const Expr other = floordiv(thread, kWarpSize) * kWarpSize +
                     make_pure_call("bitwise_xor", {floormod(thread, kWarpSize), distance});
  return width.is_int(kWarpSize) ? other : make_choice(Op::Select, lt(other, first + width), other, thread);
}

class ShuffleExpander {
public:
  Stmt operator()(const Stmt& original) {
    const auto* loop = original.as<For>();
    const bool is_launch = loop != nullptr && is_launched(*loop);
    if (is_launch) launches_.push_back(*loop);
    const Stmt stmt = map_children(original, std::ref(*this));
    if (is_launch) launches_.pop_back();
    if (std::ranges::none_of(own_exprs(stmt), [](const Expr& expr) { return any_node(expr, is_shuffle); }))
      return stmt;
    pos_ = stmt.pos();
    require(stmt.as<Store>() != nullptr || stmt.as<Let>() != nullptr,
            "outside a store or a variable's value");
    Suite out;
    const Stmt rest = map_own_exprs(stmt, [&](const Expr& expr) {
      visit(expr, [&](const Expr& node) { require_unconditional(node); });
      return rewrite(expr, [&](const Expr& node) { return is_shuffle(node) ? exchange(node, out) : node; });
    });
    out.add(rest);
    return out.finish();
  }

private:
  void require(bool holds, std::string_view where) const {
    if (!holds) throw Unsupported(fmt::format("a shuffle {}", where), pos_);
  }

  /// Generated code may leave these operands out on some lanes.
  void require_unconditional(const Expr& node) const {
    const Op op = node.op();
    if (op != Op::Select && op != Op::IfThenElse && op != Op::And && op != Op::Or && op != Op::Let) return;
    for (const Expr& operand : std::span(node.args()).subspan(1))
      require(!any_node(operand, is_shuffle), "in an operand that may not be evaluated");
  }

  Expr exchange(const Expr& call, Suite& out) const {
    const auto threads = BlockThreads::of(launches_);
    require(threads && threads->count() > 1, "outside a launch of a constant number of threads");
    const Expr thread = threads->number(), active = active_mask(*threads);
    Expr value = active, source = thread;
    if (call.name() != kActiveMask) {
      const Expr &mask = call.arg(0), &lane = call.arg(2), is_full = eq(mask, full_mask());
      out.add(Stmt(Assume{active.as_int() ? is_full : logical_or(is_full, eq(mask, active))}, pos_));
      // The hardware takes five bits of a distance.
      const Expr is_near = logical_and(ge(lane, 0), lt(lane, kWarpSize));
      require(call.name() == kShuffle || !is_near.is_int(0), "by a distance that is not from 0 to 31");
      if (call.name() != kShuffle && !is_near.as_int()) out.add(Stmt(Assume{is_near}, pos_));
      value = call.arg(1);
      source = source_of(call, thread);
    }
    const Buffer lanes = threads->exchange(value.type(), pos_);
    out.add(Stmt(Allocate{lanes}, pos_));
    out.add(Stmt(Store{lanes, {thread}, value}, pos_));
    return make_load(lanes, {source});
  }

  std::vector<For> launches_;
  SourcePos pos_;
};

}  // namespace

Stmt with_shuffles_expanded(const Stmt& body) {
  return any_expr(body, is_shuffle) ? ShuffleExpander()(body) : body;
}

}  // namespace tirproof::detail::tvmscript
