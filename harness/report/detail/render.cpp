// A report as plain text, and as data. Whatever a user named stays text in each format.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "harness/report/detail/tables.h"
#include "support/error.h"
#include "support/json.h"
#include "support/text.h"

namespace tirproof::detail::report {
namespace {

using Words = std::vector<std::string>;

bool has_best(const Table& table) {
  return std::ranges::any_of(table.rows,
                             [](const Row& row) { return std::ranges::any_of(row, &Cell::best); });
}

Table without_empty_columns(Table table) {
  for (std::size_t column = table.columns.size(); column-- > 0 && !table.rows.empty();) {
    if (!std::ranges::all_of(table.rows, [&](const Row& row) { return row[column].text.empty(); })) continue;
    table.columns.erase(table.columns.begin() + static_cast<std::ptrdiff_t>(column));
    for (Row& row : table.rows) row.erase(row.begin() + static_cast<std::ptrdiff_t>(column));
    if (column < table.key_columns) --table.key_columns;
  }
  return table;
}

Words remarks_of(const Table& table) {
  Words remarks = table.notes;
  if (!table.caption.empty()) remarks.insert(remarks.begin(), table.caption);
  return remarks;
}

std::string spaces(std::size_t width, std::string_view text) {
  return std::string(width - std::min(width, count_characters(text)), ' ');
}

/// The name and then the cells of a column, all of one width.
Words terminal_column(const Table& table, std::size_t column) {
  std::size_t margin = 0;
  for (const Row& row : table.rows) {
    margin = std::max(margin, count_characters(margin_text(row[column])));
  }
  Words cells = {one_line(table.columns[column].name)};
  for (const Row& row : table.rows) {
    std::string& text = cells.emplace_back(one_line(row[column].text));
    if (row[column].best) text.insert(0, "*");
    if (margin > 0) text += " " + margin_text(row[column]) + spaces(margin, margin_text(row[column]));
  }
  const std::size_t width = count_characters(std::ranges::max(cells, {}, count_characters));
  for (std::string& text : cells)
    text.insert(table.columns[column].numeric ? 0 : text.size(), spaces(width, text));
  return cells;
}

std::string terminal_table(const Table& table) {
  std::vector<Words> columns;
  for (std::size_t i = 0; i < table.columns.size(); ++i) columns.push_back(terminal_column(table, i));
  Words lines;
  for (const Span& span : spans_of(table.columns)) {
    std::string names;
    for (std::size_t i = 0; i < span.count; ++i) names += "  " + columns[span.first + i][0];
    const std::string heading = "  " + one_line(span.machine);
    for (std::string& cell : columns[span.first]) cell.insert(0, spaces(count_characters(heading), names));
    lines.resize(1);
    lines[0] += heading + spaces(count_characters(names), heading);
  }
  for (std::size_t row = 0; row <= table.rows.size(); ++row) {
    std::string& line = lines.emplace_back();
    for (const Words& column : columns) line += "  " + column[row];
  }
  for (const std::string& remark : remarks_of(table)) lines.push_back("  " + one_line(remark));
  std::string text = one_line(table.title) + "\n";
  for (const std::string& line : lines) text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  return text;
}

std::string terminal(const Report& report) {
  std::string text;
  for (const std::string& note : report.notes) text += one_line(note) + "\n";
  for (const Table& table : report.tables) text += (text.empty() ? "" : "\n") + terminal_table(table);
  return text;
}

std::string escape_markdown(std::string_view text) {
  std::string escaped;
  for (const char c : one_line(text)) {
    if (std::string_view("\\`*_[]<>|&~$#").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

std::string markdown_cell(const Cell& cell) {
  const std::string margin = margin_text(cell);
  return fmt::format("{0}{1}{0}{2}{3}", cell.best ? "**" : "", escape_markdown(cell.text),
                     margin.empty() ? "" : " ", margin);
}

std::string markdown(const Report& report) {
  std::string text;
  for (const std::string& note : report.notes) text += escape_markdown(note) + "\n\n";
  for (const Table& table : report.tables) {
    text += fmt::format("## {}\n\n|", escape_markdown(table.title));
    for (const Column& column : table.columns) {
      text += fmt::format(" {}{}{} |", escape_markdown(column.machine), column.machine.empty() ? "" : "<br>",
                          escape_markdown(column.name));
    }
    text += "\n|";
    for (const Column& column : table.columns) text += column.numeric ? "--:|" : "---|";
    for (const Row& row : table.rows) {
      text += "\n|";
      for (const Cell& cell : row) text += fmt::format(" {} |", markdown_cell(cell));
    }
    text += "\n\n";
    for (const std::string& remark : remarks_of(table)) text += escape_markdown(remark) + "\n\n";
  }
  return text.substr(0, text.size() - 1);
}

/// For programs: each column has a name of its own, and each end of an interval has a column.
Table flattened(const Table& table) {
  Table flat = table;
  flat.columns.clear();
  flat.rows.assign(table.rows.size(), {});
  Words taken = {"table"};
  const auto add = [&](std::string name, bool numeric, const auto& cell_of) {
    while (std::ranges::count(taken, name) != 0) name += "'";
    flat.columns.push_back({taken.emplace_back(name), numeric});
    for (std::size_t i = 0; i < table.rows.size(); ++i) flat.rows[i].push_back(cell_of(table.rows[i]));
  };
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const Column& column = table.columns[i];
    const std::string name = column.machine.empty() ? column.name : column.machine + ": " + column.name;
    add(name, column.numeric, [&](const Row& row) { return row[i].text == kAbsent ? Cell() : row[i]; });
    if (!has_intervals(table, i)) continue;
    add(name + " low", true,
        [&](const Row& row) { return row[i].interval ? figure_cell(row[i].interval->low) : Cell(); });
    add(name + " high", true,
        [&](const Row& row) { return row[i].interval ? figure_cell(row[i].interval->high) : Cell(); });
  }
  return flat;
}

// A spreadsheet runs a cell that starts as a formula does, unless an apostrophe comes first.
std::string escape_csv(std::string_view text) {
  std::string cell(text);
  char* end = nullptr;
  std::strtod(cell.c_str(), &end);
  if (cell.find_first_of("=+-@\t\r") == 0 && *end != '\0') cell.insert(0, "'");
  if (cell.find_first_of(",\"\n\r") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string csv_line(Words cells) {
  for (std::string& cell : cells) cell = escape_csv(cell);
  return fmt::format("{}\n", fmt::join(cells, ","));
}

// One rectangle, with the columns of all the tables.
std::string csv(const Report& report) {
  std::vector<Table> tables;
  Numbering<std::string> header;
  header.of("table");
  for (const Table& table : report.tables) {
    for (const Column& column : tables.emplace_back(flattened(table)).columns) header.of(column.name);
  }
  std::string text = csv_line(header.keys());
  for (const Table& table : tables) {
    for (const Row& row : table.rows) {
      Words wide(header.keys().size());
      wide[0] = table.title;
      for (std::size_t i = 0; i < row.size(); ++i) wide[header.of(table.columns[i].name)] = row[i].text;
      text += csv_line(wide);
    }
  }
  return text;
}

Json json_number(const Cell& cell) {
  const Json number =
      cell.value ? Json(*cell.value) : Json::parse(cell.text, nullptr, /*allow_exceptions=*/false);
  return number.is_number() ? number : Json();
}

Json json_table(const Table& table) {
  Json rows(table.rows.size(), Json::object());
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    // Some that stand to the right, such as a grid's "4x4", hold no number.
    const bool has_numbers = table.columns[i].numeric && std::ranges::any_of(table.rows, [&](const Row& row) {
                               return !json_number(row[i]).is_null();
                             });
    for (std::size_t k = 0; k < table.rows.size(); ++k) {
      const Cell& cell = table.rows[k][i];
      rows[k][table.columns[i].name] = has_numbers         ? json_number(cell)
                                       : cell.text.empty() ? Json()
                                                           : Json(cell.text);
    }
  }
  return {{"kind", table.kind}, {"title", table.title}, {"notes", remarks_of(table)}, {"rows", rows}};
}

std::string json_of(const Report& report) {
  Json tables = Json::array();
  for (const Table& table : report.tables) tables.push_back(json_table(flattened(table)));
  return json_line(make_record({{"passed", !report.alarming},
                                {"summary", report.summary},
                                {"notes", report.notes},
                                {"tables", tables}})) +
         "\n";
}

}  // namespace

std::string render(const Report& report, Format format, Width width) {
  Report shown = report;
  for (Table& table : shown.tables) {
    table = without_empty_columns(std::move(table));
    if (has_best(table) && format != Format::Json)
      table.caption += format == Format::Terminal ? " The best has a star." : " The best is in bold.";
  }
  switch (format) {
  case Format::Markdown: return markdown(shown);
  case Format::Csv: return csv(shown);
  case Format::Latex: return latex_of(shown, width);
  case Format::Html: return html_of(shown);
  case Format::Json: return json_of(shown);
  case Format::Svg:
    if (shown.figures.empty())
      throw InputError("these results make no plot: that takes a time and a baseline");
    return shown.figures[0].svg;
  case Format::Terminal: break;
  }
  return terminal(shown);
}

}  // namespace tirproof::detail::report
