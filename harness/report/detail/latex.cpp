// Tables for a two-column paper.
//
// TeX breaks no line in a tabular and no page in a float, so the layout is made here, from estimates of the
// widths of Computer Modern at 8 points. Headings and long words wrap. A table that is still too wide is cut
// between columns, and one that is too long between rows. Only where a document is narrower than was planned
// for does TeX scale a table down.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <numeric>

#include "harness/report/detail/tables.h"
#include "support/text.h"

namespace tirproof::detail::report {
namespace {

// In points, for the class `article` with the option `twocolumn`.
constexpr double kColumnWidth = 229;
constexpr double kPageWidth = 469;

constexpr double kMarginGap = 1.5;
constexpr double kNarrowestText = 70;
/// A table that must take one column may be scaled this far, if that spares it a cut.
constexpr double kSmallestScale = 0.75;
constexpr std::size_t kLinesInFloat = 50;
/// LaTeX keeps only so many floats waiting for a page.
constexpr std::size_t kFloatsInBatch = 16;

struct Font {
  const char* size;
  /// Of its letters' widths.
  double scale;
  double column_gap;
};

constexpr Font kRoomy = {"footnotesize", 1, 8};
constexpr Font kTight = {"scriptsize", 0.94, 4};

/// What pdflatex sets with no package. Any other character is written as its code point.
constexpr std::u32string_view kLatinLetters =
    U"ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝßàáâãäåæçèéêëìíîïñòóôõöøùúûüýÿĀāĂăĆćČčĎďĒēĖėĚěĞğĪīİıŁłŃńŇňŌōŐőŒœŘřŚśŞşŠšŤťŪ"
    U"ūŮůŰűŹźŻżŽž–—";

std::string latex_character(char32_t code) {
  switch (code) {
  case '\\': return "\\textbackslash{}";
  case '~': return "\\textasciitilde{}";
  case '^': return "\\textasciicircum{}";
  case '<': return "\\textless{}";
  case '>': return "\\textgreater{}";
  case '|': return "\\textbar{}";
  case '"': return "\\texttt{\"}";
  case '`': return "\\`{}";
  // After `\\`, either would be read as its option.
  case '[': return "{[}";
  case '*': return "{*}";
  case U'±': return "$\\pm$";
  case U'×': return "$\\times$";
  case U'µ':
  case U'μ': return "$\\mu$";
  default: break;
  }
  if (code >= 0x80 && kLatinLetters.find(code) == std::u32string_view::npos)
    return fmt::format("(U+{:04X})", static_cast<std::uint32_t>(code));
  std::string text = std::u32string_view(U"&%$#_{}").find(code) == std::u32string_view::npos ? "" : "\\";
  append_character(text, code);
  return text;
}

double points_of(char32_t code) {
  if (code >= 0x80) return latex_character(code).starts_with('(') ? 42 : code == U'–' ? 4.3 : 7;
  const auto among = [&](std::string_view set) {
    return set.find(static_cast<char>(code)) != std::string_view::npos;
  };
  if (among("MW")) return 8.8;
  if (among("m%")) return 7.1;
  if (among("&#@+=<>") || std::isupper(static_cast<int>(code)) != 0) return 6.65;
  if (among("ilj.,:;!'|[]f -")) return 2.9;
  if (among("rst()_")) return 3.4;
  if (among("w")) return 6.2;
  return among("bdhnpu") ? 4.75 : among("kqvxy") ? 4.5 : 4.26;
}

double points_of(std::string_view text) {
  double points = 0;
  for (std::size_t at = 0; at < text.size();) points += points_of(next_character(text, at));
  return points;
}

/// In a paragraph, a long word may break at any few letters.
std::string escape_latex(std::string_view raw, bool in_paragraph = false) {
  constexpr double kLongestWord = 70;
  const std::string text = one_line(raw);
  std::string escaped;
  double word = 0;
  for (std::size_t at = 0; at < text.size();) {
    const char32_t code = next_character(text, at);
    word = code == ' ' ? 0 : word + points_of(code);
    if (in_paragraph && word > kLongestWord) {
      escaped += "\\allowbreak{}";
      word = kLongestWord / 2;
    }
    // Two hyphens would become a dash.
    if (code == '-' && escaped.ends_with('-')) escaped += "{}";
    escaped += latex_character(code);
  }
  return escaped;
}

/// At spaces if it can, or else after punctuation, or else anywhere.
std::vector<std::string> wrapped(std::string_view text, double width) {
  std::vector<std::string> lines;
  while (lines.empty() || !text.empty()) {
    std::size_t end = 0;
    for (double used = 0; end < text.size();) {
      std::size_t next = end;
      used += points_of(next_character(text, next));
      if (used > width + 0.01 && end > 0) break;
      end = next;
    }
    if (end < text.size()) {
      const std::size_t space = text.find_last_of(' ', end);
      const std::size_t mark = text.find_last_of("_-/.,", end - 1);
      end = space != text.npos && space > 0 ? space : mark != text.npos && mark >= end / 2 ? mark + 1 : end;
    }
    lines.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(' ', end)));
  }
  return lines;
}

double longest_word(std::string_view text) {
  double longest = 0;
  for (std::size_t end = 0; !text.empty(); text.remove_prefix(std::min(end + 1, text.size()))) {
    end = std::min(text.find(' '), text.size());
    longest = std::max(longest, points_of(text.substr(0, end)));
  }
  return longest;
}

/// Some columns of a table. One with margins takes two of the tabular's.
class Tabular {
public:
  Tabular(const Table& table, const std::vector<std::size_t>& columns, Font font)
      : table_(table), font_(font) {
    constexpr double kBold = 1.16;
    for (const std::size_t index : columns) {
      Slot& slot = slots_.emplace_back(Slot{index});
      for (const Row& row : table.rows) {
        slot.width = std::max(slot.width, points_of(row[index].text) * (row[index].best ? kBold : 1));
        if (row[index].interval)
          slot.margin = std::max(slot.margin, kMarginGap + 0.8 * points_of(margin_text(row[index])));
      }
      const double heading = std::min(longest_word(table.columns[index].name), kNarrowestText);
      slot.width = std::max(slot.width, heading - slot.margin);
    }
  }

  double width() const { return font_.scale * width_of(0, slots_.size()); }

  /// Wraps the widest cells, and returns whether that made it fit.
  bool narrow_to(double limit) {
    for (double most = limit; width() > limit && most >= kNarrowestText; most -= 2) {
      for (Slot& slot : slots_) slot.width = std::min(slot.width, most);
    }
    return width() <= limit;
  }

  /// Gives the room that is left to the gaps between columns, and then to headings, so that they wrap less.
  void widen_to(double limit) {
    const double spare = std::max(0.0, limit - width()) / static_cast<double>(slots_.size());
    font_.column_gap = std::min(kRoomy.column_gap, font_.column_gap + spare);
    std::vector<Slot> wide = slots_;
    for (Slot& slot : wide)
      slot.width = std::max(slot.width, points_of(table_.columns[slot.index].name) - slot.margin);
    std::swap(wide, slots_);
    if (width() > limit) slots_ = wide;
  }

  double column_gap() const { return font_.column_gap; }

  std::string alignment() const {
    std::string text;
    for (const Slot& slot : slots_)
      text += slot.margin > 0 ? "r@{\\,}l" : table_.columns[slot.index].numeric ? "r" : "l";
    return fmt::format("@{{}}{}@{{}}", text);
  }

  std::vector<std::string> head() const {
    std::vector<Column> columns;
    std::vector<Stack> names;
    const bool wraps = std::ranges::any_of(slots_, [&](const Slot& slot) {
      return wrapped(table_.columns[slot.index].name, slot.width + slot.margin).size() > 1;
    });
    for (const Slot& slot : slots_) {
      const Column& column = columns.emplace_back(table_.columns[slot.index]);
      // If any heading wraps, each unit has a line of its own.
      const std::size_t unit =
          wraps && column.name.ends_with(')') ? column.name.rfind(" (") : std::string::npos;
      Stack& name = names.emplace_back(
          stack_of(column.name.substr(0, unit), slot.width + slot.margin, slot.margin > 0 ? 2 : 1));
      if (unit == std::string::npos) continue;
      for (const std::string& line : wrapped(column.name.substr(unit + 1), slot.width + slot.margin))
        name.lines.push_back(escape_latex(line));
    }
    std::vector<Stack> machines;
    std::string rules;
    std::size_t before = 0;
    for (const Span& span : spans_of(columns)) {
      std::size_t count = 0;
      for (std::size_t i = 0; i < span.count; ++i) count += names[span.first + i].columns;
      machines.push_back(stack_of(span.machine, width_of(span.first, span.count), count));
      if (!span.machine.empty()) rules += fmt::format("\\cmidrule(lr){{{}-{}}}", before + 1, before + count);
      before += count;
    }
    std::vector<std::string> lines = lines_of(machines, /*at_bottom=*/true);
    if (!lines.empty()) lines.back() += " " + rules;
    for (std::string& line : lines_of(names, /*at_bottom=*/true)) lines.push_back(std::move(line));
    return lines;
  }

  std::vector<std::string> body() const {
    std::vector<std::string> lines;
    for (std::size_t k = 0; k < table_.rows.size(); ++k) {
      if (k + table_.total_rows == table_.rows.size() && !lines.empty()) lines.back() += "\n\\midrule";
      std::vector<Stack> cells;
      for (const Slot& slot : slots_) {
        const Cell& cell = table_.rows[k][slot.index];
        Stack& stack = cells.emplace_back(stack_of(cell.text, slot.width, 1));
        if (cell.best) stack.lines[0] = fmt::format("\\textbf{{{}}}", stack.lines[0]);
        if (slot.margin > 0)
          cells.push_back(
              {{cell.interval ? fmt::format("{{\\tiny {}}}", escape_latex(margin_text(cell))) : ""}});
      }
      for (std::string& line : lines_of(cells, /*at_bottom=*/false)) lines.push_back(std::move(line));
    }
    return lines;
  }

private:
  struct Slot {
    std::size_t index = 0;
    double width = 0;
    double margin = 0;
  };

  /// The lines of one cell, and how many of the tabular's columns it takes.
  struct Stack {
    std::vector<std::string> lines;
    std::size_t columns = 1;
  };

  double width_of(std::size_t first, std::size_t count) const {
    const double gap = font_.column_gap / font_.scale;
    double sum = -gap;
    for (std::size_t i = first; i < first + count; ++i) sum += slots_[i].width + slots_[i].margin + gap;
    return sum;
  }

  static Stack stack_of(std::string_view text, double width, std::size_t columns) {
    Stack stack{wrapped(one_line(text), width), columns};
    for (std::string& line : stack.lines) line = escape_latex(line);
    return stack;
  }

  static std::vector<std::string> lines_of(const std::vector<Stack>& stacks, bool at_bottom) {
    std::size_t height = 0;
    for (const Stack& stack : stacks) height = std::max(height, stack.lines.size());
    std::vector<std::string> lines;
    for (std::size_t k = 0; k < height; ++k) {
      std::vector<std::string> cells;
      for (const auto& [own, columns] : stacks) {
        const std::size_t skipped = at_bottom ? height - own.size() : 0;
        const std::string text = k >= skipped && k - skipped < own.size() ? own[k - skipped] : "";
        cells.push_back(columns == 1 ? text : fmt::format("\\multicolumn{{{}}}{{c}}{{{}}}", columns, text));
      }
      lines.push_back(fmt::format("{} \\\\", fmt::join(cells, " & ")));
    }
    return lines;
  }

  const Table& table_;
  Font font_;
  std::vector<Slot> slots_;
};

/// Each has the columns that name a row, and as many of the others as fit. A machine's stay together if they
/// can.
std::vector<Tabular> cut_to_width(const Table& table, Font font, double limit) {
  std::vector<std::size_t> keys(table.key_columns);
  std::iota(keys.begin(), keys.end(), 0);
  const auto with_keys = [&](std::size_t first, std::size_t end) {
    std::vector<std::size_t> columns = keys;
    for (std::size_t i = first; i < end; ++i) columns.push_back(i);
    return Tabular(table, columns, font);
  };
  std::vector<Tabular> parts;
  const std::size_t count = table.columns.size();
  for (std::size_t first = keys.size(), end = count; parts.empty() || first < count;
       first = std::exchange(end, count)) {
    while (end > first + 1 && !with_keys(first, end).narrow_to(limit)) --end;
    if (end + 1 == count && end > first + 2) --end;
    if (end < count && !table.columns[end].machine.empty()) {
      std::size_t start = end;
      while (start > first && table.columns[start - 1].machine == table.columns[end].machine) --start;
      if (start > first) end = start;
    }
    Tabular& part = parts.emplace_back(with_keys(first, end));
    part.narrow_to(limit);
    part.widen_to(limit);
  }
  return parts;
}

class Floats {
public:
  void add(const Table& table, Width width) {
    std::vector<std::size_t> all(table.columns.size());
    std::iota(all.begin(), all.end(), 0);
    const auto fits = [&](Font font, double limit) { return Tabular(table, all, font).narrow_to(limit); };
    const bool in_column =
        width == Width::Fit ? Tabular(table, all, kTight).width() <= kColumnWidth : width == Width::Column;
    room_ = in_column ? kColumnWidth : kPageWidth;
    const bool scales =
        width == Width::Column && !fits(kTight, room_) && fits(kTight, room_ / kSmallestScale);
    const double limit = scales ? room_ / kSmallestScale : room_;
    const bool must_wrap = Tabular(table, all, kRoomy).width() > room_;
    font_ = must_wrap && (in_column || fits(kTight, limit)) ? kTight : kRoomy;
    start(table, in_column);
    for (const Tabular& part : cut_to_width(table, font_, limit)) add_tabular(part);
    for (const std::string& note : table.notes) {
      for (const std::string& piece : wrapped(one_line(note), 10 * room_)) add_note(piece);
    }
    close();
  }

  const std::string& text() const { return text_; }

private:
  void start(const Table& table, bool in_column) {
    environment_ = in_column ? "table" : "table*";
    label_ = table.label.empty() ? table.title : table.label;
    // A title is the user's, and may be of any length.
    const std::vector<std::string> title = wrapped(one_line(table.title), 3 * kColumnWidth);
    title_ = title[0] + (title.size() > 1 ? " ..." : "");
    open(fmt::format("{}. {}", title_, table.caption));
  }

  void open(std::string caption) {
    // A caption is set in larger type.
    constexpr double kCaptionScale = 1.35;
    while (caption.ends_with(' ')) caption.pop_back();
    if (count_ > 0 && count_ % kFloatsInBatch == 0) text_ += "\n\\clearpage\n";
    ++count_;
    text_ += fmt::format(
        "\n\\begin{{{}}}\n\\caption{{{}}}\n\\label{{tab:{}}}\n"
        "\\centering\\{}\\providecommand{{\\resizebox}}[3]{{#3}}"
        "\n",
        environment_, escape_latex(caption, /*in_paragraph=*/true), labels_.of(label_), font_.size);
    lines_ = 1 + static_cast<std::size_t>(
                     kCaptionScale * static_cast<double>(wrapped(caption, room_ / kCaptionScale).size()));
    is_empty_ = true;
  }

  void close() { text_ += fmt::format("\\end{{{}}}\n", environment_); }

  void make_room(std::size_t lines) {
    if (!is_empty_ && lines_ + lines > kLinesInFloat) {
      close();
      open(title_ + ", continued.");
    }
    is_empty_ = false;
  }

  void add_tabular(const Tabular& tabular) {
    constexpr std::size_t kRules = 2;
    const std::vector<std::string> head = tabular.head();
    const std::vector<std::string> body = tabular.body();
    auto next = body.begin();
    do {
      make_room(kRules + head.size() + (body.end() - next));
      lines_ += kRules + head.size();
      const auto end = next + std::min<std::ptrdiff_t>(body.end() - next,
                                                       kLinesInFloat - std::min(lines_, kLinesInFloat - 5));
      lines_ += end - next;
      text_ += fmt::format(
          "\\medskip\\setlength{{\\tabcolsep}}{{{:.1f}pt}}\n"
          "\\sbox0{{\\begin{{tabular}}{{{}}}\n\\toprule\n{}\n\\midrule\n{}\n\\bottomrule\n\\end{{"
          "tabular}}}}\n"
          "\\ifdim\\wd0>\\linewidth\\resizebox{{\\linewidth}}{{!}}{{\\usebox0}}"
          "\\else\\usebox0\\fi\\par\\smallskip\n",
          tabular.column_gap() / 2, tabular.alignment(), fmt::join(head, "\n"), fmt::join(next, end, "\n"));
      next = end;
    } while (next != body.end());
  }

  void add_note(const std::string& note) {
    const std::size_t lines = wrapped(note, room_).size();
    make_room(lines);
    lines_ += lines;
    text_ += fmt::format("{{\\raggedright {}\\par}}\n", escape_latex(note, /*in_paragraph=*/true));
  }

  std::string text_;
  Slugs labels_;
  std::size_t count_ = 0;
  // Of the float that is open.
  std::string environment_;
  std::string label_;
  std::string title_;
  double room_ = 0;
  Font font_ = kRoomy;
  std::size_t lines_ = 0;
  bool is_empty_ = true;
};

}  // namespace

std::string latex_of(const Report& report, Width width) {
  std::string text = "% Needs \\usepackage{booktabs,graphicx}\n";
  for (const std::string& note : report.notes) text += fmt::format("% {}\n", one_line(note));
  Floats floats;
  for (const Table& table : report.tables) floats.add(table, width);
  return text + floats.text();
}

}  // namespace tirproof::detail::report
