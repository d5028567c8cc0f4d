// Faults planted on purpose, to measure whether sweeps find them. Other builds compile them away.
#pragma once

#include <cstdlib>
#include <string_view>

namespace tirproof::detail {

/// True only if built with TIRPROOF_PLANTED_FAULTS and run with TIRPROOF_PLANT=`fault` in the environment.
inline bool planted([[maybe_unused]] std::string_view fault) {
#ifdef TIRPROOF_PLANTED_FAULTS
  const char* chosen = std::getenv("TIRPROOF_PLANT");
  return chosen != nullptr && fault == chosen;
#else
  return false;
#endif
}

}  // namespace tirproof::detail
