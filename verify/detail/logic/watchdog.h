// A wall-clock limit on a call that cannot look at the clock itself.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "support/deadline.h"

namespace tirproof::detail::proof {

/// Its thread ends with it.
class Watchdog {
public:
  explicit Watchdog(std::function<void()> interrupt)
      : interrupt_(std::move(interrupt)), thread_([this] { watch(); }) {}
  ~Watchdog() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    wake_.notify_one();
    thread_.join();
  }

  /// From `limit` on, it interrupts again and again until it is disarmed.
  void arm(const Deadline& limit) {
    const std::lock_guard lock(mutex_);
    limit_ = limit;
  }
  /// Whether it has interrupted.
  bool disarm() {
    const std::lock_guard lock(mutex_);
    limit_.reset();
    return std::exchange(fired_, false);
  }

private:
  // Polling spares each of the many short calls a wake-up.
  void watch() {
    std::unique_lock lock(mutex_);
    while (!wake_.wait_for(lock, std::chrono::milliseconds(20), [this] { return stopping_; })) {
      if (!limit_ || !limit_->passed()) continue;
      interrupt_();
      fired_ = true;
    }
  }

  std::function<void()> interrupt_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::optional<Deadline> limit_;
  bool fired_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace tirproof::detail::proof
