// The elements that an InputRule describes.
#pragma once

#include <cstdint>
#include <memory>

#include "ir/interp/compiled_map.h"
#include "verify/counterexample.h"

namespace tirproof::detail::refute {

/// By flat index in BEFORE's shape.
interp::Value draw_element(const InputRule& rule, Type type, std::uint64_t seed, std::size_t param,
                           std::int64_t index);
/// Throws InputError if it does not fit in memory.
Tensor draw_tensor(const Counterexample& counterexample, std::size_t param, Type type, Side side);
/// Holds every element of an integer parameter, on either side.
Interval range_of_elements(const InputRule& rule, Type type);

/// One parameter as one side lays it out. Indices are flat.
class Layout {
public:
  Layout(const InputRule& rule, Side side, const Sizes& sizes);

  const Shape& shape() const { return map_ ? rule_->after_shape : rule_->shape; }
  /// Throws Unsupported if the map leaves AFTER's shape.
  std::int64_t from_before(std::int64_t index) const;
  /// Empty for padding.
  std::optional<std::int64_t> to_before(std::int64_t index) const;

private:
  const InputRule* rule_;
  std::unique_ptr<interp::CompiledMap> map_;
};

}  // namespace tirproof::detail::refute
