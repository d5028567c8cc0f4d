// Which parts of a large program to run.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "verify/detail/obligations/hint.h"
#include "verify/detail/refute/runner.h"

namespace tirproof::detail::refute {

/// Some elements of one parameter, by flat index in BEFORE's shape.
struct Sample {
  std::size_t param = 0;
  std::vector<std::int64_t> indices;

  bool operator==(const Sample&) const = default;
};

/// The hint's instances and its cell.
interp::Slice slice_of(const CounterexampleHint& hint);

/// An element of a parameter that depends on the hint's cell, or on what its instances store.
std::optional<Sample> follow_to_output(const Runner& runner, const CounterexampleHint& hint);

/// What each store to a parameter writes first, which finds the few cells that are written of many.
std::vector<Sample> first_written(const Runner& runner);

/// Up to `count` elements along each axis, the last of it among them, through an element drawn from the seed.
std::vector<Sample> lines_through(std::size_t param, const Shape& shape, std::int64_t count,
                                  std::uint64_t seed);

}  // namespace tirproof::detail::refute
