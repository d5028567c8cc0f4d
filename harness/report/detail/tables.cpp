#include "harness/report/detail/tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>

namespace tirproof::detail::report {

std::string figure_text(double value) {
  if (value == 0 || !std::isfinite(value)) return fmt::format("{}", value);
  // 0.9996 rounds to 1.00, which has a decimal fewer.
  const int decimals = 2 - static_cast<int>(std::floor(std::log10(std::abs(value) / 0.9995)));
  return fmt::format("{:.{}f}", value, std::clamp(decimals, 0, 9));
}

Cell figure_cell(double value) {
  Cell cell = figure_text(value);
  cell.value = value;
  return cell;
}

std::string margin_text(const Cell& cell) {
  if (!cell.interval || !cell.value) return "";
  const double margin = std::max(cell.interval->high - *cell.value, *cell.value - cell.interval->low);
  return fmt::format("±{:.0f}%", std::max(1.0, std::ceil(100 * margin / *cell.value - 1e-9)));
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string listed(const std::vector<std::string>& names) {
  if (names.size() < 2) return names.empty() ? "" : names[0];
  return fmt::format("{} and {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

std::string one_line(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return line;
}

std::string Slugs::of(std::string_view text) {
  constexpr std::size_t kLongest = 100;
  std::string slug;
  for (const unsigned char c : text.substr(0, kLongest)) {
    if (c < 0x80 && std::isalnum(c) != 0) {
      slug += static_cast<char>(std::tolower(c));
    } else if (!slug.empty() && !slug.ends_with('-')) {
      slug += '-';
    }
  }
  if (slug.ends_with('-')) slug.pop_back();
  if (slug.empty()) slug = "table";
  const int uses = ++uses_[slug];
  if (uses == 1) return slug;
  std::string numbered = fmt::format("{}-{}", slug, uses);
  while (++uses_[numbered] > 1) numbered += "-2";
  return numbered;
}

std::vector<Span> spans_of(const std::vector<Column>& columns) {
  std::vector<Span> spans;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (spans.empty() || spans.back().machine != columns[i].machine)
      spans.push_back({i, 0, columns[i].machine});
    ++spans.back().count;
  }
  if (spans.size() == 1 && spans[0].machine.empty()) spans.clear();
  return spans;
}

bool has_intervals(const Table& table, std::size_t column) {
  return std::ranges::any_of(table.rows, [&](const Row& row) { return row[column].interval.has_value(); });
}

}  // namespace tirproof::detail::report
