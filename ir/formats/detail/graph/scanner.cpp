#include "ir/formats/detail/graph/scanner.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "support/error.h"
#include "support/text.h"

namespace tirproof::detail::graph {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_hex_digit(char c) { return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'f'); }
bool starts_word(char c) { return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || (c & 0x80) != 0; }
bool in_word(char c) { return starts_word(c) || is_digit(c) || c == '.' || c == '$'; }
bool in_name(char c) { return in_word(c) || c == '-'; }
bool in_line(char c) { return c != '\n'; }

/// The first byte of `text`, where an escape such as `\xE9` is the byte that `decode_text` wrote it for.
char first_byte(std::string_view text) {
  const bool escaped = text.size() >= 4 && text.starts_with("\\x") && text[2] >= '8' &&
                       is_hex_digit(text[2]) && is_hex_digit(text[3]);
  return escaped ? static_cast<char>(std::stoi(std::string(text.substr(2, 2)), nullptr, 16)) : text[0];
}

/// In a name, as in a Python string, such an escape stands for the Latin-1 letter.
std::string with_letters(std::string name) {
  for (std::size_t at = name.find('\\'); at != std::string::npos; at = name.find('\\', at + 1)) {
    std::string letter;
    append_character(letter, static_cast<unsigned char>(first_byte(std::string_view(name).substr(at))));
    if (letter != "\\") name.replace(at, 4, letter);
  }
  return name;
}

}  // namespace

Scanner::Scanner(Source source) : source_(std::move(source)), text_(source_->text()) { skip_space(); }

SourcePos Scanner::pos() const { return {source_, line_, static_cast<int>(at_ - line_start_) + 1}; }

std::size_t Scanner::span(std::size_t from, bool (*belongs)(char)) const {
  while (from < text_.size() && belongs(first_byte(text_.substr(from)))) ++from;
  return from;
}

void Scanner::skip_space() {
  while (!at_end()) {
    if (at("//")) {
      at_ = span(at_, in_line);
    } else if (at("\n")) {
      line_start_ = ++at_;
      ++line_;
    } else if (at(" ") || at("\t") || at("\f")) {
      ++at_;
    } else {
      return;
    }
  }
}

std::string Scanner::take(std::size_t length) {
  std::string token(text_.substr(at_, length));
  at_ += token.size();
  skip_space();
  return token;
}

bool Scanner::at_number() const {
  if (at("-inf")) return true;
  const std::size_t first = at_ + (at("-") || at("+") ? 1 : 0);
  return first < text_.size() && is_digit(text_[first]);
}

std::string_view Scanner::next_word() const {
  if (at_end() || !starts_word(first_byte(text_.substr(at_)))) return {};
  return text_.substr(at_, span(at_, in_word) - at_);
}

bool Scanner::accept(std::string_view symbol) {
  if (!at(symbol)) return false;
  take(symbol.size());
  return true;
}

bool Scanner::accept_word(std::string_view word) { return next_word() == word && accept(word); }

void Scanner::expect(std::string_view symbol) {
  if (!accept(symbol)) fail_expecting(fmt::format("`{}`", symbol));
}

std::string Scanner::word(std::string_view what) {
  if (next_word().empty()) fail_expecting(what);
  return take(next_word().size());
}

std::string Scanner::name(char sigil) {
  if (!at({&sigil, 1})) fail_expecting(fmt::format("a name that starts with {}", sigil));
  ++at_;
  if (sigil == '@' && at("\"")) return with_letters(string());
  std::size_t end = span(at_, in_name);
  if (end == at_) fail_expecting(fmt::format("a name after {}", sigil));
  if (sigil == '%' && end < text_.size() && text_[end] == '#') end = span(end + 1, is_digit);
  return with_letters(take(end - at_));
}

std::string Scanner::number() {
  if (!at_number()) fail_expecting("a number");
  if (at("-inf")) return take(4);
  const std::size_t first = at_ + (is_digit(text_[at_]) ? 0 : 1);
  if (text_.substr(first).starts_with("0x")) return take(span(first + 2, is_hex_digit) - at_);
  std::size_t end = span(first, is_digit);
  const auto is_one_of = [&](std::string_view set) {
    return end < text_.size() && set.find(text_[end]) != std::string_view::npos;
  };
  if (is_one_of(".")) end = span(end + 1, is_digit);
  if (is_one_of("eE")) {
    ++end;
    end = span(end + (is_one_of("+-") ? 1 : 0), is_digit);
  }
  return take(end - at_);
}

std::string Scanner::digits() { return take(span(at_, is_digit) - at_); }

std::string Scanner::string() {
  if (!at("\"")) fail_expecting("a string");
  std::size_t end = at_ + 1;
  for (; end < text_.size() && text_[end] != '"' && text_[end] != '\n'; ++end) {
    if (text_.substr(end).starts_with("\\\"") || text_.substr(end).starts_with("\\\\")) ++end;
  }
  if (end >= text_.size() || text_[end] != '"') throw InputError("this string is never closed", pos());
  const std::string quoted = take(end + 1 - at_);
  return quoted.substr(1, quoted.size() - 2);
}

std::string Scanner::skip_brackets() {
  const SourcePos start = pos();
  std::string last_word;
  std::size_t depth = 0;
  do {
    if (at_end()) throw InputError("this bracket is never closed", start);
    if (at("\"")) {
      string();
    } else if (!next_word().empty()) {
      last_word = word("");
    } else if (!accept("->")) {
      const std::string c = take(1);
      if (c.find_first_of("([{<") == 0) ++depth;
      if (c.find_first_of(")]}>") == 0 && depth > 0) --depth;
    }
  } while (depth > 0);
  return last_word;
}

void Scanner::fail_expecting(std::string_view what) const {
  if (at_end()) throw InputError(fmt::format("expected {}, but the text ends", what), pos());
  constexpr std::size_t kLongestShown = 40;
  const std::string_view found = text_.substr(at_, std::min(span(at_ + 1, in_word) - at_, kLongestShown));
  if (static_cast<unsigned char>(found[0]) < ' ') {
    throw InputError(fmt::format("expected {}, but found the byte {:#04x}", what, int{found[0]}), pos());
  }
  throw InputError(fmt::format("expected {}, but found `{}`", what, found), pos());
}

}  // namespace tirproof::detail::graph
