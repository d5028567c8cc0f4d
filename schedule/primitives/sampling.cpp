// Sampling. Each step leaves its decision in its last argument, for the trace.
#include <algorithm>
#include <numeric>

#include "schedule/analysis/access.h"
#include "schedule/steps/primitive.h"

namespace tirproof::detail::sched {
namespace {

using Factors = std::vector<std::int64_t>;

// SplitMix64: the standard distributions differ between libraries, and a seed must mean one schedule.
std::uint64_t next_random(Call& call) {
  std::uint64_t bits = call.random_state += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

std::size_t random_below(Call& call, std::size_t count) { return next_random(call) % count; }

Value sample_categorical(Call& call) {
  const auto candidates = call.value("candidates").list_of<std::int64_t>();
  const auto weights = call.value("probs").list_of<double>();
  if (candidates.empty() || candidates.size() != weights.size())
    refuse("{} candidates need as many probabilities, and at least one; there are {}", candidates.size(),
           weights.size());
  if (call.value("decision").is_none()) {
    double left = std::accumulate(weights.begin(), weights.end(), 0.0) *
                  static_cast<double>(next_random(call) >> 11) * 0x1p-53;
    std::size_t chosen = 0;
    while (chosen + 1 < weights.size() && (left -= weights[chosen]) >= 0) ++chosen;
    call.value("decision") = static_cast<std::int64_t>(chosen);
  }
  const std::int64_t decision = call.integer("decision");
  if (decision < 0 || decision >= std::ssize(candidates))
    refuse("decision {} is no index into {} candidates", decision, candidates.size());
  return Sample{candidates[static_cast<std::size_t>(decision)]};
}

Factors prime_factors(std::int64_t number) {
  constexpr std::int64_t kLargestTried = 1 << 20;
  Factors primes;
  for (std::int64_t prime = 2; prime <= kLargestTried && prime * prime <= number; ++prime) {
    for (; number % prime == 0; number /= prime) primes.push_back(prime);
  }
  if (number > 1) primes.push_back(number);
  return primes;
}

constexpr std::int64_t kNoLimit = -1;
// TVM's factor for an extent that is not a constant.
constexpr std::int64_t kUnknownFactor = -1;

// Multiplies `number` into tiles[first...], keeping the last within `most_innermost`.
void scatter(Call& call, std::int64_t number, Factors& tiles, std::size_t first,
             std::int64_t most_innermost) {
  for (const std::int64_t prime : prime_factors(number)) {
    const std::size_t choices = tiles.size() - first;
    const bool innermost_full =
        most_innermost > kNoLimit && choices > 1 && tiles.back() * prime > most_innermost;
    tiles[first + random_below(call, choices - (innermost_full ? 1 : 0))] *= prime;
  }
}

// As in TVM, a decision that was made for another extent is repaired from the inside out.
Factors fitted(Factors tiles, std::int64_t extent) {
  for (std::size_t i = tiles.size() - 1; i > 0; --i) {
    if (tiles[i] <= 0) refuse("the factors of a decision must be positive, and one is {}", tiles[i]);
    if (extent % tiles[i] != 0) tiles[i] = extent;
    extent /= tiles[i];
  }
  tiles[0] = extent;
  return tiles;
}

Value sample_tiles(Call& call, const std::function<void(std::int64_t extent, Factors& tiles)>& draw) {
  constexpr std::int64_t kMostTiles = 64;
  const Site site = call.site("loop");
  const std::int64_t count = call.integer("n");
  if (count < 1 || count > kMostTiles) refuse("`n` must be from 1 to {}, and is {}", kMostTiles, count);
  Value& decision = call.value("decision");
  Factors tiles(static_cast<std::size_t>(count), 1);
  const auto extent = trip_count(site.loop()).as_int();
  if (!extent || *extent < 1) {
    tiles[0] = kUnknownFactor;
  } else if (decision.is_none()) {
    draw(*extent, tiles);
  } else {
    const Factors given = decision.list_of<std::int64_t>();
    if (given.size() != tiles.size())
      refuse("the decision has {} factors, but `n` is {}", given.size(), count);
    tiles = fitted(given, *extent);
  }
  decision = tiles;
  Value::List samples;
  for (const std::int64_t tile : tiles)
    samples.emplace_back(Sample{tile == kUnknownFactor ? Expr() : Expr(tile)});
  return samples;
}

Value sample_perfect_tile(Call& call) {
  return sample_tiles(call, [&](std::int64_t extent, Factors& tiles) {
    scatter(call, extent, tiles, 0, call.integer("max_innermost_factor"));
  });
}

Value sample_partitioned_tile(Call& call) {
  return sample_tiles(call, [&](std::int64_t extent, Factors& tiles) {
    const std::int64_t position = call.integer("partition_pos");
    const std::int64_t inner = call.integer("innerpart_factor");
    if (position < 0 || position >= std::ssize(tiles) || inner < 1 || extent % inner != 0)
      refuse("`partition_pos` must be below `n`, and `innerpart_factor` must divide the extent {}", extent);
    scatter(call, inner, tiles, static_cast<std::size_t>(position), kNoLimit);
    scatter(call, extent / inner, tiles, 0, kNoLimit);
  });
}

// The loops that all the block's consumers share, outermost first.
std::vector<Stmt> loops_around_consumers(const Function& function, const Site& block) {
  const std::vector<Stmt> consumers = consumers_of(block);
  if (consumers.empty()) return {};
  std::vector<Stmt> loops = find_again(function, consumers.front()).loops();
  const Site last = find_again(function, consumers.back());
  std::erase_if(loops, [&](const Stmt& loop) { return !last.is_within(loop); });
  return loops;
}

Value sample_compute_location(Call& call) {
  constexpr std::int64_t kInline = -2;
  constexpr std::int64_t kRoot = -1;
  const Site block = call.site("block");
  const std::vector<Stmt> loops = loops_around_consumers(call.function, block);
  if (call.value("decision").is_none()) {
    std::vector<std::int64_t> choices = {kRoot};
    const auto is_local = [&](const Region& region) { return !is_parameter(call.function, region.buffer); };
    if (std::ranges::all_of(block.block().writes, is_local) && !consumers_of(block).empty()) {
      if (!block.block().init && block.block().body.as<Store>() != nullptr) choices.push_back(kInline);
      for (std::size_t i = 0; i < loops.size(); ++i) {
        if (!loops[i].as<For>()->extent.is_int(1) && !block.is_within(loops[i]))
          choices.push_back(static_cast<std::int64_t>(i));
      }
    }
    call.value("decision") = choices[random_below(call, choices.size())];
  }
  std::int64_t decision = std::min<std::int64_t>(call.integer("decision"), std::ssize(loops) - 1);
  if (decision < kInline) decision = kRoot;
  call.value("decision") = decision;
  if (decision >= 0) return call.ref(loops[static_cast<std::size_t>(decision)]);
  if (decision == kRoot) return LoopRef{call.function.name, make_var("root"), LoopRef::Kind::Root};
  return LoopRef{call.function.name, make_var("inline"), LoopRef::Kind::Inline};
}

}  // namespace

Family sampling_primitives() {
  const Parameter count{"n", Takes::Int};
  const Parameter index{"decision", Takes::Int, Value(), Slot::Decision};
  const Parameter tiles{"decision", Takes::Ints, Value(), Slot::Decision};
  const Parameter position{"partition_pos", Takes::Int, 0};
  const Parameter inner{"innerpart_factor", Takes::Int, 1};
  return {
      {"sample_categorical",
       {{"candidates", Takes::Ints}, {"probs", Takes::Floats}, index},
       sample_categorical},
      {"sample_perfect_tile",
       {kLoop, count, {"max_innermost_factor", Takes::Int, 16}, tiles},
       sample_perfect_tile},
      {"sample_partitioned_tile", {kLoop, count, position, inner, tiles}, sample_partitioned_tile},
      {"sample_compute_location", {kBlock, index}, sample_compute_location},
  };
}

}  // namespace tirproof::detail::sched
