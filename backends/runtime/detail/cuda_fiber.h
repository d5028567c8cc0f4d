// Threads that take turns on one real thread.
#pragma once

#include <cstddef>
#include <span>

#ifndef __x86_64__
#include <ucontext.h>
#endif

namespace tirproof::detail::simulator {

/// A place to resume. It may not move once it is in use.
class Fiber {
public:
  /// The next switch to this fiber calls `entry`, which must never return.
  void start(std::span<std::byte> stack, void (*entry)(void*), void* argument);
  /// Keeps the caller's place in this fiber, and resumes the other.
  void switch_to(Fiber& other);

private:
#ifdef __x86_64__
  void* stack_pointer_ = nullptr;
#else
  ucontext_t context_{};
#endif
};

/// Stacks side by side. Only the pages that are touched take memory.
class Stacks {
public:
  Stacks(std::size_t count, std::size_t bytes_each);
  Stacks(const Stacks&) = delete;
  Stacks& operator=(const Stacks&) = delete;
  ~Stacks();

  std::span<std::byte> all() const { return all_; }
  std::span<std::byte> operator[](std::size_t index) const { return all_.subspan(index * pitch_, pitch_); }

private:
  std::size_t pitch_;
  std::span<std::byte> all_;
};

}  // namespace tirproof::detail::simulator
