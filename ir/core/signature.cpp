#include "ir/core/signature.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>

#include "ir/core/linear_form.h"
#include "ir/core/visit.h"
#include "support/error.h"

namespace tirproof::detail {
namespace {

// Solves `extent == actual` if it is linear in the one size that it leaves open.
void infer_size(const Expr& extent, std::int64_t actual, Sizes& sizes) {
  std::vector<Var> open = free_vars(extent);
  std::erase_if(open, [&](const Var& var) { return sizes.contains(var.name()); });
  if (open.size() != 1) return;
  const std::int64_t slope = LinearForm::of(extent).coefficient_of(open[0]);
  if (slope == 0) return;
  std::int64_t& size = sizes[open[0].name()];
  size = 1;
  size += (actual - evaluate_size(extent, sizes)) / slope;
}

std::vector<Expr> shape_of(const Param& param) {
  return param.buffer ? param.buffer->shape : std::vector<Expr>{};
}

template <typename Extents>
InputError mismatch(const Param& param, const Extents& wanted, const ArgumentShape& given) {
  return InputError(fmt::format("{} must be {} of shape ({}), but is {} of shape ({})", param.name(),
                                to_string(param.type()), fmt::join(wanted, ", "), to_string(given.type),
                                fmt::join(given.shape, ", ")));
}

// The last argument of `tvm_access_ptr` has bit 1 for reading and bit 2 for writing.
void add_written_through_pointers(const Expr& expr, std::unordered_set<Buffer>& written) {
  if (expr.op() == Op::Call && expr.name() == "tvm_access_ptr" && expr.args().back().is_int(1)) return;
  if (expr.op() == Op::Data) written.insert(expr.buffer());
  for (const Expr& arg : expr.args()) add_written_through_pointers(arg, written);
}

}  // namespace

ArgumentShape ArgumentShape::of(const Tensor& tensor) {
  return {tensor.type(), tensor.shape(), tensor.shape().empty() ? tensor.get_int(0) : 0};
}

Sizes fit_sizes(const Function& function, std::span<const std::optional<ArgumentShape>> arguments,
                Sizes known) {
  const std::vector<Param>& params = function.params;
  if (arguments.size() != params.size()) {
    throw InputError(fmt::format("{} takes {} arguments, but is given {}", function.name, params.size(),
                                 arguments.size()));
  }
  for (std::size_t i = 0; i < params.size(); ++i) {
    if (!arguments[i]) continue;
    if (arguments[i]->type != params[i].type() || arguments[i]->shape.size() != shape_of(params[i]).size()) {
      std::vector<std::string> extents;
      for (const Expr& extent : shape_of(params[i])) extents.push_back(to_string(extent));
      throw mismatch(params[i], extents, *arguments[i]);
    }
    if (std::ranges::none_of(function.sizes, [&](const Var& size) { return size.same_as(params[i].scalar); }))
      continue;
    const std::int64_t size = known.emplace(params[i].name(), arguments[i]->scalar).first->second;
    if (size != arguments[i]->scalar)
      throw InputError(
          fmt::format("{} is given as both {} and {}", params[i].name(), size, arguments[i]->scalar));
  }
  // Bare sizes go first, since they need no division.
  for (std::size_t round = 0; round <= function.sizes.size() && !function.sizes.empty(); ++round) {
    for (std::size_t i = 0; i < params.size(); ++i) {
      for (std::size_t axis = 0; arguments[i] && axis < arguments[i]->shape.size(); ++axis) {
        const Expr& extent = params[i].buffer->shape[axis];
        if (round > 0 || extent.op() == Op::Var) infer_size(extent, arguments[i]->shape[axis], known);
      }
    }
  }
  for (const auto& [name, value] : known) {
    if (value < 1) throw InputError(fmt::format("the size `{}` must be at least 1, but is {}", name, value));
  }
  for (std::size_t i = 0; i < params.size(); ++i) {
    if (!arguments[i] || !params[i].buffer) continue;
    const Shape wanted = shape_at(params[i].buffer, known);
    if (wanted != arguments[i]->shape) throw mismatch(params[i], wanted, *arguments[i]);
  }
  return known;
}

std::vector<bool> written_params(const Function& function) {
  std::unordered_set<Buffer> written;
  std::vector<View> views;
  visit(function.body, [&](const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>()) written.insert(store->buffer);
    if (const auto* block = stmt.as<Block>())
      views.insert(views.end(), block->views.begin(), block->views.end());
    for (const Expr& expr : own_exprs(stmt)) add_written_through_pointers(expr, written);
  });
  // A view comes after the view that it looks into.
  for (auto view = views.rbegin(); view != views.rend(); ++view) {
    if (written.contains(view->buffer)) written.insert(view->source.buffer);
  }
  std::vector<bool> result;
  for (const Param& param : function.params) result.push_back(written.contains(param.buffer));
  return result;
}

}  // namespace tirproof::detail
