#include "ir/interp/detail/compiled_map.h"

#include <algorithm>
#include <utility>

#include "ir/interp/detail/expression_compiler.h"

namespace tirproof::detail::interp {

CompiledMap::CompiledMap(const IndexMap& map, Shape domain, const Sizes& sizes) : domain_(std::move(domain)) {
  if (map.inputs.size() != domain_.size()) throw Unsupported("an index map has the wrong number of inputs");
  const RunOptions options;
  ExpressionCompiler compiler(program_, options, [](const Buffer&) { return nullptr; });
  for (const Expr& output : map.outputs) {
    for (const Var& var : free_vars(output)) {
      if (sizes.contains(var.name())) compiler.bind(var, program_.indices.constant(sizes.at(var.name())));
    }
  }
  for (Slot axis = 0; axis < domain_.size(); ++axis)
    compiler.bind(map.inputs[axis],
                  program_.indices.slot(axis, {0, std::max<std::int64_t>(domain_[axis] - 1, 0)}));
  for (const Expr& output : map.outputs) {
    if (!compiler.is_plain(output)) throw Unsupported("an index map is not integer arithmetic");
    outputs_.push_back(compiler.index(output, /*checked=*/false));
  }
}

Shape CompiledMap::image(const Shape& element) {
  finder_.ranges.clear();
  for (const std::int64_t index : element) finder_.ranges.push_back({index, index});
  Shape result;
  for (const Index* output : outputs_) result.push_back(finder_.range_of(*output).low);
  return result;
}

std::optional<Shape> CompiledMap::preimage(const Shape& image) {
  finder_.ranges.clear();
  for (const std::int64_t extent : domain_) finder_.ranges.push_back({0, extent - 1});
  if (count_of(domain_) == 0 || !narrow_to(image)) return std::nullopt;
  Shape element;
  for (const Interval& range : finder_.ranges) element.push_back(range.low);
  return element;
}

bool CompiledMap::narrow_to(const Shape& image) {
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const Interval range = finder_.range_of(*outputs_[i]);
    if (image[i] < range.low || image[i] > range.high) return false;
  }
  const auto widest =
      std::ranges::max_element(finder_.ranges, {}, [](Interval range) { return range.high - range.low; });
  if (widest == finder_.ranges.end() || widest->low == widest->high) return true;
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
