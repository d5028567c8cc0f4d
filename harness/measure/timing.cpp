#include "harness/measure/timing.h"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <random>

#include "support/cpus.h"

namespace tirproof::detail::bench {
namespace {

constexpr int kFewestRepetitions = 3;
constexpr std::int64_t kMostCalls = 1 << 24;
constexpr std::int64_t kCacheLine = 64;
/// A call that takes this long warms the caches for itself.
constexpr double kLongCall = 0.05;

double now(bool cpu_time) {
  timespec time{};
  clock_gettime(cpu_time ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

void evict_caches(std::vector<char>& filler) {
  filler.resize(bytes_beyond_caches());
  volatile char* const lines = filler.data();
  for (std::size_t i = 0; i < filler.size(); i += kCacheLine) lines[i] = static_cast<char>(lines[i] + 1);
}

struct Plan {
  /// In each repetition.
  std::int64_t calls;
  int repetitions;
  bool warms;
};

Plan plan_for(const Timer& timer, const TimingOptions& options) {
  // By the wall clock, so that the time between cold calls counts too. CPU time must be the timer's own
  // account, since the calls may be another process's.
  const auto elapsed = [&](std::int64_t calls) {
    const double start = now(/*cpu_time=*/false);
    const double own = timer(calls);
    const double seconds = options.cpu_time && !options.cold ? own : now(/*cpu_time=*/false) - start;
    return std::max(seconds, 1e-9) / static_cast<double>(calls);
  };
  double once = elapsed(1);
  for (std::int64_t calls = 1; once < kLongCall && calls < kMostCalls; calls *= 8) {
    // The least, since one interruption would make every repetition too short.
    once = std::min(once, elapsed(calls));
    if (once * static_cast<double>(calls) > options.repetition_seconds / 16) break;
  }
  const auto calls =
      static_cast<std::int64_t>(std::clamp<double>(options.repetition_seconds / once, 1, kMostCalls));
  const int affordable = static_cast<int>(std::min<double>(options.most_seconds / once, options.repetitions));
  return {calls, std::max(affordable, std::min(kFewestRepetitions, options.repetitions)),
          !options.cold && once < kLongCall};
}

}  // namespace

std::int64_t bytes_beyond_caches() {
  std::int64_t largest = std::int64_t{16} << 20;
  for (const int level : {2, 3, 4}) largest = std::max(largest, cache_bytes(level).value_or(0));
  return 4 * largest;
}

Timer host_timer(std::function<void()> call, const TimingOptions& options) {
  return [call = std::move(call), options](std::int64_t calls) {
    const std::int64_t at_once = options.cold ? 1 : calls;
    double seconds = 0;
    for (std::vector<char> filler; calls > 0; calls -= at_once) {
      if (options.cold) evict_caches(filler);
      const double start = now(options.cpu_time);
      for (std::int64_t i = 0; i < at_once; ++i) call();
      seconds += now(options.cpu_time) - start;
    }
    return seconds;
  };
}

Measurement summarize(std::vector<double> samples) {
  std::vector<double> seconds = samples;
  std::ranges::sort(seconds);
  const auto quantile = [&](double share) {
    const double place = share * static_cast<double>(seconds.size() - 1);
    return std::lerp(seconds[static_cast<std::size_t>(place)],
                     seconds[static_cast<std::size_t>(std::ceil(place))], place - std::floor(place));
  };
  const double median = quantile(0.5);
  return {.median = median,
          .fastest = seconds.front(),
          .spread = median > 0 ? (quantile(0.75) - quantile(0.25)) / median : 0,
          .repetitions = static_cast<int>(seconds.size()),
          .samples = std::move(samples)};
}

// Google Benchmark's runner would do this too, but takes orders from the environment.
std::vector<Measurement> measure_together(const std::vector<Timer>& timers, const TimingOptions& options) {
  std::vector<Plan> plans;
  std::vector<std::size_t> order;
  for (std::size_t i = 0; i < timers.size(); ++i)
    order.insert(order.end(), plans.emplace_back(plan_for(timers[i], options)).repetitions, i);
  std::ranges::shuffle(order, std::mt19937(std::random_device()()));
  std::vector<std::vector<double>> seconds(timers.size());
  for (const std::size_t i : order) {
    if (plans[i].warms) timers[i](1);
    seconds[i].push_back(timers[i](plans[i].calls) / static_cast<double>(plans[i].calls));
  }

  std::vector<Measurement> measurements;
  for (std::size_t i = 0; i < timers.size(); ++i) {
    measurements.push_back(summarize(seconds[i]));
    measurements.back().calls = plans[i].calls;
  }
  return measurements;
}

}  // namespace tirproof::detail::bench
