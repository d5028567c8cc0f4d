#include "verify/detail/refute/samples.h"

#include <algorithm>
#include <random>
#include <set>
#include <utility>

namespace tirproof::detail::refute {
namespace {

using interp::Slice;
using Cell = std::pair<Buffer, Shape>;

constexpr std::int64_t kStepsOfSeeking = 200'000;

/// The first cell, other than those seen, that an instance named by the slice stores to.
std::optional<Cell> first_chosen(const Runner& runner, Slice slice, const std::set<Cell>& seen) {
  std::optional<Cell> found;
  const auto on_chosen = [&](const Buffer& buffer, const Shape& element) {
    if (!seen.contains({buffer, element})) found = {buffer, element};
    return found.has_value();
  };
  runner.execute(
      {.max_steps = kStepsOfSeeking, .tolerate = [](const Fault&) { return true; }, .on_chosen = on_chosen},
      &slice);
  return found;
}

std::optional<Sample> as_sample(const Runner& runner, const Cell& cell) {
  const std::vector<Param>& params = runner.function().params;
  const auto param =
      static_cast<std::size_t>(std::ranges::find(params, cell.first, &Param::buffer) - params.begin());
  if (param == params.size() || !runner.plan().writes(param)) return std::nullopt;
  const Layout& layout = runner.layout(param);
  if (!interp::is_inside(cell.second, layout.shape())) return std::nullopt;
  const std::optional<std::int64_t> index = layout.to_before(interp::flatten(cell.second, layout.shape()));
  return index ? std::optional(Sample{param, {*index}}) : std::nullopt;
}

bool names_cell(const CounterexampleHint& hint) {
  const auto is_negative = [](std::int64_t index) { return index < 0; };
  return hint.buffer && hint.buffer->rank() == hint.element.size() &&
         std::ranges::none_of(hint.element, is_negative);
}

}  // namespace

Slice slice_of(const CounterexampleHint& hint) {
  Slice slice;
  for (const auto& [statement, loops] : hint.instances) slice.pins.push_back({statement, loops});
  if (names_cell(hint)) {
    slice.cells[hint.buffer.get()].add(hint.element);
    // Without instances, any copy of the buffer may be the one meant.
    if (slice.pins.empty()) slice.target = hint.buffer;
  }
  return slice;
}

std::optional<Sample> follow_to_output(const Runner& runner, const CounterexampleHint& hint) {
  constexpr std::size_t kMaxStages = 256;
  std::set<Cell> seen;
  std::optional<Cell> cell;
  if (names_cell(hint)) cell = {hint.buffer, hint.element};
  if (cell && as_sample(runner, *cell)) return as_sample(runner, *cell);
  if (!hint.instances.empty()) {
    if (auto stored = first_chosen(runner, {.pins = slice_of(hint).pins}, seen)) cell = std::move(stored);
  }
  while (cell && seen.size() < kMaxStages) {
    if (std::optional<Sample> sample = as_sample(runner, *cell)) return sample;
    seen.insert(*cell);
    cell = first_chosen(runner, {.source = cell->first, .source_element = cell->second}, seen);
  }
  return std::nullopt;
}

std::vector<Sample> first_written(const Runner& runner) {
  std::vector<Sample> samples;
  visit(runner.function().body, [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    if (!store || std::ranges::count(runner.function().params, store->buffer, &Param::buffer) == 0) return;
    const std::optional<Cell> cell = first_chosen(runner, {.pins = {{stmt}}}, {});
    if (const std::optional<Sample> sample = cell ? as_sample(runner, *cell) : std::nullopt)
      samples.push_back(*sample);
  });
  return samples;
}

std::vector<Sample> lines_through(std::size_t param, const Shape& shape, std::int64_t count,
                                  std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto below = [&](std::int64_t extent) {
    return static_cast<std::int64_t>(random() % static_cast<std::uint64_t>(extent));
  };
  std::vector<Sample> samples;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    Shape element;
    for (const std::int64_t extent : shape) element.push_back(below(extent));
    // A run of neighbours meets every place in a tile, and costs less than as many scattered elements.
    const std::int64_t length = std::min(count, shape[axis]), start = below(shape[axis] - length + 1);
    Sample& sample = samples.emplace_back(Sample{param});
    for (std::int64_t i = 0; i < length; ++i) {
      element[axis] = i + 1 == length && length > 1 ? shape[axis] - 1 : start + i;
      sample.indices.push_back(interp::flatten(element, shape));
    }
  }
  return samples;
}

}  // namespace tirproof::detail::refute
