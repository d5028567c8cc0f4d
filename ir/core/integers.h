// Intervals, and the operations on 64-bit integers that C++ lacks.
#pragma once

#include <cstdint>
#include <limits>

#include "support/error.h"

namespace tirproof::detail {

/// [low, high], where the ends of int64 stand for the infinities.
struct Interval {
  static constexpr std::int64_t kMin = std::numeric_limits<std::int64_t>::min();
  static constexpr std::int64_t kMax = std::numeric_limits<std::int64_t>::max();

  std::int64_t low = kMin;
  std::int64_t high = kMax;

  bool bounded() const { return low != kMin && high != kMax; }
};

constexpr std::int64_t floor_div(std::int64_t a, std::int64_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}
constexpr std::int64_t floor_mod(std::int64_t a, std::int64_t b) { return a - floor_div(a, b) * b; }

/// a * b + c, which can be negated. Throws Unsupported past 64 bits.
inline std::int64_t multiply_add(std::int64_t a, std::int64_t b, std::int64_t c) {
  std::int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result) ||
      result == Interval::kMin) {
    throw Unsupported("index arithmetic overflows 64 bits");
  }
  return result;
}

}  // namespace tirproof::detail
