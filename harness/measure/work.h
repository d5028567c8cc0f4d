// How much a program asks of any machine.
#pragma once

#include "ir/core/tensor.h"

namespace tirproof::detail::bench {

/// The instructions that could do most of a program's arithmetic fastest.
enum class Arithmetic : std::uint8_t { Float, BFloat16, Int8, Integer };

struct Work {
  /// Arithmetic on data, not on indices. A maths call counts as one, and so does a minimum or a maximum.
  /// Guards are taken to hold.
  double operations = 0;
  /// Each parameter once.
  double bytes = 0;
  Arithmetic arithmetic = Arithmetic::Float;
};

Work work_of(const Function& function, const Sizes& sizes);

}  // namespace tirproof::detail::bench
