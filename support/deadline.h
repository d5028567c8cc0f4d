// When long work must end.
#pragma once

#include <chrono>
#include <stop_token>
#include <utility>

namespace tirproof::detail {

/// A time, or a request to stop that comes before it.
struct Deadline {
  using Clock = std::chrono::steady_clock;

  Deadline(Clock::time_point time = Clock::time_point::max(), std::stop_token token = {})
      : at(time), stop(std::move(token)) {}

  bool passed() const { return stop.stop_requested() || Clock::now() >= at; }

  Clock::time_point at;
  std::stop_token stop;
};

inline double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace tirproof::detail
