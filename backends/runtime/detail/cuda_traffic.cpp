#include "backends/runtime/detail/cuda_traffic.h"

#include <algorithm>
#include <bit>
#include <span>

namespace tirproof::detail::simulator {
namespace {

constexpr std::size_t kBanks = 32;
constexpr std::size_t kBankBytes = 4;
constexpr std::size_t kSectorBytes = 32;

using Addresses = std::vector<std::uintptr_t>;

/// The distinct units of `unit` bytes that the n-th accesses of these lanes touch.
Addresses units_of(std::span<const Addresses> lanes, std::size_t n, std::size_t bytes, std::size_t unit) {
  Addresses units;
  for (const Addresses& lane : lanes) {
    for (std::size_t at = 0; n < lane.size() && at < bytes; at += unit)
      units.push_back((lane[n] + at) / unit);
  }
  std::ranges::sort(units);
  units.erase(std::unique(units.begin(), units.end()), units.end());
  return units;
}

}  // namespace

void TrafficLog::flush() {
  for (const auto& [key, lanes] : requests_) {
    const auto [warp, site, shared, bytes] = key;
    const std::size_t requests = std::ranges::max_element(lanes, {}, &Addresses::size)->size();
    // Shared memory serves 8-byte accesses by half warps, and 16-byte ones by quarters.
    const std::size_t together = kLanes / std::clamp<std::size_t>(std::bit_floor(bytes) / kBankBytes, 1, 4);
    for (std::size_t n = 0; n < requests; ++n) {
      if (!shared) {
        ++totals_.global_requests;
        totals_.sectors += units_of(lanes, n, bytes, kSectorBytes).size();
        totals_.least_sectors += (units_of(lanes, n, bytes, bytes).size() * bytes - 1) / kSectorBytes + 1;
        continue;
      }
      for (std::size_t first = 0; first < kLanes; first += together) {
        std::array<std::uint64_t, kBanks> words{};
        for (const std::uintptr_t word : units_of({&lanes[first], together}, n, bytes, kBankBytes))
          ++words[word % kBanks];
        totals_.shared_passes += std::ranges::max(words);
        totals_.least_shared_passes += std::min<std::uint64_t>(std::ranges::max(words), 1);
      }
    }
  }
  requests_.clear();
}

}  // namespace tirproof::detail::simulator
