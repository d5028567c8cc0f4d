// Sets a variable until the end of the scope.
#pragma once

#include <utility>

namespace tirproof::detail {

template <typename Value>
class ScopedValue {
public:
  ScopedValue(Value& variable, Value value)
      : variable_(variable), old_(std::exchange(variable, std::move(value))) {}
  ScopedValue(const ScopedValue&) = delete;
  ScopedValue& operator=(const ScopedValue&) = delete;
  ~ScopedValue() { variable_ = std::move(old_); }

private:
  Value& variable_;
  Value old_;
};

}  // namespace tirproof::detail
