// An index map at known sizes, in both directions.
#pragma once

#include <optional>
#include <vector>

#include "ir/interp/detail/program.h"

namespace tirproof::detail::interp {

class CompiledMap {
public:
  /// Throws Unsupported unless the map is integer arithmetic on one input for each axis of `domain`.
  CompiledMap(const IndexMap& map, Shape domain, const Sizes& sizes);

  Shape image(const Shape& element);
  /// The first element of the domain that has this image, found by bisection.
  std::optional<Shape> preimage(const Shape& image);

private:
  bool narrow_to(const Shape& image);

  Shape domain_;
  Program program_;
  std::vector<const Index*> outputs_;
  RangeFinder finder_;
};

}  // namespace tirproof::detail::interp
