#include "ir/interp/compiled_map.h"

#include <algorithm>
#include <utility>

#include "ir/interp/detail/expression_compiler.h"

namespace tirproof::detail::interp {

struct CompiledMap::State {
  bool narrow_to(const Shape& image);

  Shape domain;
  Program program;
  std::vector<const Index*> outputs;
  RangeFinder finder;
};

CompiledMap::~CompiledMap() = default;

CompiledMap::CompiledMap(const IndexMap& map, Shape domain, const Sizes& sizes)
    : state_(std::make_unique<State>()) {
  state_->domain = std::move(domain);
  if (map.inputs.size() != state_->domain.size())
    throw Unsupported("an index map has the wrong number of inputs");
  const RunOptions options;
  ExpressionCompiler compiler(state_->program, options, [](const Buffer&) { return nullptr; });
  for (const Expr& output : map.outputs) {
    for (const Var& var : free_vars(output)) {
      if (sizes.contains(var.name()))
        compiler.bind(var, state_->program.indices.constant(sizes.at(var.name())));
    }
  }
  for (Slot axis = 0; axis < state_->domain.size(); ++axis)
    compiler.bind(map.inputs[axis], state_->program.indices.slot(
                                        axis, {0, std::max<std::int64_t>(state_->domain[axis] - 1, 0)}));
  for (const Expr& output : map.outputs) {
    if (!compiler.is_plain(output)) throw Unsupported("an index map is not integer arithmetic");
    state_->outputs.push_back(compiler.index(output, /*checked=*/false));
  }
}

Shape CompiledMap::image(const Shape& element) {
  state_->finder.ranges.clear();
  for (const std::int64_t index : element) state_->finder.ranges.push_back({index, index});
  Shape result;
  for (const Index* output : state_->outputs) result.push_back(state_->finder.range_of(*output).low);
  return result;
}

std::optional<Shape> CompiledMap::preimage(const Shape& image) {
  state_->finder.ranges.clear();
  for (const std::int64_t extent : state_->domain) state_->finder.ranges.push_back({0, extent - 1});
  if (count_of(state_->domain) == 0 || !state_->narrow_to(image)) return std::nullopt;
  Shape element;
  for (const Interval& range : state_->finder.ranges) element.push_back(range.low);
  return element;
}

bool CompiledMap::State::narrow_to(const Shape& image) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Interval range = finder.range_of(*outputs[i]);
    if (image[i] < range.low || image[i] > range.high) return false;
  }
  const auto widest =
      std::ranges::max_element(finder.ranges, {}, [](Interval range) { return range.high - range.low; });
  if (widest == finder.ranges.end() || widest->low == widest->high) return true;
  const Interval whole = *widest;
  const std::int64_t middle = whole.low + (whole.high - whole.low) / 2;
  for (const Interval half : {Interval{whole.low, middle}, Interval{middle + 1, whole.high}}) {
    *widest = half;
    if (narrow_to(image)) return true;
  }
  *widest = whole;
  return false;
}

}  // namespace tirproof::detail::interp
