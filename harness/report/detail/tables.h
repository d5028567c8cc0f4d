// What the makers of tables and their writers share.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "harness/report/report.h"

namespace tirproof::detail::report {

/// Stands where a system has no figure for a layer.
constexpr const char* kAbsent = "–";

/// Numbers each key in order of first use.
template <typename Key>
class Numbering {
public:
  std::size_t of(const Key& key) {
    const auto [entry, is_new] = numbers_.emplace(key, keys_.size());
    if (is_new) keys_.push_back(key);
    return entry->second;
  }
  const std::vector<Key>& keys() const { return keys_; }

private:
  std::map<Key, std::size_t> numbers_;
  std::vector<Key> keys_;
};

/// To three significant digits, and never with an exponent.
std::string figure_text(double value);
Cell figure_cell(double value);
/// "±2%": the further end of its interval, rounded up. Empty if it has none.
std::string margin_text(const Cell& cell);
/// "1 layer", "2 layers".
std::string counted(std::size_t count, std::string_view noun);
/// "a, b and c".
std::string listed(const std::vector<std::string>& names);
/// With a space for each control character.
std::string one_line(std::string_view text);

/// Makes names for files and labels: lower-case letters, digits and hyphens, and no two alike.
class Slugs {
public:
  std::string of(std::string_view text);

private:
  std::map<std::string, int> uses_;
};

/// Neighbouring columns with the same machine, or with none.
struct Span {
  std::size_t first = 0;
  std::size_t count = 0;
  std::string machine;
};

/// Empty if no column has a machine.
std::vector<Span> spans_of(const std::vector<Column>& columns);
bool has_intervals(const Table& table, std::size_t column);

std::string latex_of(const Report& report, Width width);
std::string html_of(const Report& report);

}  // namespace tirproof::detail::report
