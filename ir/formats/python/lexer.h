// Python's tokens, made one at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/source.h"

namespace tirproof::detail::python {

struct Token {
  enum class Kind : std::uint8_t { Name, Keyword, Number, String, Symbol, Newline, Indent, Dedent, End };

  Kind kind = Kind::End;
  /// As written, with a string's prefix and quotes.
  std::string_view text;
  int line = 0;
  int column = 0;
};

class Lexer {
public:
  explicit Lexer(const Source& source);
  /// For one expression, in which line ends mean nothing. `text` lies in the source, at `line` and `column`.
  Lexer(const Source& source, std::string_view text, int line, int column);

  Token next();
  /// Goes to the end without making tokens, and fails where brackets or blocks nest too deep.
  void skim();

private:
  char peek(std::size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  Token here(Token::Kind kind) const;
  [[noreturn]] void fail(const Token& token, std::string cause) const;
  [[noreturn]] void fail_on_brackets(const Token& token) const;
  void skim_statement();
  void pass_line_end();
  void skip_to_line_end();
  void skip_blanks();
  int indentation_of_next_line();
  bool change_indentation(Token& token);
  Token::Kind scan_name(const Token& token);
  void scan_number();
  void scan_string(const Token& token, bool formatted);
  void scan_symbol(const Token& token);
  void track_bracket(Token token);

  const Source* source_;
  std::string_view text_;
  std::size_t at_ = 0;
  int line_ = 1;
  std::ptrdiff_t line_start_ = 0;
  bool only_expression_ = false;
  bool at_line_start_ = true;
  int indentation_ = 0;
  std::vector<int> indents_;
  std::vector<Token> brackets_;
};

bool is_keyword(std::string_view name);
/// True if the lexer would make one Name of it.
bool is_identifier(std::string_view name);
/// The name itself if Python reads it as it stands, and otherwise one like it.
std::string to_identifier(std::string_view name);

/// A field of an f-string: `{expression!conversion:format}`.
struct FormatField {
  std::size_t expression_end;
  /// Of the closing brace; npos if there is none.
  std::size_t close;
};
/// `open` is the index of the opening brace.
FormatField scan_format_field(std::string_view text, std::size_t open);

/// Appends a string's contents with the escapes replaced.
void decode_escapes(std::string_view text, std::string& out);
/// A Python literal for `text`, in double quotes and on one line.
std::string quoted(std::string_view text);

}  // namespace tirproof::detail::python
