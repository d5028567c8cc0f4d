#include "harness/tune/detail/space/sampled.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "schedule/trace.h"
#include "support/json.h"

namespace tirproof::detail::tune {
namespace {

using Numbers = std::vector<std::int64_t>;

std::int64_t product_from(const Numbers& factors, std::int64_t first) {
  return std::accumulate(factors.begin() + first, factors.end(), std::int64_t{1}, std::multiplies());
}

/// Each factor from the innermost outwards is a divisor of what is left, and the outermost takes the rest.
Numbers choose_tiles(Space& space, const std::string& name, Numbers tiles, std::int64_t most_innermost) {
  std::int64_t left = product_from(tiles, 0);
  if (left < 1) return tiles;
  for (std::size_t i = tiles.size() - 1; i > 0; --i) {
    Numbers divisors;
    for (std::int64_t d = 1; d * d <= left; ++d)
      if (left % d == 0) divisors.insert(divisors.end(), {d, left / d});
    std::ranges::sort(divisors);
    divisors.erase(std::ranges::unique(divisors).begin(), divisors.end());
    if (i + 1 == tiles.size() && most_innermost > 0)
      std::erase_if(divisors, [&](std::int64_t d) { return d > most_innermost; });
    left /= tiles[i] = space.choose(fmt::format("{}.{}", name, i), divisors, std::gcd(tiles[i], left));
  }
  tiles[0] = left;
  return tiles;
}

Json choose_decision(Space& space, const std::string& name, const Instruction& step) {
  const std::vector<Value>& arguments = step.arguments;
  const auto integer = [&](std::size_t i) { return arguments[i].get<std::int64_t>(); };
  if (step.primitive == "sample_categorical") {
    const std::vector<double> weights = arguments[1].list_of<double>();
    Numbers possible;
    for (std::int64_t i = 0; i < std::ssize(weights); ++i)
      if (weights[i] > 0) possible.push_back(i);
    return space.choose(name, possible, integer(2));
  }
  if (step.primitive == "sample_compute_location")
    return space.choose(name, {-2, -1, 0, 1, 2, 3, 4, 5}, integer(1));
  const Numbers drawn = arguments.back().list_of<std::int64_t>();
  if (step.primitive == "sample_perfect_tile") return choose_tiles(space, name, drawn, integer(2));
  const Numbers tiles = choose_tiles(space, name, drawn, 0);
  const bool fits = integer(2) >= 0 && integer(2) < std::ssize(tiles) && integer(3) > 0 &&
                    product_from(tiles, integer(2)) % integer(3) == 0;
  return fits ? tiles : drawn;
}

}  // namespace

void apply_samples(Space& space, const Source& script) {
  Schedule drawn = space.schedule;
  const auto seed = space.overrides().find(kSeed);
  drawn.seed(seed != space.overrides().end() ? static_cast<std::uint64_t>(seed->second) : 0);
  apply_script(drawn, script);

  Json decisions = Json::array();
  for (std::size_t at = 0; at < drawn.trace().size(); ++at) {
    const Instruction& step = drawn.trace()[at];
    if (step.primitive.starts_with("sample_"))
      decisions.push_back({at, choose_decision(space, fmt::format("sample_{}", decisions.size() + 1), step)});
  }
  const auto is_overridden = [&](const Decision& decision) {
    return space.overrides().contains(decision.name);
  };
  if (std::ranges::none_of(space.decisions(), is_overridden)) {
    space.schedule = std::move(drawn);
    return;
  }
  Json trace = Json::parse(print_trace_json(drawn));
  trace[1] = decisions;
  apply_json(space.schedule, json_line(trace));
}

}  // namespace tirproof::detail::tune
