// One wgmma does the work of many fragment products: four consecutive warps take 16 consecutive rows of A
// each, and multiply them by the same columns of B, both straight from shared memory. Its sums lie in the
// registers as those of mma.sync do. So the work is unrolled into a list of products for each accumulator,
// and neighbours whose lists fit that pattern are joined. Each accumulator keeps its order of summation.
#include <algorithm>

#include "backends/cuda/detail/matrices.h"

namespace tirproof::detail::cuda {
namespace {

constexpr std::int64_t kWarpsInGroup = 4;
constexpr std::int64_t kMostColumns = 256;
constexpr std::int64_t kDepthBytes = 32;
/// Of the unrolled work.
constexpr std::int64_t kMostStatements = 4096;

/// Where a fragment was loaded from.
struct Source {
  Expr start;
  bool by_columns = false;
};

struct Product {
  Source a, b;
};

bool is_multiple(const Expr& index, std::int64_t factor) {
  const LinearForm form = LinearForm::of(index);
  return form.constant % factor == 0 &&
         std::ranges::all_of(form.terms, [&](const auto& term) { return term.coefficient % factor == 0; });
}

class Joiner {
public:
  Joiner(const Stmt& work, const std::vector<Buffer>& tiles, const KernelCode& kernel)
      : work_(work), tiles_(tiles), kernel_(kernel), inner_(allocated_in(work)) {}

  Stmt join() {
    if (warps() % kWarpsInGroup != 0 || !unroll(work_, {})) return {};
    std::vector<Stmt> joined;
    for (const Expr& sums : accumulators_) {
      if (products_.contains(sums) && !join_row(sums, joined)) return {};
    }
    return joined.empty() ? Stmt() : make_sequence(joined);
  }

private:
  bool unroll(const Stmt& stmt, Substitution values) {
    if (++statements_ > kMostStatements) return false;
    if (const auto* loop = stmt.as<For>()) {
      for (std::int64_t i = 0; i < loop->extent.as_int().value_or(0); ++i) {
        values[loop->var] = i;
        if (!unroll(loop->body, values)) return false;
      }
      return loop->extent.as_int().has_value();
    }
    if (stmt.as<Sequence>() != nullptr || stmt.as<Allocate>() != nullptr)
      return std::ranges::all_of(children(stmt), [&](const Stmt& child) { return unroll(child, values); });
    if (!is_call(stmt, kLoadMatrix) && !is_call(stmt, kMultiplyMatrices)) return false;
    std::vector<Expr> args = stmt.as<Evaluate>()->value.args();
    for (Expr& arg : args) arg = simplified(substitute(arg, values));
    if (is_call(stmt, kLoadMatrix)) {
      loaded_[args[0]] = {args[1], args[4].is_int(1)};
      return std::ranges::count(inner_, args[0].buffer()) > 0 && is_constant(args[0]) &&
             std::ranges::count(tiles_, args[1].buffer()) > 0;
    }
    if (!equal(args[0], args[3]) || !is_constant(args[0]) ||
        std::ranges::count(inner_, args[0].buffer()) > 0 || !loaded_.contains(args[1]) ||
        !loaded_.contains(args[2]))
      return false;
    if (!products_.contains(args[0])) accumulators_.push_back(args[0]);
    products_[args[0]].push_back({loaded_[args[1]], loaded_[args[2]]});
    return true;
  }

  static bool is_constant(const Expr& element) {
    return std::ranges::all_of(element.args(), [](const Expr& index) { return index.as_int().has_value(); });
  }

  /// Equal places become equal trees, if they are constant.
  Expr simplified(const Expr& element) const {
    std::vector<Expr> indices;
    for (const Expr& index : element.args()) {
      const Expr simple = kernel_.known.simplify(index);
      indices.push_back(simple.as_int() ? Expr(simple.int_value()) : simple);
    }
    return with_args(element, std::move(indices));
  }

  bool same_place(const Expr& a, const Expr& b) const {
    return a.buffer() == b.buffer() &&
           std::ranges::equal(a.args(), b.args(), [&](const Expr& x, const Expr& y) {
             return kernel_.known.can_prove_equal(cast(Type::Int64, x), cast(Type::Int64, y));
           });
  }

  /// Whether `later` is `first`, moved along B's columns and along the depth.
  bool follows(const Product& later, const Product& first, std::int64_t columns, std::int64_t depth) const {
    const Expr b =
        first.b.by_columns ? shifted(first.b.start, columns, depth) : shifted(first.b.start, depth, columns);
    return later.b.by_columns == first.b.by_columns &&
           same_place(later.a.start, shifted(first.a.start, 0, depth)) && same_place(later.b.start, b);
  }

  bool join_row(const Expr& sums, std::vector<Stmt>& joined) {
    const std::vector<Product> steps = products_[sums];
    std::int64_t columns = 0;
    for (; columns < kMostColumns; columns += kFragmentSide) {
      const auto next = products_.find(simplified(shifted(sums, 0, columns)));
      const auto is_beside = [&](const Product& a, const Product& b) { return follows(a, b, columns, 0); };
      if (next == products_.end() || !std::ranges::equal(next->second, steps, is_beside)) break;
      products_.erase(next);
    }
    // A wgmma on bytes is two fragments deep.
    const std::size_t deep = kDepthBytes / kFragmentSide / bytes(steps[0].a.start.type());
    if (columns % 64 != 0 || steps.size() % deep != 0) return false;
    for (std::size_t i = 0; i < steps.size(); i += deep) {
      const auto& [a, b] = steps[i];
      if (!is_aligned(a.start, kDepthBytes) ||
          !is_aligned(b.start, b.by_columns ? kDepthBytes : kPanelBytes) || !is_shared_out(steps[i]) ||
          (deep == 2 && !follows(steps[i + 1], steps[i], 0, kFragmentSide)))
        return false;
      const Expr first_row =
          simplified(shifted(a.start, floormod(warp(), kWarpsInGroup) * -kFragmentSide, 0));
      joined.push_back(call_statement(
          kWarpgroupMultiply, {sums, first_row, b.start, columns, make_bool(b.by_columns)}, work_.pos()));
    }
    return true;
  }

  /// A descriptor can start on any eighth row of a swizzled tile.
  static bool is_aligned(const Expr& start, std::int64_t column_bytes) {
    const Buffer& tile = start.buffer();
    return has_dense_rows(tile, kPanelBytes) && is_multiple(tile->shape.end()[-2], 8) &&
           !std::ranges::any_of(start.args(), has_load) && is_multiple(start.args().end()[-2], 8) &&
           is_multiple(start.args().back(), column_bytes / bytes(tile->type));
  }

  /// Whether the warps of each group have consecutive rows of A, and the same part of B.
  bool is_shared_out(const Product& product) const {
    for (std::int64_t number = 0; number < warps(); ++number) {
      const std::int64_t place = number % kWarpsInGroup;
      const Substitution own = first_lane_of(number), leader = first_lane_of(number - place);
      if (!same_place(substitute(product.b.start, own), substitute(product.b.start, leader)) ||
          !same_place(substitute(product.a.start, own),
                      shifted(substitute(product.a.start, leader), place * kFragmentSide, 0)))
        return false;
    }
    return true;
  }

  std::int64_t warps() const {
    std::int64_t threads = 1;
    for (const VarRange& axis : kernel_.threads()) threads *= axis.range.extent.int_value();
    return threads / kWarpSize;
  }

  Expr warp() const {
    const std::vector<VarRange> axes = kernel_.threads();
    const auto value = [&](std::size_t i) { return axes[i].range.extent.is_int(1) ? 0 : axes[i].var; };
    return floordiv(value(0), kWarpSize) +
           (value(1) + value(2) * axes[1].range.extent) * floordiv(axes[0].range.extent, kWarpSize);
  }

  Substitution first_lane_of(std::int64_t number) const {
    Substitution values;
    std::int64_t thread = number * kWarpSize;
    for (const VarRange& axis : kernel_.threads()) {
      values[axis.var] = thread % axis.range.extent.int_value();
      thread /= axis.range.extent.int_value();
    }
    return values;
  }

  const Stmt& work_;
  const std::vector<Buffer>& tiles_;
  const KernelCode& kernel_;
  std::vector<Buffer> inner_;
  std::int64_t statements_ = 0;
  ExprMap<Source> loaded_;
  /// In order of first use, and the products of those that are not joined yet.
  std::vector<Expr> accumulators_;
  ExprMap<std::vector<Product>> products_;
};

}  // namespace

Stmt as_warpgroup_products(const Stmt& work, const std::vector<Buffer>& tiles, const KernelCode& kernel) {
  return Joiner(work, tiles, kernel).join();
}

}  // namespace tirproof::detail::cuda
