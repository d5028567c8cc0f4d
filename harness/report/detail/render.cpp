// A report in each format. Whatever a user named stays text in all of them.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include "harness/report/report.h"
#include "support/add_new.h"
#include "support/junit.h"

namespace tirproof::detail::report {
namespace {

using Row = std::vector<std::string>;
using Escape = std::string (*)(std::string_view);

Table without_empty_columns(Table table) {
  for (std::size_t column = table.columns.size(); column-- > 0 && !table.rows.empty();) {
    if (!std::ranges::all_of(table.rows, [&](const Row& row) { return row[column].empty(); })) continue;
    table.columns.erase(table.columns.begin() + static_cast<std::ptrdiff_t>(column));
    for (Row& row : table.rows) row.erase(row.begin() + static_cast<std::ptrdiff_t>(column));
  }
  return table;
}

Row header_of(const Table& table) {
  Row header;
  for (const Column& column : table.columns) header.push_back(column.name);
  return header;
}

std::string joined(Row row, Escape escape, std::string_view separator) {
  for (std::string& cell : row) cell = escape(cell);
  return fmt::format("{}", fmt::join(row, separator));
}

std::string one_line(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  return line;
}

std::string terminal(const Report& report) {
  std::string text;
  for (const std::string& note : report.notes) text += one_line(note) + "\n";
  for (const Table& table : report.tables) {
    std::vector<Row> rows = table.rows;
    rows.insert(rows.begin(), header_of(table));
    std::vector<std::size_t> widths(table.columns.size());
    for (const Row& row : rows) {
      for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
    }
    text += fmt::format("{}{}\n", text.empty() ? "" : "\n", one_line(table.title));
    for (const Row& row : rows) {
      std::string line;
      for (std::size_t i = 0; i < row.size(); ++i)
        line += fmt::format(fmt::runtime(table.columns[i].numeric ? "  {:>{}}" : "  {:<{}}"),
                            one_line(row[i]), widths[i]);
      text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
    }
    for (const std::string& note : table.notes) text += fmt::format("  {}\n", one_line(note));
  }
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

std::string markdown(const Report& report) {
  std::string text;
  for (const std::string& note : report.notes) text += escape_markdown(note) + "\n\n";
  for (const Table& table : report.tables) {
    text += fmt::format("## {}\n\n| {} |\n|", escape_markdown(table.title),
                        joined(header_of(table), escape_markdown, " | "));
    for (const Column& column : table.columns) text += column.numeric ? "--:|" : "---|";
    for (const Row& row : table.rows) text += fmt::format("\n| {} |", joined(row, escape_markdown, " | "));
    text += "\n\n";
    for (const std::string& note : table.notes) text += escape_markdown(note) + "\n\n";
  }
  return text.substr(0, text.size() - 1);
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

// One rectangle, with the columns of all the tables.
std::string csv(const Report& report) {
  Row header = {"table"};
  for (const Table& table : report.tables) add_new(header, header_of(table));
  std::string text = joined(header, escape_csv, ",") + "\n";
  for (const Table& table : report.tables) {
    for (const Row& row : table.rows) {
      Row wide(header.size());
      wide[0] = table.title;
      for (std::size_t i = 0; i < row.size(); ++i)
        wide[static_cast<std::size_t>(std::ranges::find(header, table.columns[i].name) - header.begin())] =
            row[i];
      text += joined(wide, escape_csv, ",") + "\n";
    }
  }
  return text;
}

std::string escape_latex(std::string_view text) {
  std::string escaped;
  for (const char c : one_line(text)) {
    switch (c) {
    case '\\': escaped += "\\textbackslash{}"; break;
    case '~': escaped += "\\textasciitilde{}"; break;
    case '^': escaped += "\\textasciicircum{}"; break;
    case '<': escaped += "\\textless{}"; break;
    case '>': escaped += "\\textgreater{}"; break;
    case '|': escaped += "\\textbar{}"; break;
    // After `\\`, either would be read as its option.
    case '[':
    case '*': escaped += {'{', c, '}'}; break;
    default:
      if (std::string_view("&%$#_{}").find(c) != std::string_view::npos) escaped += '\\';
      escaped += c;
    }
  }
  return escaped;
}

std::string latex(const Report& report) {
  std::string text = "% Needs \\usepackage{booktabs}\n";
  for (const std::string& note : report.notes) text += fmt::format("% {}\n", escape_latex(note));
  for (const Table& table : report.tables) {
    text += fmt::format(
        "\n\\begin{{table*}}\n\\centering\\footnotesize\n\\caption{{{}. {}}}\n\\begin{{tabular}}{{",
        escape_latex(table.title), joined(table.notes, escape_latex, "; "));
    for (const Column& column : table.columns) text += column.numeric ? 'r' : 'l';
    text += fmt::format("}}\n\\toprule\n{} \\\\\n\\midrule\n", joined(header_of(table), escape_latex, " & "));
    for (const Row& row : table.rows) text += joined(row, escape_latex, " & ") + " \\\\\n";
    text += "\\bottomrule\n\\end{tabular}\n\\end{table*}\n";
  }
  return text;
}

constexpr std::string_view kPageHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>tirproof report</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
h2 { font-size: 1.1rem; margin: 2rem 0 .4rem }
p, figcaption { color: #555; font-size: .85rem }
figure { margin: 2rem 0 }
svg { max-width: 100%; height: auto }
div { overflow-x: auto }
table { border-collapse: collapse; font-size: .85rem; font-variant-numeric: tabular-nums; border-block: 2px solid #222 }
th, td { padding: .15rem .6rem; text-align: left }
td { white-space: nowrap }
th { border-bottom: 1px solid #222; vertical-align: bottom }
tr:nth-child(even) { background: #f4f6f8 }
.number { text-align: right }
</style>
<h1>tirproof report</h1>
)";

std::string html(const Report& report) {
  std::string text(kPageHead);
  for (const std::string& note : report.notes) text += fmt::format("<p>{}</p>\n", escape_markup(note));
  for (const Figure& figure : report.figures)
    text += fmt::format("<figure>\n<figcaption>{}</figcaption>\n{}</figure>\n", escape_markup(figure.caption),
                        figure.svg);
  for (const Table& table : report.tables) {
    const auto add_row = [&](const Row& row, std::string_view tag) {
      text += "<tr>";
      for (std::size_t i = 0; i < row.size(); ++i)
        text += fmt::format("<{0}{1}>{2}</{0}>", tag, table.columns[i].numeric ? " class=\"number\"" : "",
                            escape_markup(row[i]));
      text += "</tr>\n";
    };
    text += fmt::format("<h2>{}</h2>\n<div><table>\n", escape_markup(table.title));
    add_row(header_of(table), "th");
    for (const Row& row : table.rows) add_row(row, "td");
    text += "</table></div>\n";
    for (const std::string& note : table.notes) text += fmt::format("<p>{}</p>\n", escape_markup(note));
  }
  return text + "</html>\n";
}

}  // namespace

std::string render(const Report& report, Format format) {
  Report shown = report;
  for (Table& table : shown.tables) table = without_empty_columns(std::move(table));
  switch (format) {
  case Format::Markdown: return markdown(shown);
  case Format::Csv: return csv(shown);
  case Format::Latex: return latex(shown);
  case Format::Html: return html(shown);
  case Format::Terminal: break;
  }
  return terminal(shown);
}

}  // namespace tirproof::detail::report
