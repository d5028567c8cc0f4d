#include "verify/elements.h"

#include <algorithm>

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

Tensor draw_tensor(const Counterexample& counterexample, std::size_t param, Type type, Side side) {
  const InputRule& rule = counterexample.inputs[param];
  const Layout layout(rule, side, counterexample.sizes);
  Tensor tensor(type, layout.shape());
  const std::int64_t count = interp::count_of(rule.shape);
  for (std::int64_t i = 0; i < count; ++i)
    interp::set_element(tensor, layout.from_before(i),
                        draw_element(rule, type, counterexample.seed, param, i));
  return tensor;
}

Interval range_of_elements(const InputRule& rule, Type type) {
  if (is_float(type)) return {};
  Interval range{rule.low, rule.low + rule.count - 1};
  if (!rule.choices.empty()) range = {Interval::kMax, Interval::kMin};
  const auto take_in = [&](double number) {
    const std::int64_t value = of_number(type, number).bits;
    range = {std::min(range.low, value), std::max(range.high, value)};
  };
  std::ranges::for_each(rule.choices, take_in);
  for (const auto& [index, number] : rule.fixed) take_in(number);
  if (rule.layout) take_in(0);
  return range.low < min_value(type) || range.high > max_value(type) ? Interval{} : range;
}

Layout::Layout(const InputRule& rule, Side side, const Sizes& sizes) : rule_(&rule) {
  if (side == Side::Before || !rule.layout) return;
  if (rule.layout->outputs.size() != rule.after_shape.size())
    throw Unsupported("a layout has the wrong rank");
  map_ = std::make_unique<interp::CompiledMap>(*rule.layout, rule.shape, sizes);
}

std::int64_t Layout::from_before(std::int64_t index) const {
  if (!map_) return index;
  const Shape moved = map_->image(interp::unflatten(index, rule_->shape));
  if (!interp::is_inside(moved, shape())) throw Unsupported("a layout leaves its parameter's shape");
  return interp::flatten(moved, shape());
}

std::optional<std::int64_t> Layout::to_before(std::int64_t index) const {
  if (!map_) return index;
  const std::optional<Shape> element = map_->preimage(interp::unflatten(index, shape()));
  return element ? std::optional(interp::flatten(*element, rule_->shape)) : std::nullopt;
}

}  // namespace tirproof::detail::refute
