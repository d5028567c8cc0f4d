// compute_at and reverse_compute_at: a block moves under another's loop, and there does just the part that
// one iteration needs or has made.
//
// That part is found by region inference. Take the box of each buffer that one iteration of the loop touches.
// Solve the moved block's own indices for the values of its axes that reach this box, and make a loop over
// each range found. An axis that cannot be solved for keeps its whole domain, and a range that leaves the
// domain gets a guard. For a producer, too large a range only repeats work. Whether the move is legal at all
// is not asked here: the prover judges the result.
#include <algorithm>

#include "ir/gpu/scope.h"
#include "ir/gpu/thread_axis.h"
#include "schedule/analysis/instances.h"
#include "schedule/steps/primitive.h"

namespace tirproof::detail::sched {
namespace {

// TVM's special values of `index`.
constexpr std::int64_t kBeforeFirstConsumer = -1;
constexpr std::int64_t kAfterLastProducer = -2;

// Threads that share one copy of a buffer fill it together, for all of them.
bool shares_buffer(const For& loop, const Buffer& buffer) {
  if (loop.kind != LoopKind::ThreadBinding) return false;
  const ThreadAxis axis = parse_thread_axis(loop.thread);
  if (scope_of(buffer) == StorageScope::Warp) return axis == kThreadX;
  return is_shared(scope_of(buffer)) && axis.level != ThreadLevel::Block;
}

// For an index that is an axis times a constant, plus anything else: the axis's values that reach `wanted`.
std::optional<VarRange> solve_linear(const Range& touched, const Range& wanted, const std::vector<Axis>& axes,
                                     Side side) {
  LinearForm rest = LinearForm::of(touched.min);
  const Axis* found = nullptr;
  for (const Axis& axis : axes) {
    if (uses(touched.extent, axis.var) || (uses(touched.min, axis.var) && found != nullptr))
      return std::nullopt;
    if (uses(touched.min, axis.var)) found = &axis;
  }
  const std::int64_t scale = found != nullptr ? rest.coefficient_of(found->var) : 0;
  if (scale == 0) return std::nullopt;
  rest.add(LinearForm::of(found->var), -scale);
  const Expr offset = rest.to_expr(touched.min.type());
  if (uses(offset, found->var)) return std::nullopt;
  // A producer must run if it writes any of `wanted`. A consumer runs when the last of what it reads is
  // there.
  const Expr reach = touched.extent - 1;
  Expr low = wanted.min - offset - reach;
  Expr high = wanted.min + wanted.extent - 1 - offset - (side == Side::Write ? Expr(0) : reach);
  if (scale < 0) std::tie(low, high) = std::pair(0 - high, 0 - low);
  const Expr first = ceildiv(low, std::abs(scale));
  return VarRange{found->var, {first, floordiv(high, std::abs(scale)) - first + 1}};
}

class Mover {
public:
  /// `side` is the moved block's: Write for compute_at, and Read for reverse_compute_at.
  Mover(Call& call, Side side)
      : call_(call),
        side_(side),
        block_(call.site("block")),
        loop_(call.site("loop")),
        arith_(arith_inside(call.function, loop_)) {}

  void run() {
    require_movable();
    if (side_ == Side::Read) warn_of_kept_conditions(call_.function, block_, call_.step.warnings);
    std::vector<Stmt> items = items_of(loop_.loop().body);
    items.insert(items.begin() + position_among(items), moved_nest());
    remove(call_.function, block_);
    const Site loop = find_again(call_.function, loop_.stmt());
    replace(call_.function, loop, with_body(loop.stmt(), make_sequence(items)));
  }

private:
  std::vector<Stmt> partners(Side side) const {
    return side == Side::Write ? consumers_of(block_) : producers_of(block_);
  }
  Side other_side() const { return side_ == Side::Write ? Side::Read : Side::Write; }
  bool under_loop(const Stmt& block) const { return contains(loop_.stmt(), block); }

  void require_movable() const {
    const std::string block = describe(block_.stmt());
    const std::string loop = describe(loop_.stmt());
    if (!block_.scope().stmt().same_as(loop_.scope().stmt()))
      refuse("{} and {} are inside different blocks", block, loop);
    if (block_.is_within(loop_.stmt())) refuse("{} is already under {}", block, loop);
    const auto any_under = [&](Side side) {
      return std::ranges::any_of(partners(side), [&](const Stmt& other) { return under_loop(other); });
    };
    if (any_under(side_)) return;
    const bool forward = side_ == Side::Write;
    if (any_under(other_side())) {
      refuse("{} is a {} of what is under {}; use {}", block, forward ? "consumer" : "producer", loop,
             forward ? "reverse_compute_at" : "compute_at");
    }
    std::string names;
    for (const Stmt& other : partners(side_)) names += (names.empty() ? "" : ", ") + other.as<Block>()->name;
    refuse("no {0} of {1} is under {2}; its {0}s are: {3}", forward ? "consumer" : "producer", block, loop,
           names.empty() ? "none" : names);
  }

  // After the last producer and before the first consumer.
  std::ptrdiff_t position_among(const std::vector<Stmt>& items) const {
    const auto holds_one_of = [](std::vector<Stmt> blocks) {
      return [blocks = std::move(blocks)](const Stmt& item) {
        return std::ranges::any_of(blocks, [&](const Stmt& block) { return contains(item, block); });
      };
    };
    const std::ptrdiff_t first =
        items.rend() - std::find_if(items.rbegin(), items.rend(), holds_one_of(producers_of(block_)));
    const std::ptrdiff_t last =
        std::ranges::find_if(items, holds_one_of(consumers_of(block_))) - items.begin();
    const std::int64_t index = call_.integer("index");
    if (index == kBeforeFirstConsumer) return last;
    if (index == kAfterLastProducer) return first;
    if (index < first || index > last)
      refuse("`index` must be -1, -2 or from {} to {}, and is {}", first, last, index);
    return index;
  }

  // What one iteration of the loop reads (for a producer) or writes (for a consumer) of a buffer.
  std::optional<Box> wanted_of(const Buffer& buffer) const {
    std::vector<VarRange> sharing;
    for (const Stmt& outer : loop_.path) {
      const auto* loop = outer.as<For>();
      if (side_ == Side::Write && loop != nullptr && shares_buffer(*loop, buffer))
        sharing.push_back(range_of(*loop));
    }
    return footprint(loop_.loop().body, other_side(), buffer, arith_, sharing);
  }

  // The axes' values that touch `wanted`; an axis that is missing takes all of its own.
  std::vector<VarRange> axes_reaching(const Box& touched, const Box& wanted) const {
    const std::vector<Axis>& axes = block_.block().axes;
    std::vector<VarRange> found;
    std::vector<Expr> indices;
    std::vector<Expr> targets;
    std::vector<VarRange> offsets;
    for (std::size_t d = 0; d < touched.size(); ++d) {
      if (const auto linear = solve_linear(touched[d], wanted[d], axes, side_)) {
        found.push_back(*linear);
      } else if (touched[d].extent.is_int(1)) {
        indices.push_back(touched[d].min);
        targets.push_back(
            offsets.emplace_back(VarRange{make_var("index", wanted[d].min.type()), wanted[d]}).var);
      }
    }
    const auto solution = solve(indices, targets, axes, arith_);
    for (const Axis& axis : axes) {
      if (solution && solution->contains(axis.var)) {
        if (const auto range = arith_.relax(solution->at(axis.var), offsets))
          found.push_back({axis.var, *range});
        continue;
      }
      for (std::size_t d = 0; d < indices.size(); ++d) {
        const Expr& index = indices[d];
        if (index.op() != Op::FloorDiv || !index.arg(0).same_as(axis.var) ||
            index.arg(1).as_int().value_or(0) < 1)
          continue;
        found.push_back(
            {axis.var, {offsets[d].range.min * index.arg(1), offsets[d].range.extent * index.arg(1)}});
      }
    }
    return found;
  }

  ExprMap<Range> axis_ranges() const {
    ExprMap<Range> ranges;
    for (const Region& region : regions_of(block_.block(), side_)) {
      const std::optional<Box> wanted = wanted_of(region.buffer);
      if (!wanted) continue;
      for (const auto& [var, found] : axes_reaching(region.ranges, *wanted)) {
        const Range range{arith_.simplify(cast(var.type(), found.min)),
                          arith_.simplify(cast(var.type(), found.extent))};
        const auto [entry, fresh] = ranges.emplace(var, range);
        if (!fresh) entry->second = arith_.hull(entry->second, range);
      }
    }
    return ranges;
  }

  Stmt moved_nest() const {
    const ExprMap<Range> ranges = axis_ranges();
    Block block = block_.block();
    std::vector<VarRange> loops;
    std::vector<Expr> conditions;
    for (Axis& axis : block.axes) {
      const auto found = ranges.find(axis.var);
      const Clipped part =
          found == ranges.end() ? Clipped{axis.domain} : clip(found->second, axis.domain, arith_);
      axis.binding = part.range.min;
      if (call_.flag("preserve_unit_loops") || !part.range.extent.is_int(1)) {
        loops.push_back(
            {make_var(fmt::format("ax{}", loops.size()), axis.var.type()), {0, part.range.extent}});
        axis.binding = axis.binding + loops.back().var;
      }
      for (const Expr& condition : part.conditions(axis.binding)) conditions.push_back(condition);
    }
    const Substitution bindings = bindings_of(block);
    for (const Expr& condition : instance_conditions(call_.function, block_))
      conditions.push_back(substitute(condition, bindings));
    block.predicate = conjunction(conditions);
    return simplify_bindings(make_nest(loops, block_.stmt().with(std::move(block))), arith_);
  }

  Call& call_;
  Side side_;
  Site block_;
  Site loop_;
  Arith arith_;
};

Value move_block(Call& call, Side side) {
  switch (call.value("loop").get<LoopRef>().kind) {
  case LoopRef::Kind::Loop: Mover(call, side).run(); break;
  case LoopRef::Kind::Root: break;
  case LoopRef::Kind::Inline:
    return primitive_named(side == Side::Write ? "compute_inline" : "reverse_compute_inline").run(call);
  }
  return {};
}

}  // namespace

Family compute_at_primitives() {
  const std::vector<Parameter> parameters = {kBlock,
                                             kLoop,
                                             {"preserve_unit_loops", Takes::Bool, false},
                                             {"index", Takes::Int, kBeforeFirstConsumer}};
  return {
      {"compute_at", parameters, [](Call& call) { return move_block(call, Side::Write); }},
      {"reverse_compute_at", parameters, [](Call& call) { return move_block(call, Side::Read); }},
  };
}

}  // namespace tirproof::detail::sched
