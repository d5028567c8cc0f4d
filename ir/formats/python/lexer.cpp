#include "ir/formats/python/lexer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "ir/formats/python/syntax.h"
#include "support/document.h"
#include "support/error.h"
#include "support/text.h"

namespace tirproof::detail::python {
namespace {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
constexpr bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }
constexpr bool is_quote(char c) { return c == '"' || c == '\''; }

bool is_string_prefix(std::string_view name) {
  return name.size() <= 2 && name.find_first_not_of("rRbBuUfF") == std::string_view::npos;
}
bool is_format_prefix(std::string_view prefix) {
  return prefix.find_first_of("fF") != std::string_view::npos;
}

std::size_t name_length(std::string_view text) {
  std::size_t end = 0;
  for (std::size_t at = 0; at < text.size(); end = at) {
    if (is_ascii(text[at])) {
      if (!is_letter(text[at]) && (at == 0 || !is_digit(text[at]))) break;
      ++at;
    } else if (!(end == 0 ? starts_identifier : continues_identifier)(next_character(text, at))) {
      break;
    }
  }
  return end;
}

// `%time` and its like run the statement that follows their options.
std::size_t timing_magic_length(std::string_view text) {
  if (!text.starts_with("%time ") && !text.starts_with("%timeit ") && !text.starts_with("%prun ")) return 0;
  std::size_t at = 0;
  do {
    at = std::min(text.find_first_not_of(' ', text.find_first_of(" \n", at)), text.size());
  } while (at < text.size() && (text[at] == '-' || is_digit(text[at])));
  return at;
}

}  // namespace

bool is_keyword(std::string_view name) {
  static constexpr std::array<std::string_view, 35> kKeywords{
      "False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
      "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
      "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
      "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"};
  if (name.size() < 2 || name.size() > 8) return false;
  return std::ranges::any_of(kKeywords,
                             [&](std::string_view word) { return word[0] == name[0] && word == name; });
}

bool is_identifier(std::string_view name) {
  return !name.empty() && name_length(name) == name.size() && !is_keyword(name);
}

std::string to_identifier(std::string_view name) {
  if (std::ranges::all_of(name, is_ascii) && is_identifier(name)) return std::string(name);
  // Python reads a name in normal form KC, so one in another form might fall together with a second.
  const std::string normal = composed(name);
  std::string kept;
  for (std::size_t at = 0; at < normal.size();) {
    const char32_t code = next_character(normal, at);
    append_character(kept, continues_identifier(code) && !is_compatibility_character(code) ? code : '_');
  }
  return name_length(kept) == 0 ? "v" + kept : is_keyword(kept) ? kept + "_" : kept;
}

Lexer::Lexer(const Source& source) : source_(&source), text_(source->text()) {}

Lexer::Lexer(const Source& source, std::string_view text, int line, int column)
    : source_(&source),
      text_(text),
      line_(line),
      line_start_(1 - column),
      only_expression_(true),
      at_line_start_(false) {}

Token Lexer::here(Token::Kind kind) const {
  return {kind, text_.substr(at_, 0), line_,
          static_cast<int>(static_cast<std::ptrdiff_t>(at_) - line_start_) + 1};
}

void Lexer::fail(const Token& token, std::string cause) const {
  throw InputError(std::move(cause), {*source_, token.line, token.column});
}

void Lexer::pass_line_end() {
  line_start_ = static_cast<std::ptrdiff_t>(++at_);
  ++line_;
}

void Lexer::skip_to_line_end() { at_ = std::min(text_.find('\n', at_), text_.size()); }

void Lexer::skip_blanks() {
  while (true) {
    const char c = peek();
    if (c == ' ' || c == '\t' || c == '\f') {
      ++at_;
    } else if (c == '#') {
      skip_to_line_end();
    } else if (c == '\\' && peek(1) == '\n') {
      ++at_;
      pass_line_end();
    } else if (c == '\n' && (only_expression_ || !brackets_.empty())) {
      pass_line_end();
    } else {
      return;
    }
  }
}

// Stops at the first token of the next line that has one. The end of the text closes every block.
int Lexer::indentation_of_next_line() {
  constexpr int kTabStop = 8;
  while (true) {
    std::int64_t width = 0;
    for (; peek() == ' ' || peek() == '\t' || peek() == '\f'; ++at_) {
      width = peek() == ' ' ? width + 1 : peek() == '\t' ? (width / kTabStop + 1) * kTabStop : 0;
    }
    at_ += timing_magic_length(text_.substr(at_));
    const bool notebook_command =
        (peek() == '%' || peek() == '!') && (indents_.empty() || width == indents_[0]);
    const bool markdown_fence = peek() == '`' && peek(1) == '`' && peek(2) == '`';
    if (peek() == '#' || notebook_command || markdown_fence) skip_to_line_end();
    if (at_ == text_.size()) return indents_.empty() ? 0 : indents_[0];
    if (peek() != '\n') return static_cast<int>(std::min<std::int64_t>(width, 1 << 30));
    pass_line_end();
  }
}

bool Lexer::change_indentation(Token& token) {
  if (indents_.empty()) indents_.push_back(indentation_);
  if (indentation_ == indents_.back()) return false;
  if (indentation_ > indents_.back()) {
    token = here(Token::Kind::Indent);
    if (indents_.size() > kMaxNesting) {
      fail(token, fmt::format("blocks nest deeper than the limit of {} levels", kMaxNesting));
    }
    indents_.push_back(indentation_);
    return true;
  }
  token = here(Token::Kind::Dedent);
  indents_.pop_back();
  if (indents_.empty() || indents_.back() < indentation_) {
    fail(token, "this line's indentation matches that of no enclosing block");
  }
  return true;
}

Token Lexer::next() {
  Token token;
  if (at_line_start_) {
    indentation_ = indentation_of_next_line();
    if (change_indentation(token)) {
      at_line_start_ = at_ == text_.size();
      return token;
    }
    if (at_ == text_.size()) return here(Token::Kind::End);
    at_line_start_ = false;
  } else if (!only_expression_ && change_indentation(token)) {
    return token;
  }
  skip_blanks();
  token = here(Token::Kind::Symbol);
  const std::size_t start = at_;
  const char c = peek();
  if (at_ == text_.size() || c == '\n') {
    if (!brackets_.empty())
      fail(brackets_.back(), fmt::format("this `{}` is never closed", brackets_.back().text));
    token.kind = only_expression_ ? Token::Kind::End : Token::Kind::Newline;
    if (c == '\n') pass_line_end();
    at_line_start_ = !only_expression_;
    return token;
  }
  if (is_letter(c) || !is_ascii(c)) {
    token.kind = scan_name(token);
  } else if (is_digit(c) || (c == '.' && is_digit(peek(1)))) {
    token.kind = Token::Kind::Number;
    scan_number();
  } else if (is_quote(c)) {
    token.kind = Token::Kind::String;
    scan_string(token, false);
  } else {
    scan_symbol(token);
  }
  token.text = text_.substr(start, at_ - start);
  return token;
}

void Lexer::skim() {
  while (at_ < text_.size()) {
    indentation_ = indentation_of_next_line();
    for (Token ignored; change_indentation(ignored);) continue;
    skim_statement();
  }
}

// Brackets are only counted; the parser finds those that do not match.
void Lexer::skim_statement() {
  static constexpr int kStop = 2 * kMaxNesting;
  static constexpr auto kDeepens = [] {
    std::array<int, 256> table{};
    table['('] = table['['] = table['{'] = 1;
    table[')'] = table[']'] = table['}'] = -1;
    table['"'] = table['\''] = table['#'] = table['\\'] = table['\n'] = kStop;
    return table;
  }();
  for (int depth = 0;;) {
    const std::size_t start = at_;
    std::size_t at = start;
    for (; at < text_.size(); ++at) {
      const int deeper = depth + kDeepens[static_cast<unsigned char>(text_[at])];
      if (deeper > kMaxNesting || deeper < 0) break;
      depth = deeper;
    }
    at_ = at;
    const char c = peek();
    if (at_ == text_.size()) return;
    if (c == '\n') {
      pass_line_end();
      if (depth == 0) return;
    } else if (c == '#') {
      skip_to_line_end();
    } else if (is_quote(c)) {
      while (at > start && is_letter(text_[at - 1])) --at;
      const std::string_view prefix = text_.substr(at, at_ - at);
      scan_string(here(Token::Kind::String), is_string_prefix(prefix) && is_format_prefix(prefix));
    } else if (kDeepens[static_cast<unsigned char>(c)] == 1) {
      fail_on_brackets(here(Token::Kind::Symbol));
    } else if (++at_; c == '\\' && peek() == '\n') {
      pass_line_end();
    }
  }
}

void Lexer::fail_on_brackets(const Token& token) const {
  fail(token, fmt::format("brackets nest deeper than the limit of {} levels", kMaxNesting));
}

Token::Kind Lexer::scan_name(const Token& token) {
  const std::string_view name = text_.substr(at_, name_length(text_.substr(at_)));
  if (name.empty()) {
    fail(token, fmt::format("the character U+{:04X} may stand only in a string or a comment",
                            static_cast<std::uint32_t>(next_character(text_, at_))));
  }
  at_ += name.size();
  if (is_quote(peek()) && is_string_prefix(name)) {
    scan_string(token, is_format_prefix(name));
    return Token::Kind::String;
  }
  return is_keyword(name) ? Token::Kind::Keyword : Token::Kind::Name;
}

// Takes all that may belong to a number; the parser says whether it is one.
void Lexer::scan_number() {
  const bool hexadecimal = peek() == '0' && (peek(1) == 'x' || peek(1) == 'X');
  bool seen_point = false;
  while (is_letter(peek()) || is_digit(peek()) || (peek() == '.' && !std::exchange(seen_point, true))) {
    const bool exponent = !hexadecimal && (peek() == 'e' || peek() == 'E');
    at_ += exponent && (peek(1) == '+' || peek(1) == '-') ? 2 : 1;
  }
}

void Lexer::scan_string(const Token& token, bool formatted) {
  const char quote = peek();
  const bool triple = peek(1) == quote && peek(2) == quote;
  at_ += triple ? 3 : 1;
  const auto advance = [&] { peek() == '\n' ? pass_line_end() : void(++at_); };
  while (peek() != quote || (triple && (peek(1) != quote || peek(2) != quote))) {
    if (at_ == text_.size() || (peek() == '\n' && !triple)) fail(token, "this string is never closed");
    if ((peek() == '\\' && at_ + 1 < text_.size() && peek(1) != '{') ||
        (formatted && peek() == '{' && peek(1) == '{')) {
      ++at_;
    } else if (formatted && peek() == '{') {
      const std::size_t close = scan_format_field(text_, at_).close;
      if (close == std::string_view::npos) fail(here(Token::Kind::Symbol), "this `{` is never closed");
      while (at_ < close) advance();
    }
    advance();
  }
  at_ += triple ? 3 : 1;
}

void Lexer::scan_symbol(const Token& token) {
  const char c = peek();
  std::size_t length = 1;
  switch (c) {
  case '(':
  case '[':
  case '{':
  case ')':
  case ']':
  case '}': track_bracket(token); break;
  case ',':
  case ';':
  case '~': break;
  case '.': length = peek(1) == '.' && peek(2) == '.' ? 3 : 1; break;
  case '*':
  case '/':
  case '<':
  case '>': length = peek(1) == c ? 2 : 1; [[fallthrough]];
  case '+':
  case '-':
  case '%':
  case '&':
  case '|':
  case '^':
  case '@':
  case '=':
  case ':':
  case '!': length += peek(length) == '=' || (c == '-' && peek(1) == '>') ? 1 : 0; break;
  default:
    // This is how decode_text leaves a stray byte.
    if (c == '\\' && peek(1) == 'x') fail(token, "this is not UTF-8 text");
    fail(token, c > ' ' && c < 0x7F
                    ? fmt::format("`{}` is not Python", c)
                    : fmt::format("the byte 0x{:02X} is not Python; is this a text file?", c));
  }
  at_ += length;
}

void Lexer::track_bracket(Token token) {
  token.text = text_.substr(at_, 1);
  const char c = peek();
  if (c == '(' || c == '[' || c == '{') {
    if (brackets_.size() == kMaxNesting) fail_on_brackets(token);
    brackets_.push_back(token);
    return;
  }
  if (brackets_.empty()) fail(token, fmt::format("this `{}` closes nothing", c));
  const Token& open = brackets_.back();
  if (open.text[0] != (c == ')' ? '(' : c == ']' ? '[' : '{')) {
    fail(token, fmt::format("this `{}` does not close the `{}` on {}", c, open.text,
                            line_name({*source_, open.line})));
  }
  brackets_.pop_back();
}

FormatField scan_format_field(std::string_view text, std::size_t open) {
  constexpr std::size_t kNone = std::string_view::npos;
  std::size_t expression_end = kNone;
  int depth = 0;
  for (std::size_t at = open + 1; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '}' && depth == 0) return {std::min(expression_end, at), at};
    if (expression_end != kNone) {
      depth += c == '{' ? 1 : c == '}' ? -1 : 0;
    } else if (is_quote(c)) {
      at = text.find(c, at + 1);
      if (at == kNone) break;
    } else if (c == '(' || c == '[' || c == '{') {
      ++depth;
    } else if (c == ')' || c == ']' || c == '}') {
      --depth;
    } else if (std::string_view("=!<>").find(c) != kNone && text.substr(at + 1, 1) == "=") {
      ++at;
    } else if (depth == 0 && (c == '!' || c == ':' || c == '=')) {
      expression_end = at;
    }
  }
  return {kNone, kNone};
}

void decode_escapes(std::string_view text, std::string& out) {
  constexpr std::string_view kLetters = "abfnrtv\\'\"";
  constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\'\"";
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\\' || at + 1 == text.size()) {
      out += text[at];
      continue;
    }
    const char c = text[++at];
    const bool octal = c >= '0' && c <= '7';
    const std::size_t width = octal ? 3 : c == 'x' ? 2 : c == 'u' ? 4 : c == 'U' ? 8 : 0;
    const std::string_view digits = text.substr(octal ? at : at + 1, width);
    std::uint32_t code = 0;
    const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), code, octal ? 8 : 16);
    if (parsed.ec == std::errc{} && code <= 0x10FFFF) {
      append_character(out, code);
      at = static_cast<std::size_t>(parsed.ptr - text.data()) - 1;
    } else if (const std::size_t found = kLetters.find(c); found != std::string_view::npos) {
      out += kMeanings[found];
    } else if (c != '\n') {
      out += {'\\', c};
    }
  }
}

std::string quoted(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    if (static_cast<unsigned char>(c) < ' ' || c == 0x7F) {
      out += c == '\n' ? "\\n" : fmt::format("\\x{:02x}", c);
    } else {
      out += c;
    }
  }
  return out + '"';
}

}  // namespace tirproof::detail::python
