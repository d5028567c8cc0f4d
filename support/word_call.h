// Calls of a C function whose number of parameters is known only at run time.
#pragma once

#include <array>
#include <cstdint>
#include <tuple>

namespace tirproof::detail {

/// Linux's calling conventions let a function ignore further arguments, and pass an address as they do an
/// integer. So one type of call serves every number of parameters.
using CallWords = std::array<std::intptr_t, 24>;

inline void call_with_words(void* function, const CallWords& words) {
  std::apply([&](auto... each) { reinterpret_cast<void (*)(decltype(each)...)>(function)(each...); }, words);
}

}  // namespace tirproof::detail
