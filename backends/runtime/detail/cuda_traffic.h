// Counts bank conflicts and sectors. The simulator runs the lanes of a warp one at a time, so their accesses
// are logged, and the n-th that each lane makes at one place in the code are taken for one request.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "backends/runtime/cuda_simulator.h"
#include "backends/runtime/detail/cuda_machine.h"

namespace tirproof::detail::simulator {

class TrafficLog {
public:
  explicit TrafficLog(MemoryTraffic& totals) : totals_(totals) {}

  void record(unsigned thread, std::uintptr_t site, bool shared, std::uintptr_t address, std::size_t bytes) {
    requests_[{thread / kLanes, site, shared, bytes}][thread % kLanes].push_back(address);
  }
  /// Adds the log to the totals and empties it. All lanes are at one place, as at a barrier.
  void flush();

private:
  /// (warp, site, is shared, bytes)
  using Key = std::tuple<unsigned, std::uintptr_t, bool, std::size_t>;

  MemoryTraffic& totals_;
  std::map<Key, std::array<std::vector<std::uintptr_t>, kLanes>> requests_;
};

}  // namespace tirproof::detail::simulator
