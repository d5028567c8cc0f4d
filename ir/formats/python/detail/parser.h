// Recursive descent over Python's grammar.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory_resource>
#include <string>
#include <string_view>
#include <vector>

#include "ir/formats/python/lexer.h"
#include "ir/formats/python/syntax.h"

namespace tirproof::detail::python {

class Parser {
public:
  Parser(const Source& source, Lexer lexer, std::pmr::memory_resource& arena, int depth = 0);

  Node file();
  Node whole_expression();

  /// From the loosest to the tightest.
  enum Precedence : std::uint8_t {
    None,
    Or,
    And,
    Not,
    Compare,
    BitOr,
    BitXor,
    BitAnd,
    Shift,
    Sum,
    Product,
    Sign,
    Power
  };

private:
  /// Where a node starts, in the text and among the pending children.
  struct Mark {
    const char* begin;
    int line;
    int column;
    std::size_t children;
  };

  /// Bounds the recursion while it lives.
  class Descent {
  public:
    explicit Descent(Parser& parser);
    Descent(const Descent&) = delete;
    Descent& operator=(const Descent&) = delete;
    ~Descent() { --parser_.depth_; }

  private:
    Parser& parser_;
  };

  bool at(Token::Kind kind) const { return token_.kind == kind; }
  /// A symbol or a keyword.
  bool at(std::string_view text) const { return token_.text == text; }
  std::string_view advance();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view expect_name();
  [[noreturn]] void fail(std::string cause) const;
  [[noreturn]] void fail(const Node& node, std::string cause) const;
  [[noreturn]] void fail_expecting(std::string_view wanted) const;
  [[noreturn]] void fail_on_height() const;

  Mark mark() const { return {token_.text.data(), token_.line, token_.column, pending_.size()}; }
  void push(const Node& child) { pending_.push_back(child); }
  /// Makes a node of the children pushed since `start`, and then of `more`.
  Node finish(const Mark& start, Kind kind, std::string_view text = {},
              std::initializer_list<Node> more = {});
  std::string_view keep(std::string_view text);

  bool at_expression() const;
  Node expression_list(int precedence = 0);
  Node item(int precedence = 0);
  Node expression();
  Node operation(int min_precedence);
  Node prefixed(int min_precedence);
  Node comparison(const Mark& start, const Node& first);
  Node postfixed();
  Node atom();
  Node number();
  Node strings();
  void format_parts(const Token& token, std::string_view body, bool raw);
  Node bracketed();
  Node braced_item();
  Node comprehension(const Mark& start, std::string_view kind, std::string_view close);
  void arguments();
  Node subscript_index();
  Node slice();
  Node parameters(std::string_view close);

  void statement();
  bool at_soft_compound() const;
  void simple_statements();
  Node simple_statement();
  Node assignment();
  void require_target(const Node& node) const;
  Node import_statement();
  std::string_view module_name();
  Node suite();
  Node else_suite();
  Node if_statement();
  Node with_statement(const Mark& start);
  Node try_statement();
  Node definition();

  const Source& source_;
  Lexer lexer_;
  std::pmr::memory_resource& arena_;
  int depth_;
  Token token_;
  const char* last_end_;
  std::vector<Node> pending_;
};

}  // namespace tirproof::detail::python
