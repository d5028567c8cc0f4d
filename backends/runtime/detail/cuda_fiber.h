// Threads that take turns on one real thread.
#pragma once

#include <boost/context/fiber.hpp>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace tirproof::detail::simulator {

/// Fibers that each call `body` again and again. Their stacks lie side by side, and only the pages that are
/// touched take memory. No stack is ever unwound, as a kernel's frames have no tables for that.
class Fibers {
public:
  Fibers(std::size_t count, std::size_t bytes_each, std::function<void()> body);
  Fibers(const Fibers&) = delete;
  Fibers& operator=(const Fibers&) = delete;
  ~Fibers();

  std::span<std::byte> stacks() const { return stacks_; }

  /// Runs that fiber until it calls `suspend`.
  void resume(std::size_t index) {
    boost::context::fiber& fiber = fibers_[index].fiber;
    if (!fiber) start(index);
    fiber = std::move(fiber).resume();
  }
  void suspend() { caller_ = std::move(caller_).resume(); }

private:
  // A fiber's destructor would unwind its stack.
  union Suspended {
    Suspended() : fiber() {}
    ~Suspended() {}
    boost::context::fiber fiber;
  };

  void start(std::size_t index);

  std::size_t pitch_;
  std::span<std::byte> stacks_;
  std::function<void()> body_;
  std::vector<Suspended> fibers_;
  boost::context::fiber caller_;
};

}  // namespace tirproof::detail::simulator
