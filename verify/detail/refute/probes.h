// Which parts of a large program to run.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "verify/detail/refute/refute.h"
#include "verify/detail/refute/runner.h"

namespace tirproof::detail::refute {

/// Some elements of one parameter, by flat index in BEFORE's shape.
struct Probe {
  std::size_t param = 0;
  std::vector<std::int64_t> indices;

  bool operator==(const Probe&) const = default;
};

/// The lead's instances and its cell.
interp::Slice slice_of(const Lead& lead);

/// An element of a parameter that depends on the lead's cell, or on what its instances store.
std::optional<Probe> follow_to_output(const Runner& runner, const Lead& lead);

/// What each store to a parameter writes first, which finds the few cells that are written of many.
std::vector<Probe> first_written(const Runner& runner);

/// Up to `count` elements along each axis, the last of it among them, through an element drawn from the seed.
std::vector<Probe> lines_through(std::size_t param, const Shape& shape, std::int64_t count,
                                 std::uint64_t seed);

}  // namespace tirproof::detail::refute
