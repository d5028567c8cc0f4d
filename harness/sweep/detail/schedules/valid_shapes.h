// Shapes at which a program is valid.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harness/sweep/detail/cases/sized_program.h"

namespace tirproof::detail::sweep {

/// Nothing says which sizes a user's workload takes, so a shape is tried: the program must be read, have no
/// empty buffer, and run without a fault.
std::optional<std::string> why_invalid(const SweptProgram& program, const Sizes& sizes);

/// Opens the program's reference and finds a valid shape, so that what is wrong with the program itself is an
/// error now and not a finding in every case. Where few random shapes are valid, it sets the dimensions'
/// steps. Throws InputError, or Unsupported if the program is too large.
Sizes require_sweepable(SweptProgram& program, bool wide);
/// The same, after narrowing it to ranges such as "K=1..64", each of which must name one of its sizes.
Sizes prepare_program(SweptProgram& program, const std::vector<std::string>& ranges, bool wide);

/// Gives a random shape for each attempt, from 0.
using ShapeDrawer = std::function<Sizes(int attempt)>;

struct ValidShape {
  SizedProgram sized;
  /// How many were drawn before it that make no program, and why the first does not.
  int invalid = 0;
  std::string why;
};

/// The first of the drawn shapes that is valid, or after many attempts `known`.
ValidShape draw_valid_shape(const SweptProgram& program, const ShapeDrawer& draw, const Sizes& known,
                            std::uint64_t seed);

}  // namespace tirproof::detail::sweep
