#include "ir/formats/document.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <vector>

#include "ir/formats/json_nesting.h"
#include "ir/formats/python/lexer.h"
#include "support/document.h"
#include "support/text.h"

namespace tirproof::detail {
namespace {

using python::Kind;
using python::Node;
using CodeLines = std::vector<std::string>;

constexpr std::string_view kNotPython = "__not_python__";
constexpr std::string_view kBlanks = " \t";
constexpr std::size_t kNowhere = std::string_view::npos;

// Those that run the rest of their cell as Python.
constexpr std::string_view kPythonCellMagics[] = {"%%time", "%%timeit", "%%capture", "%%prun", "%%debug"};
constexpr std::string_view kPythonFences[] = {"",      "py",      "python",   "python3",   "py3",
                                              "pycon", "ipython", "ipython3", "code-cell", "tvmscript"};
constexpr std::string_view kOutputFences[] = {"text", "txt", "plaintext", "console", "output", "log"};
/// The language of a block that is indented, and not fenced.
constexpr std::string_view kIndented = " ";
constexpr std::string_view kPageExtensions[] = {".md", ".markdown", ".mdx", ".qmd", ".rmd"};

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || (c & 0x80) != 0;
}

std::string_view without_indentation(std::string_view line) {
  return line.substr(std::min(line.find_first_not_of(kBlanks), line.size()));
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string extension_of(const Source& source) {
  return lower_case(std::filesystem::path(source->name()).extension().string());
}

std::string text_of_lines(const CodeLines& lines) { return fmt::format("{}\n", fmt::join(lines, "\n")); }

std::optional<InputError> syntax_error(const Source& source) {
  try {
    python::SyntaxTree::of_file(source);
    return std::nullopt;
  } catch (const InputError& error) {
    return error;
  }
}

/// `np.zeros?`
bool asks_for_help(std::string_view line) {
  return (line.starts_with('?') || line.ends_with('?')) && std::ranges::all_of(line, [](char c) {
           return is_word_character(c) || c == '.' || c == '?' || c == '*';
         });
}

bool mentions_tvm(const CodeLines& lines) {
  return std::ranges::any_of(lines, [](const std::string& line) {
    const auto has = [&](std::string_view word) { return line.find(word) != kNowhere; };
    return (has("sch.") && has("(")) || has("Schedule(") || has(".get_loops(") || has("@T.prim_func");
  });
}

/// The length of `>>> `, `... `, `In [3]: ` or `   ...: `; 0 for a line without a prompt.
std::size_t prompt_length(std::string_view line) {
  const bool is_ipython = line.starts_with("In [") || without_indentation(line).starts_with("...:");
  if (is_ipython) return line.find(':') == kNowhere ? 0 : line.find(':') + 2;
  return line.starts_with(">>>") || line.starts_with("...") ? 4 : 0;
}

/// Leaves what IPython, or a reader of a pasted session, would give to Python. The lexer knows line magics.
void keep_python(CodeLines& lines) {
  const auto first = std::ranges::find_if(lines, [](const std::string& line) {
    return !without_indentation(line).empty() && !without_indentation(line).starts_with('#');
  });
  if (first == lines.end()) return;
  const std::string indentation = first->substr(0, first->find_first_not_of(kBlanks));
  const std::string_view opening = without_indentation(*first);
  const bool is_session = opening.starts_with(">>>") || opening.starts_with("In [");
  const bool is_foreign = opening.starts_with("%%") && !mentions_tvm(lines) &&
                          std::ranges::count(kPythonCellMagics, opening.substr(0, opening.find(' '))) == 0;
  for (std::string& line : lines) {
    if (line.starts_with(indentation)) line.erase(0, indentation.size());
    if (is_session) line.erase(0, prompt_length(line) > 0 ? prompt_length(line) : line.size());
    if (is_foreign || asks_for_help(line)) line.clear();
  }
}

/// `a.b` or `a.b()` for each such chain of the line.
void add_chains(std::string_view line, std::set<std::string>& uses) {
  constexpr int kLongestChain = 8;
  for (std::size_t at = 0; at < line.size(); ++at) {
    std::string chain;
    for (int length = 0; length < kLongestChain; ++length, ++at) {
      const std::string_view rest = line.substr(at);
      const std::string_view word(rest.begin(), std::ranges::find_if_not(rest, is_word_character));
      at += word.size();
      if (!python::is_identifier(word)) break;
      chain.append(chain.empty() ? "" : ".").append(word);
      if (!line.substr(at).starts_with('.')) break;
    }
    if (!chain.empty()) uses.insert(line.substr(at).starts_with('(') ? chain + "()" : chain);
  }
}

// What is not ASCII may be part of a name, or a space or a comma that stands beside one.
void add_uses(std::string_view line, std::set<std::string>& uses) {
  add_chains(line, uses);
  std::string ascii(line);
  std::ranges::replace_if(ascii, [](char c) { return (c & 0x80) != 0; }, ' ');
  if (ascii != line) add_chains(ascii, uses);
}

/// Of `def f`, `class C` and `a, b = ...`.
void add_bound_names(std::string_view line, std::set<std::string>& names) {
  std::string_view targets = line.substr(0, line.find('='));
  if (line.starts_with("def ") || line.starts_with("class ")) {
    targets = line.substr(0, line.find_first_of("(:")).substr(line.find(' '));
  } else if (targets.size() == line.size() || targets.find_first_of("([.") != kNowhere) {
    return;
  }
  std::set<std::string> words;
  add_uses(targets, words);
  std::ranges::copy_if(words, std::inserter(names, names.end()), python::is_identifier);
}

/// Makes the lines of a cell fit to stand among the others. Returns the statement that goes on the line above
/// them, which is empty if they are Python.
std::string prepare_cell(CodeLines& lines) {
  keep_python(lines);
  const std::optional<InputError> error = syntax_error(source_from_text(text_of_lines(lines)));
  if (!error) return {};
  std::set<std::string> uses;
  std::set<std::string> bound;
  for (std::string& line : lines) {
    if (without_indentation(line).starts_with('#')) continue;
    add_uses(line, uses);
    if (line.find_first_of(kBlanks) != 0) add_bound_names(line, bound);
    line.insert(0, "#");
  }
  std::string targets;
  for (const std::string& name : bound) targets += name + " = ";
  return fmt::format("if {}({}, {}, {}): {}[{}]", kNotPython, python::quoted(error->cause()),
                     std::min<std::size_t>(error->pos().line, lines.size()), error->pos().column + 1, targets,
                     fmt::join(uses, ", "));
}

CodeLines lines_of_cell(const nlohmann::json& cell) {
  // Format 3 calls it `input`.
  const nlohmann::json& code = cell.contains("source") ? cell.at("source") : cell.at("input");
  std::string text;
  for (const nlohmann::json& piece : code) text += piece.get<std::string>();
  const Source clean = source_from_text(text);
  CodeLines lines;
  for (const std::string_view line : split_lines(clean->text()))
    std::ranges::replace(lines.emplace_back(line), '\f', ' ');
  return lines;
}

bool is_notebook(const Source& source, std::string_view text) {
  const std::size_t start = text.find_first_not_of(" \t\n");
  return start != kNowhere && text[start] == '{' &&
         (extension_of(source) == ".ipynb" || text.find("\"cell_type\"") != kNowhere);
}

std::string code_of_notebook(const Source& source, std::string_view text) {
  std::string code;
  int number = 0;
  try {
    require_shallow_json(text);
    const auto notebook = nlohmann::json::parse(text);
    const auto& sheet = notebook.contains("worksheets") ? notebook.at("worksheets").at(0) : notebook;
    for (const nlohmann::json& cell : sheet.at("cells")) {
      ++number;
      if (cell.at("cell_type") != "code") continue;
      CodeLines lines = lines_of_cell(cell);
      code += cell_opening(number, prepare_cell(lines)) + "\n";
      code += text_of_lines(lines);
    }
  } catch (const nlohmann::json::exception& error) {
    const std::string_view what = error.what();
    throw InputError(fmt::format("{}: this is no Jupyter notebook{}: {}", source->name(),
                                 number == 0 ? "" : fmt::format(", at cell {}", number),
                                 what.substr(what.find(' ') + 1)));
  }
  if (code.empty()) throw InputError(fmt::format("{}: this notebook has no cell of code", source->name()));
  return code;
}

struct Fence {
  /// The index of the line that opens it.
  std::size_t opening;
  std::string language;
  CodeLines lines;
};

/// `python` for "python title=a.py", "{python}" and "{.python .input n=3}".
std::string language_of(std::string_view info) {
  info.remove_prefix(std::min(info.find_first_not_of(" \t{."), info.size()));
  return lower_case(info.substr(0, info.find_first_of(" \t{},:")));
}

// People mark Python as whatever gives them colours.
bool holds_python(const Fence& fence) {
  return std::ranges::count(kPythonFences, fence.language) > 0 ||
         (std::ranges::count(kOutputFences, fence.language) == 0 && mentions_tvm(fence.lines));
}

/// As CommonMark has them, in a list or a quotation too. `prose` gets the lines outside them.
std::vector<Fence> fences_of(const std::vector<std::string_view>& lines,
                             std::vector<std::string_view>& prose) {
  constexpr std::string_view kMargin = " \t>";
  std::vector<Fence> fences;
  std::string_view bar;
  std::size_t margin = 0;
  for (std::size_t index = 0; index < lines.size(); ++index) {
    const std::string_view line = lines[index];
    const std::size_t start =
        std::min(line.find_first_not_of(bar.empty() ? " \t>-*+.0123456789" : kMargin), line.size());
    const std::string_view rest = line.substr(start);
    const bool has_bar = rest.starts_with("```") || rest.starts_with("~~~");
    const std::size_t length = has_bar ? std::min(rest.find_first_not_of(rest[0]), rest.size()) : 0;
    if (bar.empty() && has_bar && rest.find('`', length) == kNowhere) {
      bar = rest.substr(0, length);
      margin = start;
      fences.push_back({index, language_of(rest.substr(length)), {}});
    } else if (bar.empty()) {
      prose.push_back(line);
      const bool is_indented = line.starts_with("    ") || line.starts_with('\t');
      const bool goes_on = !fences.empty() && fences.back().language == kIndented &&
                           fences.back().opening + fences.back().lines.size() + 1 == index;
      if (goes_on && (is_indented || without_indentation(line).empty())) {
        fences.back().lines.emplace_back(line);
      } else if (is_indented && index > 0 && without_indentation(lines[index - 1]).empty()) {
        fences.push_back({index - 1, std::string(kIndented), {std::string(line)}});
      }
    } else if (rest.starts_with(bar) && without_indentation(rest.substr(length)).empty()) {
      bar = {};
    } else {
      std::ranges::replace(fences.back().lines.emplace_back(line.substr(std::min(margin, start))), '\f', ' ');
    }
  }
  return fences;
}

bool is_named_as_page(const Source& source) {
  return std::ranges::count(kPageExtensions, extension_of(source)) > 0;
}

// Python may have fences in its docstrings, and a mistake in it must not make those its code.
bool is_page(const Source& source, const std::vector<std::string_view>& prose) {
  if (is_named_as_page(source)) return true;
  const auto is_code = [](std::string_view line) {
    line = without_indentation(line);
    return line.starts_with('@') || line.starts_with("def ") || line.starts_with("sch.") ||
           line.starts_with("//") || line.find("\"\"\"") != kNowhere || line.find("'''") != kNowhere;
  };
  return std::ranges::none_of(prose, is_code) && syntax_error(source).has_value();
}

std::optional<std::string> code_of_page(const Source& source, std::string_view text) {
  if (text.find("```") == kNowhere && text.find("~~~") == kNowhere && !is_named_as_page(source))
    return std::nullopt;
  const std::vector<std::string_view> lines = split_lines(text);
  std::vector<std::string_view> prose;
  std::vector<Fence> fences = fences_of(lines, prose);
  const bool has_fence = std::ranges::count(fences, kIndented, &Fence::language) < std::ssize(fences);
  if (has_fence ? !is_page(source, prose) : !is_named_as_page(source) || !syntax_error(source))
    return std::nullopt;
  const auto is_graph = [](const Fence& fence) { return fence.language == "mlir"; };
  const bool has_graphs = std::ranges::any_of(fences, is_graph) && text.find("prim_func") == kNowhere &&
                          text.find("T.function") == kNowhere;
  std::erase_if(fences,
                [&](const Fence& fence) { return has_graphs ? !is_graph(fence) : !holds_python(fence); });
  if (fences.empty())
    throw InputError(fmt::format("{}: this page has no block of Python or MLIR", source->name()));
  CodeLines code(lines.size());
  for (Fence& fence : fences) {
    code[fence.opening] = has_graphs ? "// -----" : prepare_cell(fence.lines);
    std::ranges::move(fence.lines, code.begin() + static_cast<std::ptrdiff_t>(fence.opening) + 1);
  }
  return text_of_lines(code);
}

}  // namespace

Source code_of(const Source& source) {
  const std::string_view text = text_without_part(source);
  // The name of a page's code is the page's, so it must be told from a page by its text.
  constexpr std::string_view kEnding = "\f\n";
  if (text.ends_with(kEnding)) return source;
  const std::optional<std::string> code =
      is_notebook(source, text) ? code_of_notebook(source, text) : code_of_page(source, text);
  if (!code) return source;
  return with_part(source_from_text(*code + std::string(kEnding), source->name()), part_of(source));
}

std::optional<InputError> mistake_in_cell(const python::SyntaxTree& tree, const Node& node) {
  const Node& call = node.is(Kind::If) ? node.condition() : node;
  if (!call.is(Kind::Call) || !call.callee().is(Kind::Name, kNotPython) || call.arguments().size() != 3)
    return std::nullopt;
  const auto number = [&](std::size_t index) {
    return static_cast<int>(std::clamp<std::int64_t>(call.arguments()[index].integer, 1, 1 << 28));
  };
  return InputError(std::string(call.arguments()[0].text), {tree.source(), call.line + number(1), number(2)});
}

}  // namespace tirproof::detail
