#include "support/document.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace tirproof::detail {
namespace {

// To Python a form feed is a space, and no editor types one.
constexpr std::string_view kCellLabel = "\f# cell ";
constexpr std::string_view kPartLabel = "\n\f# part ";

int cell_opened_by(std::string_view line) {
  const std::size_t label = line.rfind(kCellLabel);
  int cell = 0;
  if (label != std::string_view::npos)
    std::from_chars(line.data() + label + kCellLabel.size(), line.data() + line.size(), cell);
  return cell;
}

}  // namespace

std::string cell_opening(int cell, std::string_view statement) {
  return fmt::format("{}{}{}", statement, kCellLabel, cell);
}

CellLine cell_line(const SourcePos& pos) {
  if (!pos || cell_opened_by(pos.file->line(1)) == 0) return {0, pos.line};
  for (int line = pos.line; line > 0; --line) {
    if (const int cell = cell_opened_by(pos.file->line(line))) return {cell, pos.line - line};
  }
  return {0, pos.line};
}

std::string short_line(const SourcePos& pos) {
  const auto [cell, line] = cell_line(pos);
  return cell == 0 ? std::to_string(line) : fmt::format("cell {}:{}", cell, line);
}

std::string line_name(const SourcePos& pos) {
  const auto [cell, line] = cell_line(pos);
  return cell == 0 ? fmt::format("line {}", line) : fmt::format("cell {}, line {}", cell, line);
}

Source with_part(const Source& source, std::string_view part) {
  if (part == part_of(source)) return source;
  return source_from_text(
      fmt::format("{}{}{}", text_without_part(source), part.empty() ? "" : kPartLabel, part), source->name());
}

std::string_view part_of(const Source& source) {
  std::string_view rest = std::string_view(source->text()).substr(text_without_part(source).size());
  rest.remove_prefix(std::min(kPartLabel.size(), rest.size()));
  return rest.substr(0, rest.find('\n'));
}

std::string_view text_without_part(const Source& source) {
  const std::string_view text = source->text();
  // A copy that was made line by line ends its last line too.
  const std::size_t last = text.substr(0, text.size() - (text.ends_with('\n') ? 1 : 0)).rfind('\n');
  return last != std::string_view::npos && text.substr(last).starts_with(kPartLabel) ? text.substr(0, last)
                                                                                     : text;
}

}  // namespace tirproof::detail
