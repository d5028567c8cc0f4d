// Moving an argument to the layout that a schedule gave its parameter, and back.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "ir/core/tensor.h"
#include "schedule/schedule.h"

namespace tirproof::detail::bench {

/// All the steps on one parameter together, at given sizes.
struct Relayout {
  enum class Direction : std::uint8_t { Out, Back };

  std::size_t param = 0;
  Type type = Type::Float32;
  Shape old_shape;
  Shape new_shape;
  IndexMap map;

  /// Compiles the copy, since weights have tens of millions of elements. It leaves padding as it is.
  std::function<void(Tensor& old_layout, Tensor& new_layout)> copier(Direction direction) const;
};

/// Steps that lay out no parameter are passed over.
std::vector<Relayout> relayouts_of(const std::vector<Step>& steps, const Sizes& sizes);

}  // namespace tirproof::detail::bench
