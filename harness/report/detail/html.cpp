// A report as one page that needs no other file. Its styles reach only its own element, so a notebook can
// show it.
#include <fmt/format.h>

#include "harness/report/detail/tables.h"
#include "support/junit.h"

namespace tirproof::detail::report {
namespace {

constexpr std::string_view kPageHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>tirproof report</title>
<style>
.tirproof { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; max-width: 70rem; margin: 1rem auto; padding: .5rem 1rem; overflow-wrap: anywhere }
.tirproof h1 { font-size: 1.5rem }
.tirproof h2 { font-size: 1.1rem; margin: 2rem 0 .4rem }
.tirproof .note, .tirproof figcaption { color: #555; font-size: .85rem; margin: .4rem 0 }
.tirproof .alarm { border-left: 4px solid #b3261e; background: #fdf1f0; padding: .3rem .8rem }
.tirproof figure { margin: 2rem 0 }
.tirproof svg { max-width: 100%; height: auto }
.tirproof details { margin: .6rem 0 }
.tirproof summary { cursor: pointer; font-weight: 600; margin-bottom: .4rem }
.tirproof .scroll { overflow-x: auto; margin-bottom: .6rem }
.tirproof table { border-collapse: collapse; font-size: .85rem; font-variant-numeric: tabular-nums; border-block: 2px solid #222; overflow-wrap: normal }
.tirproof th, .tirproof td { padding: .15rem .6rem; text-align: left; vertical-align: top }
.tirproof th { vertical-align: bottom; white-space: nowrap }
.tirproof th[colspan]:not(:empty) { text-align: center; border-bottom: 1px solid #999 }
.tirproof thead { border-bottom: 1px solid #222 }
.tirproof tfoot { border-top: 1px solid #222 }
.tirproof tbody tr:nth-child(even) { background: #f4f6f8 }
.tirproof .number { text-align: right }
.tirproof td.number, .tirproof td.key { white-space: nowrap }
.tirproof small { display: inline-block; min-width: 3.4em; padding-left: .3em; text-align: left; color: #666 }
</style>
<main class="tirproof">
<h1>tirproof report</h1>
)";

std::string paragraph(std::string_view style, std::string_view text) {
  return text.empty() ? "" : fmt::format("<p class=\"{}\">{}</p>\n", style, escape_markup(text));
}

std::string html_head(const Table& table) {
  std::string machines;
  for (const Span& span : spans_of(table.columns))
    machines += fmt::format("<th colspan=\"{}\">{}</th>", span.count, escape_markup(span.machine));
  std::string text = machines.empty() ? "<tr>" : fmt::format("<tr>{}</tr>\n<tr>", machines);
  for (const Column& column : table.columns)
    text +=
        fmt::format("<th{}>{}</th>", column.numeric ? " class=\"number\"" : "", escape_markup(column.name));
  return fmt::format("<thead>{}</tr></thead>\n", text);
}

std::string html_table(const Table& table) {
  std::vector<bool> margins;
  for (std::size_t i = 0; i < table.columns.size(); ++i) margins.push_back(has_intervals(table, i));
  std::string text = "<div class=\"scroll\"><table>\n" + html_head(table) + "<tbody>\n";
  for (std::size_t k = 0; k < table.rows.size(); ++k) {
    if (k + table.total_rows == table.rows.size()) text += "</tbody><tfoot>\n";
    text += "<tr>";
    for (std::size_t i = 0; i < table.columns.size(); ++i) {
      const Cell& cell = table.rows[k][i];
      text += table.columns[i].numeric ? "<td class=\"number\">"
              : i < table.key_columns  ? "<td class=\"key\">"
                                       : "<td>";
      text +=
          cell.best ? fmt::format("<strong>{}</strong>", escape_markup(cell.text)) : escape_markup(cell.text);
      if (margins[i]) text += fmt::format("<small>{}</small>", margin_text(cell));
      text += "</td>";
    }
    text += "</tr>\n";
  }
  text += fmt::format("</{}></table></div>\n", table.total_rows > 0 ? "tfoot" : "tbody");
  text += paragraph("note", table.caption);
  for (const std::string& note : table.notes) text += paragraph("note", note);
  return text;
}

std::string html_figure(const Figure& figure) {
  return fmt::format("<figure>\n{}<figcaption>{}</figcaption>\n</figure>\n", figure.svg,
                     escape_markup(figure.caption));
}

std::string folded(std::string_view title, std::string_view body) {
  return fmt::format("<details><summary>{}</summary>\n{}</details>\n", escape_markup(title), body);
}

}  // namespace

// The summary and the chief plot come first, and what has a row for each kernel is folded away at the end.
std::string html_of(const Report& report) {
  std::string opening(kPageHead);
  for (const std::string& sentence : report.summary) opening += paragraph("lead", sentence);
  if (report.alarming)
    opening += paragraph("alarm", "Something here failed or is unfinished, so report --strict fails.");
  for (const std::string& note : report.notes) opening += paragraph("note", note);
  std::string middle;
  std::string details;
  for (const Table& table : report.tables) {
    if (table.kind == "kernels" && report.tables.size() > 4) {
      details += folded(table.title, html_table(table));
    } else {
      (table.kind == "summary" ? opening : middle) +=
          fmt::format("<h2>{}</h2>\n{}", escape_markup(table.title), html_table(table));
    }
  }
  for (std::size_t i = 0; i < report.figures.size(); ++i)
    (i == 0 ? opening : middle) += html_figure(report.figures[i]);
  return opening + middle + (details.empty() ? "" : "<h2>each kernel</h2>\n") + details +
         "</main>\n</html>\n";
}

}  // namespace tirproof::detail::report
