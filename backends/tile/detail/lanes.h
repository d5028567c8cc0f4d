// The elements of a simulated tile, and the ops that work on each alone.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "backends/tile/detail/bytecode.h"

namespace tirproof::detail::tile {

struct Lane {
  /// A sign-extended integer (but an i1 is 0 or 1), an address, or the bits of a double.
  std::int64_t bits = 0;
  /// Padding, or the result of an op that the specification leaves undefined; or derived from one.
  bool poison = false;

  static Lane of_real(double value) { return {std::bit_cast<std::int64_t>(value)}; }
  double real() const { return std::bit_cast<double>(bits); }
};

inline constexpr Lane kPoison{.poison = true};

Lane lane_of(const Tensor& tensor, std::int64_t index);
void set_lane(Tensor& tensor, std::int64_t index, Lane lane);
/// From the low bits of the pattern.
Lane lane_from_bits(Type type, std::int64_t pattern);
/// As an op with this signedness reads it.
std::int64_t extended(Type type, std::int64_t sign, Lane lane);

/// `operand` is the element type of the op's first operand.
Lane apply_elementwise(const Operation& op, Type operand, Type result, const std::array<Lane, 3>& lanes);

}  // namespace tirproof::detail::tile
