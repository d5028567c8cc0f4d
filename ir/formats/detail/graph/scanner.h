// MLIR's tokens, read on demand because a shape such as 4x8xf32 splits differently from other text.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "support/source.h"

namespace tirproof::detail::graph {

/// Always stands at a token: spaces and comments are passed as soon as they are met.
class Scanner {
public:
  explicit Scanner(Source source);

  SourcePos pos() const;
  std::size_t offset() const { return at_; }
  bool at_end() const { return at_ >= text_.size(); }
  bool at(std::string_view symbol) const { return text_.substr(at_).starts_with(symbol); }
  bool at_number() const;
  /// The word that starts here, or "".
  std::string_view next_word() const;

  bool accept(std::string_view symbol);
  bool accept_word(std::string_view word);
  void expect(std::string_view symbol);
  std::string word(std::string_view what);
  /// What follows `sigil`, which is one of % @ ^ #.
  std::string name(char sigil);
  std::string number();
  std::string digits();
  std::string string();
  /// Passes a bracket and all up to its partner, and returns the last word inside.
  std::string skip_brackets();

  [[noreturn]] void fail_expecting(std::string_view what) const;

private:
  std::string take(std::size_t length);
  void skip_space();
  std::size_t span(std::size_t from, bool (*belongs)(char)) const;

  Source source_;
  std::string_view text_;
  std::size_t at_ = 0;
  std::size_t line_start_ = 0;
  int line_ = 1;
};

}  // namespace tirproof::detail::graph
