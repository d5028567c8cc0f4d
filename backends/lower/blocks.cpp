#include <unordered_map>
#include <utility>

#include "backends/lower/passes.h"
#include "ir/core/search.h"

namespace tirproof::detail::lower {
namespace {

/// Small, so that a chain of definitions cannot grow exponentially; and the same wherever it is evaluated.
bool may_substitute(const Expr& value, int most_nodes) {
  return (value.type() == Type::Int32 || value.type() == Type::Int64) &&
         !any_node(value, [&](const Expr& node) {
           return --most_nodes < 0 || node.op() == Op::Load || node.op() == Op::Call;
         });
}

class BlockRemover {
public:
  explicit BlockRemover(bool checked) : checked_(checked) {}

  Stmt lower(const Stmt& stmt) {
    if (stmt.pos()) pos_ = stmt.pos();
    if (const auto* block = stmt.as<Block>()) return lower_block(*block, stmt);
    if (const auto* loop = stmt.as<For>()) return lower_loop(*loop, stmt);
    if (const auto* store = stmt.as<Store>()) {
      std::vector<Expr> indices;
      for (const Expr& index : store->indices) indices.push_back(lower(index));
      const Expr place = accessed(make_load(store->buffer, std::move(indices)));
      return stmt.with(Store{place.buffer(), place.args(), lower(store->value)});
    }
    if (const auto* let = stmt.as<Let>()) {
      Definitions definitions;
      values_[let->var] = define(let->var, lower(let->value), definitions, /*most_nodes=*/64);
      return with_definitions(definitions, lower(let->body), stmt);
    }
    if (const auto* allocate = stmt.as<Allocate>()) {
      Definitions definitions;
      fix_shape(allocate->buffer, definitions);
      return with_definitions(definitions, allocated(allocate->buffer, lower(allocate->body), stmt), stmt);
    }
    return map_children(map_own_exprs(stmt, [&](const Expr& expr) { return lower(expr); }),
                        [&](const Stmt& child) { return lower(child); });
  }

private:
  using Definitions = std::vector<std::pair<Var, Expr>>;

  Expr lower(const Expr& expr) const {
    return rewrite(expr, [&](const Expr& node) {
      if (node.op() == Op::Load) return accessed(node);
      const auto value = node.op() == Op::Var ? values_.find(node) : values_.end();
      return value == values_.end() ? node : value->second;
    });
  }

  Expr accessed(const Expr& load) const {
    if (!checked_) return through_views(load);
    const Expr inside = with_checks(load);
    return sources_.contains(load.buffer().get()) ? with_checks(through_views(inside)) : inside;
  }

  Expr with_checks(const Expr& load) const {
    std::vector<Expr> indices = load.args();
    for (std::size_t d = 0; d < indices.size(); ++d)
      indices[d] = checked_index(indices[d], extent_of(load.buffer(), d), load.buffer(), pos_);
    return with_args(load, std::move(indices));
  }

  /// What a pointer reaches cannot be checked one access at a time, so the whole window must fit.
  Region with_checks(Region window, const SourcePos& pos) const {
    for (std::size_t d = 0; checked_ && d < window.ranges.size(); ++d) {
      Range& range = window.ranges[d];
      range.min =
          checked_index(range.min, extent_of(window.buffer, d) - range.extent + 1, window.buffer, pos);
    }
    return window;
  }

  Expr through_views(const Expr& load) const {
    const auto view = sources_.find(load.buffer().get());
    if (view == sources_.end()) return load;
    const Region& source = view->second;
    const std::size_t dropped = source.ranges.size() - load.args().size();
    std::vector<Expr> indices;
    for (std::size_t d = 0; d < source.ranges.size(); ++d) {
      indices.push_back(d < dropped ? source.ranges[d].min : source.ranges[d].min + load.arg(d - dropped));
    }
    return make_load(source.buffer, std::move(indices));
  }

  /// What stands for `value` from here on: itself, or a variable that holds it.
  static Expr define(const Var& var, const Expr& value, Definitions& definitions, int most_nodes = 4096) {
    Expr typed = cast(var.type(), value);
    if (may_substitute(typed, most_nodes)) return typed;
    return definitions.emplace_back(var, typed).first;
  }

  Expr fixed(const char* name, const Expr& expr, Definitions& definitions) const {
    const Expr value = lower(expr);
    return value.as_int() ? value : define(make_var(name, value.type()), value, definitions);
  }

  static Stmt with_definitions(const Definitions& definitions, Stmt body, const Stmt& place) {
    for (auto it = definitions.rbegin(); it != definitions.rend(); ++it) {
      body = place.with(Let{it->first, it->second, body});
    }
    return body;
  }

  /// A shape may use the iterators of a block, and data that changes while the buffer lives.
  void fix_shape(const Buffer& buffer, Definitions& definitions) {
    std::vector<Expr>& shape = shapes_[buffer.get()] = buffer->shape;
    for (Expr& extent : shape)
      extent = has_load(extent) ? fixed("extent", extent, definitions) : lower(extent);
  }

  Expr extent_of(const Buffer& buffer, std::size_t axis) const {
    const auto shape = shapes_.find(buffer.get());
    return shape != shapes_.end() ? shape->second[axis] : lower(buffer->shape[axis]);
  }

  Stmt allocated(const Buffer& buffer, const Stmt& body, const Stmt& place) const {
    BufferNode lowered = *buffer;
    lowered.shape = shapes_.at(buffer.get());
    if (equal(lowered.shape, buffer->shape)) return place.with(Allocate{buffer, body});
    const Buffer sized = make_buffer(std::move(lowered));
    return place.with(Allocate{sized, replace_buffer(body, buffer, sized)});
  }

  Stmt lower_loop(For loop, const Stmt& stmt) {
    Definitions definitions;
    const Type type = loop.var.type();
    const Expr start = cast(type, fixed("start", loop.min, definitions));
    const Expr extent = cast(type, fixed("extent", loop.extent, definitions));
    const Expr step = cast(type, fixed("step", loop.step, definitions));
    values_[loop.var] = cast(type, start + loop.var * step);
    loop.min = make_int(0, type);
    loop.extent = cast(type, ceildiv(extent, step));
    loop.step = make_int(1, type);
    loop.body = lower(loop.body);
    return with_definitions(definitions, stmt.with(std::move(loop)), stmt);
  }

  Region lower_source(const View& view, Definitions& definitions) const {
    std::vector<Expr> start;
    for (const Range& range : view.source.ranges) start.push_back(fixed("start", range.min, definitions));
    const Expr first = through_views(make_load(view.source.buffer, start));
    const std::size_t dropped = first.args().size() - start.size();
    Region source{first.buffer(), {}};
    for (std::size_t d = 0; d < first.args().size(); ++d) {
      source.ranges.push_back(
          {first.arg(d), d < dropped ? Expr(1) : lower(view.source.ranges[d - dropped].extent)});
    }
    return source;
  }

  Stmt lower_block(const Block& block, const Stmt& stmt) {
    Definitions definitions;
    std::vector<Expr> at_start;
    for (const Axis& axis : block.axes)
      values_[axis.var] = define(axis.var, lower(axis.binding), definitions);
    for (const Axis& axis : block.axes) {
      if (axis.kind == AxisKind::Reduce) at_start.push_back(eq(values_[axis.var], lower(axis.domain.min)));
    }
    for (const Buffer& buffer : block.allocations) fix_shape(buffer, definitions);
    for (const View& view : block.views) sources_[view.buffer.get()] = lower_source(view, definitions);

    Stmt init = block.init ? lower(block.init) : Stmt();
    if (init && !at_start.empty()) init = stmt.with(If{conjunction(at_start), init, {}});
    Stmt body = make_sequence({init, lower(block.body)});
    Block windows{.name = block.name, .body = body};
    for (const View& view : block.views) {
      if (any_expr(body,
                   [&](const Expr& node) { return node.op() != Op::Load && node.buffer() == view.buffer; }))
        windows.views.push_back({view.buffer, with_checks(sources_[view.buffer.get()], stmt.pos())});
    }
    if (!windows.views.empty()) body = stmt.with(std::move(windows));
    for (const Buffer& buffer : block.allocations) body = allocated(buffer, body, stmt);
    body = with_definitions(definitions, body, stmt);
    if (!block.predicate) return body;
    return stmt.with(If{lower(block.predicate), body, {}});
  }

  const bool checked_;
  SourcePos pos_;
  Substitution values_;
  std::unordered_map<const BufferNode*, std::vector<Expr>> shapes_;
  /// For each view, its window on a buffer that is no view.
  std::unordered_map<const BufferNode*, Region> sources_;
};

}  // namespace

Stmt remove_blocks(const Stmt& body, bool checked) { return BlockRemover(checked).lower(body); }

}  // namespace tirproof::detail::lower
