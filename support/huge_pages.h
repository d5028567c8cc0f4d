// A hint to the kernel about large allocations.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>

namespace tirproof::detail {

/// A large array is then quicker both to touch for the first time and to stream through.
inline void ask_for_huge_pages(void* start, std::size_t size) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  if (size >= 16 * kHugePage && std::align(kHugePage, kHugePage, start, size) != nullptr)
    madvise(start, size / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace tirproof::detail
