// How an access moves through memory.
#pragma once

#include <string>

#include "verify/detail/obligations.h"

namespace tirproof::detail::proof {

/// As in AccessSite.
struct Stride {
  std::string loop;
  std::string elements;
};

/// In the buffer's declared shape and strides.
Stride innermost_stride(Obligations& obligations, const Access& access);

}  // namespace tirproof::detail::proof
