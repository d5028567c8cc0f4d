// Region inference. Each access gives a range in each dimension. The lets and inner block axes in it are
// replaced by their values, and it is widened over the loops inside the block; the ranges of one buffer are
// then joined by their hull. Where a step fails, the range is the whole dimension, so a region is never too
// small.
#include "ir/arith/regions.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/arith/arith.h"

namespace tirproof::detail {
namespace {

/// One region a buffer, in order of first access.
class RegionSet {
public:
  void add(Region region) {
    const auto [place, is_new] = places_.emplace(region.buffer.get(), regions_.size());
    if (is_new) return regions_.push_back(std::move(region));
    std::vector<Range>& ranges = regions_[place->second].ranges;
    for (std::size_t d = 0; d < ranges.size(); ++d) {
      const Range& other = region.ranges[d];
      if (equal(ranges[d].min, other.min) && equal(ranges[d].extent, other.extent)) continue;
      const Range whole = whole_region(region.buffer).ranges[d];
      const auto is_whole = [&](const Range& r) { return r.min.is_int(0) && equal(r.extent, whole.extent); };
      if (is_whole(ranges[d]) || is_whole(other)) {
        ranges[d] = whole;
        continue;
      }
      ranges[d] = Arith().hull(ranges[d], other);
      if (is_large(ranges[d].extent)) ranges[d] = whole;
    }
  }

  bool has(const Buffer& buffer) const { return places_.contains(buffer.get()); }
  std::vector<Region> take() { return std::move(regions_); }

private:
  // The hull of unrelated indices grows with each one.
  static bool is_large(const Expr& expr) {
    int room = 100;
    return any_node(expr, [&](const Expr&) { return --room < 0; });
  }

  std::vector<Region> regions_;
  std::unordered_map<const BufferNode*, std::size_t> places_;
};

class RegionFinder {
public:
  explicit RegionFinder(const Block& block) : block_(block) {
    for (const Buffer& buffer : block.allocations) own_.insert(buffer.get());
  }

  AccessRegions find() {
    statement(block_.init);
    statement(block_.body);
    std::vector<Region> reads = reads_.take();
    if (block_.init) std::erase_if(reads, [&](const Region& region) { return writes_.has(region.buffer); });
    for (const Region& region : addressed_.take()) {
      std::erase_if(reads, [&](const Region& read) { return read.buffer == region.buffer; });
      reads.push_back(region);
      writes_.add(region);
    }
    return {std::move(reads), writes_.take()};
  }

private:
  void statement(const Stmt& stmt) {
    if (const auto* inner = stmt.as<Block>()) return inner_block(*inner);
    if (const auto* store = stmt.as<Store>()) {
      access(writes_, element(store->buffer, store->indices));
      expression(store->value);
      for (const Expr& index : store->indices) expression(index);
      return;
    }
    for (const Expr& expr : own_exprs(stmt)) expression(expr);
    if (const auto* let = stmt.as<Let>()) define(let->var, let->value);
    if (const auto* allocate = stmt.as<Allocate>()) own_.insert(allocate->buffer.get());
    const auto* loop = stmt.as<For>();
    if (loop != nullptr) {
      const Range range{outside(loop->min), outside(loop->extent)};
      if (is_hidden(range.min) || is_hidden(range.extent)) hidden_.insert(loop->var.node());
      loops_.push_back({loop->var, range});
    }
    for (const Stmt& child : children(stmt)) statement(child);
    if (loop != nullptr) loops_.pop_back();
  }

  void inner_block(const Block& inner) {
    expression(inner.predicate);
    for (const Axis& axis : inner.axes) {
      expression(axis.binding);
      define(axis.var, axis.binding);
    }
    for (const Region& region : inner.reads) access(reads_, region);
    for (const Region& region : inner.writes) access(writes_, region);
  }

  void expression(const Expr& expr) {
    visit(expr, [&](const Expr& node) {
      if (node.op() == Op::Let) define(node.arg(0), node.arg(1));
      if (node.op() == Op::Load) access(reads_, element(node.buffer(), node.args()));
      if (node.op() == Op::Data) access(addressed_, whole_region(node.buffer()));
    });
  }

  void define(const Var& var, const Expr& value) {
    // A chain of lets may double in size at each link.
    int room = 200;
    const Expr known = is_integer(var.type()) ? outside(value) : Expr();
    if (known && !any_node(known, [&](const Expr&) { return --room < 0; })) {
      values_.insert_or_assign(var, known);
    } else {
      hidden_.insert(var.node());
    }
  }

  static Region element(const Buffer& buffer, const std::vector<Expr>& indices) {
    Region region{buffer, {}};
    for (const Expr& index : indices) region.ranges.push_back({index, make_int(1, index.type())});
    return region;
  }

  Expr outside(const Expr& expr) const {
    if (values_.empty()) return expr;
    return any_node(expr, [](const Expr& node) { return node.op() == Op::Let; }) ? expr
                                                                                 : substitute(expr, values_);
  }

  /// Whether it uses what has no meaning at the block's entry.
  bool is_hidden(const Expr& expr) const {
    return any_node(expr, [&](const Expr& node) {
      return node.op() == Op::Let || hidden_.contains(node.node()) ||
             (node.buffer() && (own_.contains(node.buffer().get()) || view_of(node.buffer()) != nullptr));
    });
  }

  const View* view_of(const Buffer& buffer) const {
    const auto found = std::ranges::find(block_.views, buffer, &View::buffer);
    return found == block_.views.end() ? nullptr : &*found;
  }

  std::optional<Range> relaxed(const Range& range) const {
    const Range known{outside(range.min), outside(range.extent)};
    if (is_hidden(known.min) || is_hidden(known.extent)) return std::nullopt;
    const auto varies = [&](const VarRange& loop) {
      return uses(known.min, loop.var) || uses(known.extent, loop.var);
    };
    if (std::ranges::none_of(loops_, varies)) return known;
    if (known.extent.is_int(1)) return Arith().relax(known.min, loops_);
    std::vector<VarRange> loops = loops_;
    loops.push_back({make_var("offset", known.min.type()), {make_int(0, known.min.type()), known.extent}});
    return Arith().relax(known.min + loops.back().var, loops);
  }

  void access(RegionSet& set, Region region) {
    while (const View* view = view_of(region.buffer)) {
      Region source = view->source;
      const std::size_t kept = std::min(region.ranges.size(), source.ranges.size());
      for (std::size_t back = 1; back <= kept; ++back) {
        Range& range = source.ranges[source.ranges.size() - back];
        const Range& inside = region.ranges[region.ranges.size() - back];
        range = {range.min + inside.min, inside.extent};
      }
      region = std::move(source);
    }
    if (own_.contains(region.buffer.get())) return;
    for (std::size_t d = 0; d < region.ranges.size(); ++d) {
      const auto range = relaxed(region.ranges[d]);
      region.ranges[d] = range ? *range : whole_region(region.buffer).ranges[d];
    }
    set.add(std::move(region));
  }

  const Block& block_;
  std::unordered_set<const BufferNode*> own_;
  std::unordered_set<const ExprNode*> hidden_;
  std::vector<VarRange> loops_;
  Substitution values_;
  RegionSet reads_;
  RegionSet writes_;
  RegionSet addressed_;
};

}  // namespace

AccessRegions infer_regions(const Block& block) { return RegionFinder(block).find(); }

Block with_inferred_regions(Block block) {
  AccessRegions regions = infer_regions(block);
  block.reads = std::move(regions.reads);
  block.writes = std::move(regions.writes);
  return block;
}

Region whole_region(const Buffer& buffer) {
  Region region{buffer, {}};
  for (const Expr& extent : buffer->shape) region.ranges.push_back({make_int(0, extent.type()), extent});
  return region;
}

}  // namespace tirproof::detail
