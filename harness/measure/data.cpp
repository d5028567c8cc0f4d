#include "harness/measure/data.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "backends/lower/passes.h"
#include "ir/core/indices.h"
#include "ir/core/search.h"
#include "ir/interp/run.h"
#include "support/error.h"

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

void move_elements(Arguments& arguments, const Step& step, const Sizes& sizes, bool forwards) {
  const auto& [param, map] = *step.layout;
  const Shape old_shape = shape_at(step.before.params[param].buffer, sizes);
  const Buffer& new_buffer = step.after.params[param].buffer;
  const Expr place = flat_index(new_buffer, map.outputs);
  Tensor& from = arguments[param];
  Tensor to(from.type(), forwards ? shape_at(new_buffer, sizes) : old_shape);
  const auto address = [width = bytes(from.type())](Tensor& tensor, std::int64_t index) {
    return static_cast<char*>(tensor.data()) + index * width;
  };
  for (std::int64_t i = 0; i < (forwards ? from : to).size(); ++i) {
    const Shape element = interp::unflatten(i, old_shape);
    const auto moved = evaluate_integer(place, [&](const Var& var) {
      const auto input = std::ranges::find(map.inputs, var.node(), &Expr::node);
      return input != map.inputs.end() ? element[input - map.inputs.begin()] : evaluate_size(var, sizes);
    });
    if (!moved || *moved < 0 || *moved >= (forwards ? to : from).size()) {
      throw Unsupported(fmt::format("cannot lay out test data for {}", new_buffer->name), step.pos);
    }
    std::memcpy(address(to, forwards ? *moved : i), address(from, forwards ? i : *moved), bytes(from.type()));
  }
  from = std::move(to);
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
  for (const Step& step : layouts) move_elements(arguments, step, sizes, /*forwards=*/true);
  return arguments;
}

Arguments laid_back(Arguments arguments, const std::vector<Step>& layouts, const Sizes& sizes) {
  for (auto step = layouts.rbegin(); step != layouts.rend(); ++step)
    move_elements(arguments, *step, sizes, /*forwards=*/false);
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

}  // namespace tirproof::detail::bench
