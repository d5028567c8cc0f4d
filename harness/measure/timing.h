// Timing several things against each other.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace tirproof::detail::bench {

struct TimingOptions {
  int repetitions = 15;
  /// A repetition makes as many calls as fill this time, and at least one.
  double repetition_seconds = 0.02;
  /// Slow calls get fewer repetitions, down to three, to stay within this time.
  double most_seconds = 3;
  /// Whether the caches are emptied before each call. Otherwise an untimed call precedes each repetition.
  bool cold = false;
  /// Counts the calling thread's CPU time, which other processes disturb less than the wall clock.
  bool cpu_time = false;
};

/// A graph's launches cost the host nothing, so the rate at which it could submit them is not measured.
constexpr const char* kDeviceClock = "CUDA events round a CUDA graph";

/// Makes `calls` calls, and returns the seconds that they took together.
using Timer = std::function<double(std::int64_t calls)>;

/// With the clock and the cache policy of `options`.
Timer host_timer(std::function<void()> call, const TimingOptions& options);

/// Seconds for one call, over the repetitions.
struct Measurement {
  double median = 0;
  double fastest = 0;
  /// The distance between the quartiles, as a share of the median.
  double spread = 0;
  int repetitions = 0;
  std::int64_t calls = 0;
  /// One for each repetition, in the order in which they ran.
  std::vector<double> samples;
};

Measurement summarize(std::vector<double> samples);

/// The repetitions of all run in random order, so that a change in the machine's speed falls on all alike.
std::vector<Measurement> measure_together(const std::vector<Timer>& timers, const TimingOptions& options);

/// More than the largest cache holds.
std::int64_t bytes_beyond_caches();

}  // namespace tirproof::detail::bench
