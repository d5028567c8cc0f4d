#include "support/error.h"

#include <fmt/format.h>

#include <unicode/utf8.h>
#include <algorithm>
#include "support/text.h"

namespace tirproof {
namespace {

std::string describe(const std::string& cause, const SourcePos& pos) {
  if (!pos) return cause;
  // TVM prints lines of thousands of characters, so show only what is near the caret.
  constexpr std::size_t kContext = 80;
  const std::string_view line = pos.file->line(pos.line);
  const std::size_t caret = std::min<std::size_t>(std::max(pos.column, 1) - 1, line.size());
  std::size_t begin = caret > kContext ? caret - kContext : 0;
  std::size_t end = std::min(line.size(), caret + kContext);
  while (begin < caret && U8_IS_TRAIL(line[begin])) ++begin;
  while (end > caret && end < line.size() && U8_IS_TRAIL(line[end])) --end;

  const auto characters = [&](std::size_t from) {
    return detail::count_characters(line.substr(from, caret - from));
  };
  std::string shown(line.substr(begin, end - begin));
  std::replace_if(shown.begin(), shown.end(), [](unsigned char c) { return c < ' '; }, ' ');
  const std::string_view lead = begin > 0 ? "..." : "";
  return fmt::format("{}:{}: {}\n  {}{}{}\n  {}^", pos.file_and_line(), characters(0) + 1, cause, lead, shown,
                     end < line.size() ? "..." : "", std::string(lead.size() + characters(begin), ' '));
}

}  // namespace

Error::Error(std::string cause, SourcePos pos)
    : std::runtime_error(describe(cause, pos)), cause_(std::move(cause)), pos_(std::move(pos)) {}

}  // namespace tirproof
