// Faults that are broken dependences: one that an unordered loop carries, and one that AFTER reverses.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "ir/core/combiner.h"
#include "verify/detail/refute/explain.h"

namespace tirproof::detail::refute {
namespace {

using Coordinates = std::vector<std::pair<std::string, std::int64_t>>;
using Write = Provenance::Write;

constexpr int kNone = Provenance::kEntry;

const char* dependence_name(bool first_writes, bool second_writes) {
  return !first_writes ? "an anti" : second_writes ? "an output" : "a flow";
}

/// Over the leading coordinates that both have.
std::string distance_text(const Coordinates& from, const Coordinates& to) {
  std::vector<std::string> names;
  Shape distance;
  for (std::size_t i = 0; i < std::min(from.size(), to.size()) && from[i].first == to[i].first; ++i) {
    names.push_back(from[i].first);
    distance.push_back(to[i].second - from[i].second);
  }
  if (names.empty()) return {};
  return fmt::format(", at distance ({}) over ({})", fmt::join(distance, ", "), fmt::join(names, ", "));
}

/// The same store in both programs: by its block, its buffer and its coordinates, in any order of loops.
std::map<std::pair<std::string, Coordinates>, int> identities(const Provenance& run) {
  std::map<std::pair<std::string, Coordinates>, int> numbers;
  std::map<const StmtNode*, std::string> names;
  for (int number = 0; number < std::ssize(run.writes()); ++number) {
    const Write& write = run.writes()[number];
    std::string& name = names[write.statement.node()];
    if (name.empty())
      name = fmt::format("{} {} {}", write.block ? write.block->name : "", write.buffer->name,
                         to_string(write.store().value));
    Coordinates coordinates = run.coordinates(number);
    std::ranges::sort(coordinates);
    const auto [entry, is_new] = numbers.emplace(std::pair(name, std::move(coordinates)), number);
    if (!is_new) entry->second = kNone;
  }
  return numbers;
}

/// The steps of a reduction may run in any order.
bool commute(const Write& a, const Write& b) {
  const Store& store = a.store();
  return a.statement.same_as(b.statement) && a.index == b.index &&
         graph::as_accumulation(store.value, make_load(store.buffer, store.indices));
}

class Reversals {
public:
  Reversals(const Provenance& before, const Provenance& after)
      : before_(before),
        after_(after),
        in_after_(before.writes().size(), kNone),
        in_before_(after.writes().size(), kNone) {
    const auto old = identities(before);
    for (const auto& [identity, number] : identities(after)) {
      const auto match = old.find(identity);
      if (number == kNone || match == old.end() || match->second == kNone) continue;
      in_before_[number] = match->second;
      in_after_[match->second] = number;
    }
  }

  std::vector<std::string> first() const {
    for (int now = 0; now < std::ssize(after_.writes()); ++now) {
      const int old = in_before_[now];
      if (old == kNone || after_.writes()[now].uses == 0) continue;
      const auto &old_reads = before_.writes()[old].reads, &new_reads = after_.writes()[now].reads;
      for (std::size_t i = 0; i < std::min(old_reads.size(), new_reads.size()); ++i) {
        const Provenance::Read& read = old_reads[i];
        if (read.index != new_reads[i].index || read.buffer->name != new_reads[i].buffer->name) continue;
        const int wanted = read.writer,
                  got = new_reads[i].writer == kNone ? kNone : in_before_[new_reads[i].writer];
        if (is_reversed(wanted, old)) return describe(wanted, true, old, false, read);
        if (is_reversed(old, got)) return describe(old, false, got, true, read);
        if (is_reversed(got, wanted)) return describe(got, true, wanted, true, read);
      }
    }
    const int got = after_.last() == kNone ? kNone : in_before_[after_.last()];
    if (!is_reversed(got, before_.last())) return {};
    const Write& last = before_.writes()[got];
    return describe(got, true, before_.last(), true, {last.buffer, last.index, kNone});
  }

private:
  /// Both are numbered as in BEFORE.
  bool is_reversed(int first, int second) const {
    if (first == kNone || second == kNone || first >= second || in_after_[second] == kNone) return false;
    return in_after_[second] < in_after_[first] &&
           !commute(before_.writes()[first], before_.writes()[second]);
  }

  std::vector<std::string> describe(int first, bool first_writes, int second, bool second_writes,
                                    const Provenance::Read& cell) const {
    const auto access = [&](const Provenance& run, int number, bool writes) {
      return fmt::format("{} it{}{}", writes ? "writes" : "reads", coordinates_text(run.coordinates(number)),
                         place_text(run.writes()[number].statement.pos()));
    };
    return {fmt::format("{} dependence on {} is reversed{}", dependence_name(first_writes, second_writes),
                        before_.cell_name(cell.buffer, cell.index),
                        distance_text(before_.coordinates(first), before_.coordinates(second))),
            fmt::format("BEFORE {} and then {}", access(before_, first, first_writes),
                        access(before_, second, second_writes)),
            fmt::format("AFTER {} and then {}", access(after_, in_after_[second], second_writes),
                        access(after_, in_after_[first], first_writes))};
  }

  const Provenance& before_;
  const Provenance& after_;
  std::vector<int> in_after_;
  std::vector<int> in_before_;
};

}  // namespace

std::vector<std::string> explain_race(const interp::Outcome& outcome) {
  const std::vector<Instance>& instances = outcome.fault->instances;
  if (instances.size() != 2) return {};
  return {fmt::format("there is {} dependence on {} across {}{}",
                      dependence_name(outcome.first_writes, outcome.second_writes), outcome.fault->buffer,
                      outcome.across, distance_text(instances[0].iteration, instances[1].iteration))};
}

std::vector<std::string> explain_reversal(const Provenance& before, const Provenance& after) {
  return Reversals(before, after).first();
}

std::string coordinates_text(const Coordinates& coordinates) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : coordinates) parts.push_back(fmt::format("{} = {}", name, value));
  return parts.empty() ? "" : fmt::format(" at {}", fmt::join(parts, ", "));
}

}  // namespace tirproof::detail::refute
