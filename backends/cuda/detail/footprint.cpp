#include "backends/cuda/detail/footprint.h"

#include <algorithm>

#include "backends/cuda/detail/kernel.h"
#include "ir/core/indices.h"

namespace tirproof::detail::cuda {
namespace {

constexpr std::int64_t kMostTouches = 1 << 18;
constexpr int kNobody = -1;
constexpr int kSeveral = -2;

}  // namespace

Footprint::Footprint(Expr element, bool writes, bool by_warp, std::vector<VarRange> ranges,
                     std::vector<Expr> guards)
    : element_(std::move(element)),
      writes_(writes),
      by_warp_(by_warp),
      ranges_(std::move(ranges)),
      guards_(std::move(guards)) {}

bool Footprint::for_each_touch(const std::function<bool(std::size_t, int)>& on_touch) const {
  const auto cells = element_count(element_.buffer()).as_int();
  if (by_warp_ || !cells) return false;
  const Expr cell = flat_index(element_.buffer(), element_.args());
  std::vector<Var> vars;
  std::vector<std::int64_t> extents;
  std::int64_t touches = 1, threads = 1;
  for (std::size_t i = 0; i < ranges_.size(); ++i) {
    if (i >= kThreadDimensions && !uses(cell, ranges_[i].var)) continue;
    const std::int64_t extent = ranges_[i].range.extent.as_int().value_or(0);
    if (extent < 1 || extent > kMostTouches / touches) return false;
    vars.push_back(ranges_[i].var);
    extents.push_back(extent);
    touches *= extent;
    if (i < kThreadDimensions) threads = touches;
  }
  std::vector<std::int64_t> values(vars.size());
  const std::function<std::optional<std::int64_t>(const Var&)> value_of = [&](const Var& var) {
    const auto found = std::ranges::find(vars, var.node(), &Expr::node);
    return found == vars.end() ? std::nullopt : std::optional(values[found - vars.begin()]);
  };
  // A guard that cannot be evaluated may hold.
  std::vector<Expr> guards = guards_;
  std::erase_if(guards, [&](const Expr& guard) { return !evaluate_integer(guard, value_of); });
  for (std::int64_t touch = 0; touch < touches; ++touch) {
    if (std::ranges::none_of(guards,
                             [&](const Expr& guard) { return evaluate_integer(guard, value_of) == 0; })) {
      const auto place = evaluate_integer(cell, value_of);
      if (!place) return false;
      if (*place >= 0 && *place < *cells && !on_touch(*place, static_cast<int>(touch % threads)))
        return false;
    }
    for (std::size_t i = 0; i < values.size() && ++values[i] == extents[i]; ++i) values[i] = 0;
  }
  return true;
}

bool Footprint::crosses_threads(const Footprint& other) const {
  const auto is_one = [](const VarRange& axis) { return axis.range.extent.is_int(1); };
  if (std::all_of(ranges_.begin(), ranges_.begin() + kThreadDimensions, is_one)) return false;
  if (other.by_warp_) return true;
  if (!owners_) {
    std::vector<int>& owners = owners_.emplace();
    owners.assign(
        std::clamp<std::int64_t>(element_count(element_.buffer()).as_int().value_or(0), 0, kMostTouches),
        kNobody);
    const bool known = for_each_touch([&](std::size_t cell, int thread) {
      if (cell >= owners.size()) return false;
      owners[cell] = owners[cell] == kNobody || owners[cell] == thread ? thread : kSeveral;
      return true;
    });
    if (!known) owners.clear();
  }
  const std::vector<int>& owners = *owners_;
  return owners.empty() || !other.for_each_touch([&](std::size_t cell, int thread) {
    return cell >= owners.size() || owners[cell] == kNobody || owners[cell] == thread;
  });
}

}  // namespace tirproof::detail::cuda
