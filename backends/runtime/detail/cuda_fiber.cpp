#include "backends/runtime/detail/cuda_fiber.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include "support/error.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#endif

namespace tirproof::detail::simulator {
namespace {

/// Hands Boost a stack that stays ours.
struct LentStack {
  boost::context::stack_context allocate() const {
    return {.size = bytes.size(), .sp = bytes.data() + bytes.size()};
  }
  void deallocate(boost::context::stack_context&) const {}

  std::span<std::byte> bytes;
};

}  // namespace

// A pitch that is no multiple of a page keeps the tops of the stacks in different cache sets.
Fibers::Fibers(std::size_t count, std::size_t bytes_each, std::function<void()> body)
    : pitch_((bytes_each / 4096 + 1) * 4096 + 768), body_(std::move(body)), fibers_(count) {
  const std::size_t bytes = count * pitch_;
  void* start =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) {
    throw InputError(
        fmt::format("there is no memory for {} simulated threads of {} bytes each", count, pitch_));
  }
  madvise(start, bytes, MADV_NOHUGEPAGE);
  stacks_ = {static_cast<std::byte*>(start), bytes};
}

Fibers::~Fibers() {
#ifdef ASAN_UNPOISON_MEMORY_REGION
  // The frames that never returned left their red zones.
  ASAN_UNPOISON_MEMORY_REGION(stacks_.data(), stacks_.size());
#endif
  munmap(stacks_.data(), stacks_.size());
}

void Fibers::start(std::size_t index) {
  fibers_[index].fiber = {std::allocator_arg, LentStack{stacks_.subspan(index * pitch_, pitch_)},
                          [this](boost::context::fiber&& caller) -> boost::context::fiber {
                            caller_ = std::move(caller);
                            for (;;) body_();
                          }};
}

}  // namespace tirproof::detail::simulator
