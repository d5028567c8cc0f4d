// Interval arithmetic that saturates at the infinities.
#pragma once

#include <algorithm>

#include "ir/core/integers.h"

namespace tirproof::detail::proof {

constexpr bool is_infinite(std::int64_t end) { return end == Interval::kMin || end == Interval::kMax; }

inline std::int64_t saturating_product(std::int64_t a, std::int64_t b) {
  if (a == 0 || b == 0) return 0;
  std::int64_t product = 0;
  if (is_infinite(a) || is_infinite(b) || __builtin_mul_overflow(a, b, &product)) {
    return (a < 0) == (b < 0) ? Interval::kMax : Interval::kMin;
  }
  return product;
}

/// An end that overflowed towards the other one says nothing.
inline Interval sound(Interval range) {
  return {range.low == Interval::kMax ? Interval::kMin : range.low,
          range.high == Interval::kMin ? Interval::kMax : range.high};
}

inline Interval operator+(Interval a, Interval b) {
  const auto end = [](std::int64_t x, std::int64_t y, std::int64_t infinity) {
    std::int64_t total = 0;
    return is_infinite(x) || is_infinite(y) || __builtin_add_overflow(x, y, &total) ? infinity : total;
  };
  return sound({end(a.low, b.low, Interval::kMin), end(a.high, b.high, Interval::kMax)});
}

inline Interval operator*(Interval a, Interval b) {
  const auto [low, high] =
      std::minmax({saturating_product(a.low, b.low), saturating_product(a.low, b.high),
                   saturating_product(a.high, b.low), saturating_product(a.high, b.high)});
  return sound({low, high});
}

constexpr Interval point(std::int64_t value) { return {value, value}; }

/// Rounding down, by a positive divisor.
inline Interval operator/(Interval a, Interval divisor) {
  const auto end = [](std::int64_t x, std::int64_t by) { return is_infinite(x) ? x : floor_div(x, by); };
  return {end(a.low, a.low < 0 ? divisor.low : divisor.high),
          end(a.high, a.high < 0 ? divisor.high : divisor.low)};
}

inline Interval meet(Interval a, Interval b) { return {std::max(a.low, b.low), std::min(a.high, b.high)}; }
inline Interval join(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

}  // namespace tirproof::detail::proof
