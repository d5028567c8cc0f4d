// Layout propagation: which values a kernel needs at which indices, and which of them it keeps as tiles.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ir/arith/arith.h"
#include "schedule/detail/fusion/plan.h"

namespace tirproof::detail::graph {
namespace {

constexpr std::size_t kMaxLayoutsOfValue = 256;
constexpr int kMaxIndexNodes = 600;
// In nodes, where a load counts as one.
constexpr int kMaxInlinedOnce = 96;
constexpr int kMaxDuplicated = 32;

// A stage that is wanted at some indices.
struct Demand {
  std::vector<Expr> indices;
  TileValue value;
  /// Whether some use is under a condition, and so the indices may be out of range elsewhere.
  bool conditional = false;
  int uses = 0;
  /// The most axes that a user has.
  std::size_t user_rank = 0;
};

struct Use {
  bool conditional = false;
  std::size_t rank = 0;
};

int weight(const Expr& expr) {
  int nodes = 1;
  if (expr.op() == Op::Load) return nodes;
  for (const Expr& arg : expr.args()) nodes += weight(arg);
  return nodes;
}

bool is_costly(const Expr& expr) {
  return any_node(expr, [](const Expr& node) {
    return (node.op() == Op::Call && node.name() != "isnan" && node.name() != "fabs") || node.op() == Op::Div;
  });
}

std::size_t non_unit_rank(const Buffer& buffer) {
  return std::ranges::count_if(buffer->shape, [](const Expr& extent) { return !extent.is_int(1); });
}

class Propagator {
public:
  Propagator(const Pipeline& pipeline, const std::function<bool(std::size_t)>& in_memory)
      : pipeline_(pipeline), in_memory_(in_memory), demands_(pipeline.stages.size()) {
    plan_.pipeline = &pipeline;
    for (const Var& size : pipeline.sizes) sizes_.bind_size(size);
  }

  Plan run(const std::vector<Buffer>& outputs) {
    choose_dimensions(*std::ranges::max_element(outputs, {}, non_unit_rank));
    for (const Buffer& output : outputs) add_result(output);
    for (std::size_t stage = demands_.size(); stage-- > 0;) {
      for (Demand& demand : demands_[stage]) expand(demand);
    }
    for (std::size_t stage = 0; stage < demands_.size(); ++stage) {
      if (!demands_[stage].empty()) plan_.stages.push_back(&pipeline_.stages[stage]);
      for (Demand& demand : demands_[stage]) inline_or_keep(demand);
    }
    for (ResultTile& result : plan_.results) result.value = substitute(result.value, inlined_);
    return std::move(plan_);
  }

private:
  Expr zero() const { return make_int(0, plan_.index_type); }

  void choose_dimensions(const Buffer& leading) {
    for (const Stage& stage : pipeline_.stages) {
      if (!stage.spatial.empty() && stage.spatial[0].type() == Type::Int64) plan_.index_type = Type::Int64;
    }
    plan_.leading_shape = leading->shape;
    for (const Expr& extent : leading->shape) {
      if (extent.is_int(1)) continue;
      plan_.dimensions.push_back({.name = fmt::format("i{}", plan_.result_rank)});
      axis_for(plan_.result_rank++, extent);
    }
  }

  std::size_t axis_for(std::size_t dimension, const Expr& extent) {
    if (dimension < plan_.result_rank) {
      for (std::size_t axis = 0; axis < plan_.axes.size(); ++axis) {
        if (plan_.axes[axis].dimension == dimension && equal(plan_.axes[axis].extent, extent)) return axis;
      }
    }
    plan_.dimensions[dimension].extents.push_back(extent);
    plan_.axes.push_back({make_var(plan_.dimensions[dimension].name, plan_.index_type), extent, dimension});
    return plan_.axis_of[plan_.axes.back().var] = plan_.axes.size() - 1;
  }

  // A result takes the dimensions that have its extents, at the same place if it can, so that results share
  // their tiles; and then any that are free.
  std::vector<Expr> result_indices(const Buffer& result) {
    std::vector<Expr> indices(result->rank());
    std::vector<bool> taken(plan_.result_rank);
    const auto assign = [&](const std::function<bool(std::size_t d, std::size_t dimension)>& fits) {
      for (std::size_t d = result->rank(); d-- > 0;) {
        if (result->shape[d].is_int(1)) indices[d] = zero();
        for (std::size_t dimension = plan_.result_rank; dimension-- > 0 && !indices[d];) {
          if (taken[dimension] || !fits(d, dimension)) continue;
          taken[dimension] = true;
          indices[d] = plan_.axes[axis_for(dimension, result->shape[d])].var;
        }
      }
    };
    const auto same_extent = [&](std::size_t d, std::size_t dimension) {
      return equal(result->shape[d], plan_.dimensions[dimension].extents[0]);
    };
    assign([&](std::size_t d, std::size_t dimension) {
      return place_of(dimension) == d && same_extent(d, dimension);
    });
    assign(same_extent);
    assign([](std::size_t, std::size_t) { return true; });
    return indices;
  }

  std::size_t place_of(std::size_t dimension) const {
    for (std::size_t d = 0;; ++d) {
      if (!plan_.leading_shape[d].is_int(1) && dimension-- == 0) return d;
    }
  }

  void add_result(const Buffer& buffer) {
    ResultTile result{buffer, result_indices(buffer)};
    result.axes = axes_in(result.indices);
    result.value = load(buffer, result.indices, {.rank = result.axes.size()});
    result.pos = pipeline_.stages[pipeline_.producer(buffer)->stage].pos;
    note_contiguity(buffer, result.indices);
    plan_.results.push_back(std::move(result));
  }

  // In order of last appearance, which puts last the axis with the smallest step.
  AxisList axes_in(const std::vector<Expr>& indices) const {
    AxisList axes;
    for (const Expr& index : indices) {
      visit(index, [&](const Expr& node) {
        const auto axis = node.op() == Op::Var ? plan_.axis_of.find(node) : plan_.axis_of.end();
        if (axis == plan_.axis_of.end()) return;
        std::erase(axes, axis->second);
        axes.push_back(axis->second);
      });
    }
    return axes;
  }

  void note_contiguity(const Buffer& buffer, std::vector<Expr> indices) {
    for (std::size_t d = 0; d < buffer->strides.size(); ++d) {
      if (buffer->strides[d].is_int(1)) indices.push_back(indices[d]);
    }
    const AxisList axes = axes_in(indices);
    if (!axes.empty()) plan_.dimensions[plan_.axes[axes.back()].dimension].contiguous = true;
  }

  Arith facts_about(const AxisList& axes) const {
    Arith arith = sizes_;
    for (const std::size_t axis : axes) arith.bind(plan_.axes[axis].var, {zero(), plan_.axes[axis].extent});
    return arith;
  }

  Expr load(const Buffer& buffer, std::vector<Expr> indices, const Use& use) {
    for (std::size_t d = 0; d < indices.size(); ++d) {
      if (buffer->shape[d].is_int(1)) indices[d] = zero();
    }
    const auto producer = pipeline_.producer(buffer);
    if (!producer || in_memory_(producer->stage)) {
      note_contiguity(buffer, indices);
      return make_load(buffer, std::move(indices));
    }
    Demand& demand = demand_on(producer->stage, std::move(indices));
    demand.conditional |= use.conditional;
    demand.user_rank = std::max(demand.user_rank, use.rank);
    ++demand.uses;
    return demand.value.symbols[producer->output];
  }

  Demand& demand_on(std::size_t stage, std::vector<Expr> indices) {
    std::vector<Demand>& known = demands_[stage];
    const auto same =
        std::ranges::find_if(known, [&](const Demand& other) { return equal(other.indices, indices); });
    if (same != known.end()) return *same;
    if (known.size() == kMaxLayoutsOfValue) {
      throw Unfusable{stage, fmt::format("is needed in more than {} different layouts", kMaxLayoutsOfValue)};
    }
    int nodes = 0;
    for (const Expr& index : indices) nodes += weight(index);
    if (nodes > kMaxIndexNodes) {
      throw Unfusable{stage, fmt::format("is reached through reshapes whose index map has more than {} terms",
                                         kMaxIndexNodes)};
    }
    TileValue value{.stage = &pipeline_.stages[stage], .axes = axes_in(indices)};
    for (const Buffer& output : value.stage->outputs)
      value.symbols.push_back(make_var(output->name, output->type));
    return known.emplace_back(Demand{std::move(indices), std::move(value)});
  }

  // What one demand's expressions are rewritten with.
  struct Instance {
    const TileValue& value;
    Substitution iterators;
    Arith arith;
  };

  Expr instantiate(const Expr& expr, const Instance& instance, Use use) {
    const auto index = [&](const Expr& e) {
      return instance.arith.simplify(substitute(e, instance.iterators));
    };
    if (expr.op() == Op::Var) return substitute(expr, instance.iterators);
    std::vector<Expr> args;
    if (expr.op() == Op::Load) {
      const std::vector<Buffer>& outputs = instance.value.stage->outputs;
      const auto own = std::ranges::find(outputs, expr.buffer());
      if (own != outputs.end()) return instance.value.symbols[own - outputs.begin()];
      for (const Expr& arg : expr.args()) args.push_back(index(arg));
      return load(expr.buffer(), std::move(args), use);
    }
    if (expr.op() == Op::IfThenElse && !has_load(expr.arg(0))) {
      const Expr condition = substitute(expr.arg(0), instance.iterators);
      if (instance.arith.can_prove(condition)) return instantiate(expr.arg(1), instance, use);
      if (instance.arith.can_prove(logical_not(condition))) return instantiate(expr.arg(2), instance, use);
    }
    use.conditional |= expr.op() == Op::IfThenElse;
    for (const Expr& arg : expr.args()) args.push_back(instantiate(arg, instance, use));
    return with_args(expr, std::move(args));
  }

  void expand(Demand& demand) {
    TileValue& value = demand.value;
    const Stage& stage = *value.stage;
    Instance instance{value};
    for (std::size_t d = 0; d < stage.spatial.size(); ++d)
      instance.iterators[stage.spatial[d]] = demand.indices[d];
    AxisList all = value.axes;
    for (std::size_t k = 0; k < stage.reduce.size(); ++k) {
      const std::string name = fmt::format("k{}", plan_.dimensions.size() - plan_.result_rank);
      plan_.dimensions.push_back({.name = name, .role = Dimension::Role::Reduce});
      value.reduce_axes.push_back(axis_for(plan_.dimensions.size() - 1, stage.reduce_extents[k]));
      instance.iterators[stage.reduce[k]] = plan_.axes.back().var;
      all.push_back(value.reduce_axes.back());
    }
    instance.arith = facts_about(all);
    value.guard = demand.conditional ? in_range(demand, instance.arith) : make_bool(true);

    const Use use{demand.conditional, all.size()};
    for (const Let& let : stage.code.lets) {
      value.lets.push_back({make_var(let.var.name(), let.var.type()), instantiate(let.value, instance, use)});
      instance.iterators[let.var] = value.lets.back().var;
    }
    for (const Store& store : stage.code.stores) {
      value.values.push_back(cast(store.buffer->type, instantiate(store.value, instance, use)));
    }
  }

  Expr in_range(const Demand& demand, const Arith& arith) const {
    std::vector<Expr> conditions;
    for (std::size_t d = 0; d < demand.indices.size(); ++d) {
      const Expr& index = demand.indices[d];
      for (const Expr& condition : {ge(index, zero()), lt(index, demand.value.stage->outputs[0]->shape[d])}) {
        if (!arith.can_prove(condition)) conditions.push_back(condition);
      }
    }
    return conjunction(conditions);
  }

  bool worth_keeping(const Demand& demand) const {
    const TileValue& value = demand.value;
    if (!value.reduce_axes.empty()) return true;
    const Expr& expr = value.values[0];
    if (expr.args().empty()) return false;
    if (value.stage->operand_copy || weight(expr) > kMaxInlinedOnce) return true;
    const bool repeated = demand.uses > 1 || value.axes.size() < demand.user_rank;
    return (repeated && is_costly(expr)) ||
           (demand.uses > 1 && expr.op() != Op::Load && weight(expr) * demand.uses > kMaxDuplicated);
  }

  void inline_or_keep(Demand& demand) {
    TileValue& value = demand.value;
    for (Let& let : value.lets) let.value = substitute(let.value, inlined_);
    value.values = substitute(value.values, inlined_);
    if (worth_keeping(demand)) {
      plan_.values.push_back(std::move(value));
    } else {
      inlined_[value.symbols[0]] = value.values[0];
    }
  }

  const Pipeline& pipeline_;
  const std::function<bool(std::size_t)>& in_memory_;
  Arith sizes_;
  Plan plan_;
  /// By stage.
  std::vector<std::vector<Demand>> demands_;
  Substitution inlined_;
};

}  // namespace

Plan propagate_layouts(const Pipeline& pipeline, const std::vector<Buffer>& outputs,
                       const std::function<bool(std::size_t stage)>& in_memory) {
  return Propagator(pipeline, in_memory).run(outputs);
}

}  // namespace tirproof::detail::graph
