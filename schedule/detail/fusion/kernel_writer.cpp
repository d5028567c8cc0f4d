// A plan as TensorIR.
#include <algorithm>
#include <iterator>
#include <map>
#include <string>
#include <utility>

#include "ir/arith/regions.h"
#include "ir/gpu/scope.h"
#include "schedule/detail/fusion/plan.h"

namespace tirproof::detail::graph {
namespace {

struct Scope {
  std::vector<Buffer> buffers;
  std::vector<Stmt> body;
};

struct TileBuffer {
  Buffer buffer;
  AxisList axes;
};

// A tile op in terms of the kernel's axes and the values' symbols.
struct PendingOp {
  std::string name;
  SourcePos pos;
  AxisList lanes;
  /// Besides the axes' own bounds.
  Expr guard = make_bool(true);
  /// An axis whose lanes all run, even past its extent.
  std::optional<std::size_t> unbounded;
  std::vector<Let> lets;
  std::vector<Expr> values;
  /// The symbol of each value's tile; if there is none, `result` is written.
  std::vector<Var> targets;
  const ResultTile* result = nullptr;
};

class KernelWriter {
public:
  explicit KernelWriter(const Plan& plan) : plan_(plan), scope_of_(plan.dimensions.size()) {
    for (std::size_t d = 0; d < plan.dimensions.size(); ++d) {
      const bool looped = plan.dimensions[d].role == Dimension::Role::Grid || !plan.tile_count(d).is_int(1);
      tile_indices_.push_back(looped ? make_var(plan.dimensions[d].name + "_tile", plan.index_type)
                                     : number(0));
      scope_of_[d] = d;
    }
    for (const TileValue& value : plan.values) {
      for (const std::size_t axis : value.reduce_axes) {
        scope_of_[plan.axes[axis].dimension] = plan.axes[value.reduce_axes.back()].dimension;
      }
    }
  }

  Stmt write() {
    for (const TileValue& value : plan_.values)
      value.reduce_axes.empty() ? add_value(value) : add_reduction(value);
    for (const ResultTile& result : plan_.results) add_result(result);
    const SourcePos& pos = plan_.results[0].pos;
    const std::vector<std::size_t> serial = dimensions_that_are(Dimension::Role::Serial);
    for (std::size_t i = serial.size(); i-- > 0;) {
      add_steps(i == 0 ? grid_scope_ : scopes_[serial[i - 1]], {serial[i]}, "sweep", pos);
    }
    const Stmt tile = as_block(grid_scope_, "tile", pos);
    const std::vector<std::size_t> grid = dimensions_that_are(Dimension::Role::Grid);
    if (!grid.empty()) return in_loops(tile, grid, LoopKind::Parallel);
    const Var only = make_var("only_tile", plan_.index_type);
    return Stmt(For{.var = only, .extent = 1, .kind = LoopKind::Parallel, .body = tile}, pos);
  }

private:
  Expr number(std::int64_t value) const { return make_int(value, plan_.index_type); }

  std::vector<std::size_t> dimensions_that_are(Dimension::Role role) const {
    std::vector<std::size_t> found;
    for (std::size_t d = 0; d < plan_.result_rank; ++d) {
      if (plan_.dimensions[d].role == role) found.push_back(d);
    }
    return found;
  }

  // Each op stands outside every loop that it does not need.
  Scope& scope_for(const AxisList& axes) {
    const auto loop = plan_.innermost_loop(axes);
    return loop ? scopes_[scope_of_[*loop]] : grid_scope_;
  }

  static Stmt as_block(const Scope& scope, std::string name, const SourcePos& pos) {
    Block block{.name = std::move(name), .allocations = scope.buffers, .body = make_sequence(scope.body)};
    return Stmt(with_inferred_regions(std::move(block)), pos);
  }

  Stmt in_loops(Stmt body, const std::vector<std::size_t>& dimensions, LoopKind kind) const {
    for (auto d = dimensions.rbegin(); d != dimensions.rend(); ++d) {
      if (tile_indices_[*d].op() != Op::Var) continue;
      body = body.with(
          For{.var = tile_indices_[*d], .extent = plan_.tile_count(*d), .kind = kind, .body = body});
    }
    return body;
  }

  // Closes the scope of these dimensions. With a single step, its contents simply join the parent.
  void add_steps(Scope& parent, const std::vector<std::size_t>& dimensions, std::string name,
                 const SourcePos& pos) {
    const Scope& scope = scopes_[dimensions.back()];
    if (std::ranges::any_of(dimensions, [&](std::size_t d) { return tile_indices_[d].op() == Op::Var; })) {
      parent.body.push_back(
          in_loops(as_block(scope, unique(std::move(name)), pos), dimensions, LoopKind::Serial));
      return;
    }
    std::ranges::copy(scope.buffers, std::back_inserter(parent.buffers));
    std::ranges::copy(scope.body, std::back_inserter(parent.body));
  }

  std::string unique(std::string name) {
    const int earlier = names_[name]++;
    return earlier == 0 ? name : unique(name + "_" + std::to_string(earlier));
  }

  void allocate(Scope& scope, const Var& symbol, const AxisList& axes, const SourcePos& pos) {
    BufferNode buffer{.name = unique(symbol.name() + "_tile"),
                      .type = symbol.type(),
                      .scope = scope_name(StorageScope::Local),
                      .pos = pos};
    for (const std::size_t axis : axes) buffer.shape.push_back(number(plan_.dimension_of(axis).tile));
    scope.buffers.push_back(make_buffer(std::move(buffer)));
    tiles_[symbol] = {scope.buffers.back(), axes};
  }

  void add_value(const TileValue& value) {
    Scope& scope = scope_for(value.axes);
    allocate(scope, value.symbols[0], value.axes, value.stage->pos);
    scope.body.push_back(tile_op({.name = value.stage->name,
                                  .pos = value.stage->pos,
                                  .lanes = value.axes,
                                  .guard = value.guard,
                                  .values = value.values,
                                  .targets = value.symbols}));
  }

  // The innermost lane is the one along which memory is contiguous.
  AxisList update_lanes(const TileValue& value) const {
    AxisList lanes = value.axes;
    const bool along_rows =
        !value.stage->contraction && std::ranges::any_of(value.reduce_axes, [&](std::size_t axis) {
          return plan_.dimension_of(axis).contiguous && plan_.dimension_of(axis).tile > 1;
        });
    lanes.insert(lanes.end() - (along_rows || lanes.empty() ? 0 : 1), value.reduce_axes.begin(),
                 value.reduce_axes.end());
    return lanes;
  }

  void add_reduction(const TileValue& value) {
    const Stage& stage = *value.stage;
    Scope& scope = scope_for(value.axes);
    for (const Var& symbol : value.symbols) allocate(scope, symbol, value.axes, stage.pos);
    const PendingOp init{.name = stage.name + "_init",
                         .pos = stage.pos,
                         .lanes = value.axes,
                         .guard = value.guard,
                         .values = stage.initial_values,
                         .targets = value.symbols};
    PendingOp update = init;
    update.name = stage.name;
    update.lanes = update_lanes(value);
    update.lets = value.lets;
    update.values = value.values;
    if (value.partial_axis) return add_partial_reduction(value, init, update);
    scope.body.push_back(tile_op(init));
    add_updates(value, update);
  }

  void add_updates(const TileValue& value, const PendingOp& update) {
    std::vector<std::size_t> dimensions;
    for (const std::size_t axis : value.reduce_axes) dimensions.push_back(plan_.axes[axis].dimension);
    scopes_[dimensions.back()].body.push_back(tile_op(update));
    add_steps(scope_for(value.axes), dimensions, value.stage->name + "_step", update.pos);
  }

  // As `rfactor` does: partial[lanes, k] gathers every term of lane k, and the lanes are combined once.
  void add_partial_reduction(const TileValue& value, const PendingOp& init, PendingOp update) {
    Scope& scope = scope_for(value.axes);
    const Var& total = value.symbols[0];
    const Var partial = make_var(total.name() + "_partial", total.type());
    PendingOp clear = init;
    clear.name = value.stage->name + "_partial_init";
    clear.lanes.push_back(*value.partial_axis);
    clear.unbounded = value.partial_axis;
    clear.targets = {partial};
    allocate(scope, partial, clear.lanes, init.pos);
    scope.body.push_back(tile_op(clear));

    update.name = value.stage->name + "_partial";
    update.values = substitute(update.values, {{total, partial}});
    update.targets = {partial};
    add_updates(value, update);

    PendingOp finish = clear;
    finish.name = value.stage->name;
    finish.values = {combine(*value.stage->combiner, total, partial)};
    finish.targets = {total};
    scope.body.push_back(tile_op(init));
    scope.body.push_back(tile_op(finish));
  }

  // Of the tiles that differ only along dimensions that the result lacks, the first writes it.
  void add_result(const ResultTile& result) {
    PendingOp op{
        .name = result.buffer->name, .pos = result.pos, .lanes = result.axes, .values = {result.value}};
    op.result = &result;
    const auto loop = plan_.innermost_loop(result.axes);
    for (std::size_t d = 0; d < plan_.result_rank; ++d) {
      const bool encloses = plan_.dimensions[d].role == Dimension::Role::Grid || (loop && d <= *loop);
      if (!encloses || plan_.depends_on(result.axes, d) || plan_.tile_count(d).is_int(1)) continue;
      op.guard = logical_and(op.guard, eq(tile_indices_[d], 0));
    }
    scope_for(result.axes).body.push_back(tile_op(op));
  }

  bool has_tail(const KernelAxis& axis) const {
    const std::int64_t tile = plan_.dimensions[axis.dimension].tile;
    return !equal(plan_.tile_count(axis.dimension) * number(tile), axis.extent);
  }

  Stmt tile_op(const PendingOp& op) {
    std::map<std::size_t, Var> lanes;
    Substitution positions;
    std::vector<Expr> mask;
    for (const std::size_t id : op.lanes) {
      const KernelAxis& axis = plan_.axes[id];
      lanes[id] = make_var(axis.var.name(), plan_.index_type);
      positions[axis.var] = tile_indices_[axis.dimension] * number(plan_.dimension_of(id).tile) + lanes[id];
      if (id != op.unbounded && has_tail(axis)) mask.push_back(lt(positions[axis.var], axis.extent));
    }
    const auto lower = [&](const Expr& expr) {
      return rewrite(substitute(expr, positions), [&](const Expr& node) {
        const auto tile = node.op() == Op::Var ? tiles_.find(node) : tiles_.end();
        if (tile == tiles_.end()) return node;
        std::vector<Expr> indices;
        for (const std::size_t axis : tile->second.axes) indices.push_back(lanes.at(axis));
        return make_load(tile->second.buffer, std::move(indices));
      });
    };

    StraightCode code;
    for (const Let& let : op.lets) code.lets.push_back({let.var, lower(let.value)});
    for (std::size_t i = 0; i < op.values.size(); ++i) {
      const Expr cell = lower(op.result ? make_load(op.result->buffer, op.result->indices) : op.targets[i]);
      code.stores.push_back({cell.buffer(), cell.args(), lower(op.values[i])});
    }
    Stmt body = code.to_stmt(op.pos);
    const Expr condition = logical_and(conjunction(mask), lower(op.guard));
    if (!condition.is_int(1)) body = body.with(If{condition, body});

    const AxisList& stored = op.result ? op.result->axes : tiles_.at(op.targets[0]).axes;
    for (auto id = op.lanes.rbegin(); id != op.lanes.rend(); ++id) {
      const std::int64_t size = plan_.dimension_of(*id).tile;
      const bool vector = id == op.lanes.rbegin() && size > 1 && std::ranges::count(stored, *id) != 0;
      const LoopKind kind = vector ? LoopKind::Vectorized : LoopKind::Serial;
      body = body.with(For{.var = lanes[*id], .extent = number(size), .kind = kind, .body = body});
    }
    Block block{.name = unique(op.name), .body = body};
    set_attribute(block.annotations, std::string(kTileOpAnnotation), {.scalar = make_bool(true)});
    return Stmt(with_inferred_regions(std::move(block)), op.pos);
  }

  const Plan& plan_;
  /// By dimension: its loop's variable, or 0 if it has no loop.
  std::vector<Expr> tile_indices_;
  /// By dimension: the key of its scope. The dimensions of one reduction share one.
  std::vector<std::size_t> scope_of_;
  std::map<std::size_t, Scope> scopes_;
  Scope grid_scope_;
  ExprMap<TileBuffer> tiles_;
  std::map<std::string, int> names_;
};

}  // namespace

Stmt write_kernel(const Plan& plan) { return KernelWriter(plan).write(); }

}  // namespace tirproof::detail::graph
