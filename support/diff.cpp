#include "support/diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <span>

namespace tirproof::detail {
namespace {

using Lines = std::span<const std::string_view>;

struct Edit {
  char mark;
  std::string_view line;
};

bool alike(std::string_view a, std::string_view b) {
  const auto unindented = [](std::string_view line) {
    return line.substr(std::min(line.find_first_not_of(' '), line.size()));
  };
  return unindented(a) == unindented(b);
}

// By longest common subsequence. Past a table of 16 million cells, every line counts as changed.
void align(Lines before, Lines after, std::vector<Edit>& edits) {
  const std::size_t width = after.size() + 1;
  const bool affordable = (before.size() + 1) * width <= std::size_t{1} << 24;
  std::vector<std::uint16_t> common(affordable ? (before.size() + 1) * width : 0);
  for (std::size_t i = affordable ? before.size() : 0; i-- > 0;) {
    for (std::size_t j = after.size(); j-- > 0;) {
      common[i * width + j] = alike(before[i], after[j])
                                  ? common[(i + 1) * width + j + 1] + 1
                                  : std::max(common[(i + 1) * width + j], common[i * width + j + 1]);
    }
  }
  std::size_t i = 0;
  std::size_t j = 0;
  while (affordable && i < before.size() && j < after.size()) {
    if (alike(before[i], after[j])) {
      edits.push_back({' ', after[j++]});
      ++i;
    } else if (common[(i + 1) * width + j] >= common[i * width + j + 1]) {
      edits.push_back({'-', before[i++]});
    } else {
      edits.push_back({'+', after[j++]});
    }
  }
  for (; i < before.size(); ++i) edits.push_back({'-', before[i]});
  for (; j < after.size(); ++j) edits.push_back({'+', after[j]});
}

}  // namespace

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    lines.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

std::string unified_diff(std::string_view before, std::string_view after) {
  std::vector<Edit> edits;
  align(split_lines(before), split_lines(after), edits);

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
