// What a caller needs to know of a function's parameters.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/core/tensor.h"

namespace tirproof::detail {

/// An argument without its elements.
struct ArgumentShape {
  Type type = Type::Float32;
  Shape shape;
  /// The value of an integer scalar.
  std::int64_t scalar = 0;

  static ArgumentShape of(const Tensor& tensor);
};

/// `known`, and the sizes that the arguments show; some arguments may be missing. Throws InputError unless
/// their number, types and shapes fit.
Sizes fit_sizes(const Function& function, std::span<const std::optional<ArgumentShape>> arguments,
                Sizes known = {});

/// For each parameter, whether the function may write it: by a store, through a view, or through a pointer.
std::vector<bool> written_params(const Function& function);

}  // namespace tirproof::detail
