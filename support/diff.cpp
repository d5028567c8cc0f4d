#include "support/diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <dtl/dtl.hpp>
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

std::vector<Edit> edits_between(const Lines& before, const Lines& after) {
  dtl::Diff<std::string_view> diff(unindented(before), unindented(after), /*deleteFirst=*/true);
  diff.compose();
  std::vector<Edit> edits;
  std::size_t old_line = 0, new_line = 0;
  for (const auto& [line, edit] : diff.getSes().getSequence()) {
    if (edit.type == dtl::SES_COMMON) ++old_line;
    edits.push_back(edit.type == dtl::SES_DELETE
                        ? Edit{'-', before[old_line++]}
                        : Edit{edit.type == dtl::SES_ADD ? '+' : ' ', after[new_line++]});
  }
  return edits;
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
