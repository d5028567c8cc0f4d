#include "verify/detail/refute/elements.h"

#include "ir/interp/detail/run.h"

namespace tirproof::detail::refute {
namespace {

using interp::Value;

Value of_number(Type type, double number) {
  return is_float(type) ? Value::of_real(round_to(type, number))
                        : Value{wrap(type, static_cast<std::int64_t>(number))};
}

}  // namespace

Value draw_element(const InputRule& rule, Type type, std::uint64_t seed, std::size_t param,
                   std::int64_t index) {
  if (const auto fixed = rule.fixed.find(index); fixed != rule.fixed.end())
    return of_number(type, fixed->second);
  std::int64_t k = 0;
  if (rule.step != 0) {
    k = index % rule.count * rule.step % rule.count;
  } else {
    const double fraction = (noise_at(Noise::Reals, Type::Float64, seed, param, index) + 1) / 2;
    k = static_cast<std::int64_t>(fraction * static_cast<double>(rule.count));
  }
  if (!rule.choices.empty()) return of_number(type, rule.choices[k]);
  if (!is_float(type)) return {wrap(type, rule.low + k)};
  return of_number(type, static_cast<double>(rule.low + k) * rule.scale);
}

std::int64_t index_in_after(const InputRule& rule, const Sizes& sizes, std::int64_t index) {
  if (!rule.layout) return index;
  const Shape element = interp::unflatten(index, rule.shape);
  Shape moved;
  for (const Expr& output : (*rule.layout)({element.begin(), element.end()}))
    moved.push_back(evaluate_size(output, sizes));
  if (!interp::is_inside(moved, rule.after_shape)) throw Unsupported("a layout leaves its parameter's shape");
  return interp::flatten(moved, rule.after_shape);
}

}  // namespace tirproof::detail::refute
