// An index map at known sizes, in both directions.
#pragma once

#include <memory>
#include <optional>

#include "ir/interp/run.h"

namespace tirproof::detail::interp {

class CompiledMap {
public:
  /// Throws Unsupported unless the map is integer arithmetic on one input for each axis of `domain`.
  CompiledMap(const IndexMap& map, Shape domain, const Sizes& sizes);
  ~CompiledMap();

  Shape image(const Shape& element);
  /// The first element of the domain that has this image, found by bisection.
  std::optional<Shape> preimage(const Shape& image);

private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tirproof::detail::interp
