// The inputs worth trying.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "verify/detail/refute/problem.h"

namespace tirproof::detail::refute {

/// Everything that a run depends on.
struct Setting {
  Sizes sizes;
  std::uint64_t seed = 0;
  std::vector<InputRule> inputs;
};

/// From the values that are easiest to read to the most special.
enum class Style : std::uint8_t {
  SmallIntegers,
  Positive,
  Fractions,
  Negative,
  EveryBit,
  Tiny,
  Ties,
  Constants,
  Rising,
  Falling,
  Large,
  HugeNegative,
  Infinite,
  AllMinusInfinity,
  NotANumber,
};

constexpr int kStyleCount = static_cast<int>(Style::NotANumber) + 1;

/// An index that comes from data starts at `low`, and stops `margin` short of the end of its dimension.
struct IndexRoom {
  std::int64_t low = 0;
  std::int64_t margin = 0;
};

/// From the widest to the narrowest; just one if no index comes from data.
std::vector<IndexRoom> index_rooms(const Problem& problem, const Sizes& sizes);

/// Empty if the parameters do not match, or no such inputs meet the assumptions.
std::optional<Setting> make_setting(const Problem& problem, const Sizes& sizes, Style style,
                                    std::uint64_t seed, IndexRoom room);

}  // namespace tirproof::detail::refute
