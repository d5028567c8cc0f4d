#include "harness/measure/data.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "backends/lower/passes.h"
#include "harness/measure/relayout.h"
#include "ir/core/search.h"
#include "ir/interp/run.h"

namespace tirproof::detail::bench {
namespace {

bool data_decides_places(const Function& function) {
  std::vector<Var> data;
  for (const Param& param : function.params) {
    if (!param.buffer && !contains(function.sizes, param.scalar)) data.push_back(param.scalar);
  }
  bool found = false;
  const auto look = [&](const Expr& place) { found |= has_load(place) || uses_any(place, data); };
  visit(lower::remove_blocks(function.body), [&](const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) data.push_back(let->var);
    if (const auto* loop = stmt.as<For>()) look(loop->extent);
    if (const auto* store = stmt.as<Store>()) std::ranges::for_each(store->indices, look);
    visit_own_exprs(stmt, [&](const Expr& expr) {
      if (expr.op() == Op::Let) data.push_back(expr.arg(0));
      if (expr.op() == Op::Load) std::ranges::for_each(expr.args(), look);
    });
  });
  return found;
}

/// As with quantised weights, several to a word.
bool is_packed(const Function& function, const Buffer& buffer) {
  return any_expr(function.body, [&](const Expr& expr) {
    return expr.op() == Op::Call && expr.name() == "shift_right" && expr.arg(0).op() == Op::Load &&
           expr.arg(0).buffer() == buffer;
  });
}

double root_mean_square(const Tensor& tensor) {
  double sum = 0;
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    if (const double value = tensor.get(i); std::isfinite(value)) sum += value * value;
  }
  return std::sqrt(sum / static_cast<double>(tensor.size()));
}

}  // namespace

Arguments benchmark_arguments(const Function& program, const Sizes& sizes) {
  Arguments arguments = noise_arguments(program, sizes, Noise::Reals, /*seed=*/0);
  const bool decides_places = data_decides_places(program);
  std::mt19937_64 bits;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Param& param = program.params[i];
    const bool is_size = !param.buffer && contains(program.sizes, param.scalar);
    if (!is_integer(param.type()) || is_size) continue;
    if (decides_places) {
      arguments[i] = Tensor(param.type(), arguments[i].shape());
    } else if (is_packed(program, param.buffer)) {
      for (std::int64_t j = 0; j < arguments[i].size(); ++j)
        arguments[i].set_int(j, static_cast<std::int64_t>(bits()));
    }
  }
  return arguments;
}

Arguments laid_out(Arguments arguments, const std::vector<Step>& layouts, const Sizes& sizes) {
  for (const Relayout& relayout : relayouts_of(layouts, sizes)) {
    Tensor moved(relayout.type, relayout.new_shape);
    relayout.copier(Relayout::Direction::Out)(arguments.at(relayout.param), moved);
    arguments[relayout.param] = std::move(moved);
  }
  return arguments;
}

Arguments laid_back(Arguments arguments, const std::vector<Step>& layouts, const Sizes& sizes) {
  for (const Relayout& relayout : relayouts_of(layouts, sizes)) {
    Tensor moved(relayout.type, relayout.old_shape);
    relayout.copier(Relayout::Direction::Back)(moved, arguments.at(relayout.param));
    arguments[relayout.param] = std::move(moved);
  }
  return arguments;
}

double tolerance_for(const Function& program) {
  int digits = 53;
  visit_exprs(program.body, [&](const Expr& expr) {
    const Type type = expr.type();
    digits = std::min(digits, type == Type::BFloat16  ? 8
                              : type == Type::Float16 ? 11
                              : type == Type::Float32 ? 24
                                                      : 53);
  });
  return std::exp2(-0.5 * digits);
}

std::string shape_label(const Function& program, const Sizes& sizes) {
  std::vector<std::string> shapes;
  for (const Param& param : program.params) {
    const std::string shape =
        param.buffer ? fmt::format("{}", fmt::join(shape_at(param.buffer, sizes), "x")) : "";
    if (!shape.empty() && std::ranges::count(shapes, shape) == 0) shapes.push_back(shape);
  }
  return fmt::format("{}", fmt::join(shapes, ","));
}

std::optional<std::string> first_error(const Function& program, const Arguments& results,
                                       const Arguments& expected, double more_tolerance) {
  const double tolerance = tolerance_for(program) + more_tolerance;
  for (std::size_t param = 0; param < expected.size(); ++param) {
    const Tensor& right = expected[param];
    const Tensor& given = results[param];
    if (given == right) continue;
    const double typical = root_mean_square(right);
    for (std::int64_t i = 0; i < right.size(); ++i) {
      const double a = given.get(i);
      const double b = right.get(i);
      const bool near = is_float(right.type())
                            ? a == b || (std::isnan(a) && std::isnan(b)) ||
                                  (std::isfinite(b) && std::abs(a - b) <= tolerance * (std::abs(b) + typical))
                            : given.get_int(i) == right.get_int(i);
      if (near) continue;
      return fmt::format("{}[{}] is {:g} and should be {:g}", program.params[param].name(),
                         fmt::join(interp::unflatten(i, right.shape()), ", "), a, b);
    }
  }
  return std::nullopt;
}

bool is_layout_free(const Function& program, std::size_t param) {
  const Attribute* listed = find_attribute(program.attributes, "layout_free_buffers");
  return listed != nullptr && std::ranges::any_of(listed->items, [&](const Attribute& item) {
           return item.scalar.is_int(static_cast<std::int64_t>(param));
         });
}

bool is_written(const Function& program, std::size_t param) {
  return std::ranges::count(written_buffers(lower::remove_blocks(program.body)),
                            program.params[param].buffer) != 0;
}

Arguments copy_of(const Arguments& arguments) {
  Arguments copy;
  for (const Tensor& each : arguments)
    std::memcpy(copy.emplace_back(each.type(), each.shape()).data(), each.data(), each.byte_size());
  return copy;
}

Tensor converted(Tensor tensor, Type type) {
  if (tensor.type() == type) return tensor;
  Tensor result(type, tensor.shape());
  for (std::int64_t i = 0; i < tensor.size(); ++i) result.set(i, tensor.get(i));
  return result;
}

Arguments typed_for(const Function& program, Arguments arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i)
    arguments[i] = converted(std::move(arguments[i]), program.params[i].type());
  return arguments;
}

}  // namespace tirproof::detail::bench
