#include "harness/targets/detail/guard_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>

namespace tirproof::detail {

constexpr std::byte kFiller{0xFF};

GuardedArguments::GuardedArguments(const Arguments& arguments, GuardPage side) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const auto room_for = [&](const Tensor& tensor) { return (tensor.byte_size() / page + 1) * page; };
  std::size_t length = page;
  for (const Tensor& tensor : arguments) length += room_for(tensor) + page;
  void* start = mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  mapping_ = {static_cast<std::byte*>(start), length};
  std::size_t offset = page;
  for (const Tensor& tensor : arguments) {
    const std::span<std::byte> pages = pages_.emplace_back(mapping_.subspan(offset, room_for(tensor)));
    offset += pages.size() + page;
    if (mprotect(pages.data(), pages.size(), PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
    std::ranges::fill(pages, kFiller);
    addresses_.push_back(pages.data() + (side == GuardPage::Before ? 0 : pages.size() - tensor.byte_size()));
    std::copy_n(static_cast<const std::byte*>(tensor.data()), tensor.byte_size(),
                static_cast<std::byte*>(addresses_.back()));
  }
}

GuardedArguments::~GuardedArguments() { munmap(mapping_.data(), mapping_.size()); }

std::optional<std::size_t> GuardedArguments::copy_back(Arguments& arguments) const {
  const auto is_filler = [](std::byte byte) { return byte == kFiller; };
  std::optional<std::size_t> overrun;
  for (std::size_t i = arguments.size(); i-- > 0;) {
    auto* const begin = static_cast<std::byte*>(addresses_[i]);
    std::byte* const end = begin + arguments[i].byte_size();
    std::copy(begin, end, static_cast<std::byte*>(arguments[i].data()));
    if (!std::all_of(pages_[i].data(), begin, is_filler) ||
        !std::all_of(end, pages_[i].data() + pages_[i].size(), is_filler))
      overrun = i;
  }
  return overrun;
}

}  // namespace tirproof::detail
