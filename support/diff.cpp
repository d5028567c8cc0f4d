#include "support/diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <span>

#include "support/text.h"

namespace tirproof::detail {
namespace {

using Lines = std::vector<std::string_view>;

struct Edit {
  char mark;
  std::string_view line;
};

Lines unindented(Lines lines) {
  for (std::string_view& line : lines) line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  return lines;
}

// Myers's algorithm. A path through the two texts keeps, removes or adds a line at each step. For each number
// of edits, and each number of those that are removals, only the path that has come furthest matters.
std::vector<Edit> edits_between(const Lines& before, const Lines& after) {
  const Lines old_lines = unindented(before), new_lines = unindented(after);
  // kept[edits][removals] is the number of lines that such a path has kept.
  std::vector<std::vector<std::uint32_t>> kept;
  const auto ends_in_removal = [&](std::size_t edits, std::size_t removals) {
    return removals == edits || (removals > 0 && kept[edits - 1][removals - 1] > kept[edits - 1][removals]);
  };
  const auto kept_at_last_edit = [&](std::size_t edits, std::size_t removals) {
    return edits == 0 ? 0 : kept[edits - 1][removals - ends_in_removal(edits, removals)];
  };

  std::size_t edits = 0, removals = 0;
  while (true) {
    if (removals == 0) kept.emplace_back();
    std::uint32_t same = kept_at_last_edit(edits, removals);
    const std::size_t additions = edits - removals;
    while (same + removals < before.size() && same + additions < after.size() &&
           old_lines[same + removals] == new_lines[same + additions]) {
      ++same;
    }
    kept.back().push_back(same);
    if (same + removals == before.size() && same + additions == after.size()) break;
    if (removals++ == edits) {
      ++edits;
      removals = 0;
    }
  }

  std::vector<Edit> path;
  for (;; --edits) {
    const std::size_t start = kept_at_last_edit(edits, removals), additions = edits - removals;
    for (std::size_t same = kept[edits][removals]; same > start; --same)
      path.push_back({' ', after[same + additions - 1]});
    if (edits == 0) return {path.rbegin(), path.rend()};
    path.push_back(ends_in_removal(edits, removals) ? Edit{'-', before[start + --removals]}
                                                    : Edit{'+', after[start + additions - 1]});
  }
}

}  // namespace

std::string unified_diff(std::string_view before, std::string_view after) {
  const std::vector<Edit> edits = edits_between(split_lines(before), split_lines(after));
  constexpr std::size_t kContext = 2;
  std::string text;
  bool skipped = false;
  for (std::size_t i = 0; i < edits.size(); ++i) {
    const std::size_t first = i - std::min(i, kContext);
    const auto near = std::span(edits).subspan(first, std::min(i + kContext + 1, edits.size()) - first);
    if (std::ranges::all_of(near, [](const Edit& edit) { return edit.mark == ' '; })) {
      skipped = !text.empty();
      continue;
    }
    if (skipped) text += "  ...\n";
    skipped = false;
    text += fmt::format("{} {}\n", edits[i].mark, edits[i].line);
  }
  return text;
}

}  // namespace tirproof::detail
