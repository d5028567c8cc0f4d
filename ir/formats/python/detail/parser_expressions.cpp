// The Parser's handling of tokens and nodes, and the grammar of expressions.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <utility>

#include "ir/formats/python/detail/parser.h"
#include "support/error.h"

namespace tirproof::detail::python {
namespace {

Parser::Precedence infix_precedence(const Token& token) {
  using enum Parser::Precedence;
  const std::string_view text = token.text;
  if (token.kind == Token::Kind::Keyword) {
    return text == "or"                                    ? Or
           : text == "and"                                 ? And
           : text == "in" || text == "is" || text == "not" ? Compare
                                                           : None;
  }
  if (token.kind != Token::Kind::Symbol) return None;
  if (text.size() > 1) {
    if (text == "//") return Product;
    if (text == "**") return Power;
    if (text == "<<" || text == ">>") return Shift;
    return text == "==" || text == "!=" || text == "<=" || text == ">=" ? Compare : None;
  }
  switch (text[0]) {
  case '+':
  case '-': return Sum;
  case '*':
  case '/':
  case '%':
  case '@': return Product;
  case '<':
  case '>': return Compare;
  case '|': return BitOr;
  case '^': return BitXor;
  case '&': return BitAnd;
  default: return None;
  }
}

}  // namespace

Parser::Parser(const Source& source, Lexer lexer, std::pmr::memory_resource& arena, int depth)
    : source_(source),
      lexer_(std::move(lexer)),
      arena_(arena),
      depth_(depth),
      token_(lexer_.next()),
      last_end_(token_.text.data()) {}

Parser::Descent::Descent(Parser& parser) : parser_(parser) {
  if (++parser_.depth_ > kMaxHeight) parser_.fail_on_height();
}

std::string_view Parser::advance() {
  const std::string_view text = token_.text;
  if (!text.empty()) last_end_ = text.data() + text.size();
  token_ = lexer_.next();
  return text;
}

bool Parser::accept(std::string_view text) {
  if (!at(text)) return false;
  advance();
  return true;
}

void Parser::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(fmt::format("`{}`", text));
}

std::string_view Parser::expect_name() {
  if (!at(Token::Kind::Name)) fail_expecting("a name");
  return advance();
}

void Parser::fail(std::string cause) const {
  throw InputError(std::move(cause), {source_, token_.line, token_.column});
}

void Parser::fail(const Node& node, std::string cause) const {
  throw InputError(std::move(cause), {source_, node.line, node.column});
}

void Parser::fail_expecting(std::string_view wanted) const {
  constexpr std::size_t kLongest = 40;
  if (at(Token::Kind::Indent)) fail("this line is indented, but no block begins here");
  const std::string found = at(Token::Kind::Newline)        ? "the end of the line"
                            : at(Token::Kind::Dedent)       ? "the end of the block"
                            : at(Token::Kind::End)          ? "the end of the text"
                            : at(Token::Kind::String)       ? "a string"
                            : token_.text.size() > kLongest ? "something else"
                                                            : fmt::format("`{}`", token_.text);
  fail(fmt::format("expected {}, but found {}", wanted, found));
}

void Parser::fail_on_height() const {
  fail(
      fmt::format("this nests too deeply: the limits are {} levels of brackets or blocks, and {} with each "
                  "operator of a chain counted as one",
                  kMaxNesting, kMaxHeight));
}

Node Parser::finish(const Mark& start, Kind kind, std::string_view text, std::initializer_list<Node> more) {
  Node node{.kind = kind, .line = start.line, .column = start.column, .text = text};
  node.source = {start.begin, std::max(start.begin, last_end_)};
  node.child_count = pending_.size() - start.children + more.size();
  if (node.child_count == 0) return node;
  auto* children = static_cast<Node*>(arena_.allocate(node.child_count * sizeof(Node), alignof(Node)));
  const auto first = pending_.begin() + static_cast<std::ptrdiff_t>(start.children);
  std::uninitialized_copy(more.begin(), more.end(), std::uninitialized_copy(first, pending_.end(), children));
  pending_.erase(first, pending_.end());
  node.first_child = children;
  for (const Node& child : node) node.height = std::max<std::uint16_t>(node.height, child.height + 1);
  if (node.height > kMaxHeight) fail_on_height();
  return node;
}

std::string_view Parser::keep(std::string_view text) {
  auto* copy = static_cast<char*>(arena_.allocate(text.size() + 1, 1));
  std::ranges::copy(text, copy);
  return {copy, text.size()};
}

Node Parser::whole_expression() {
  const Node node = expression_list();
  if (!at(Token::Kind::End)) fail_expecting("the end of the expression");
  return node;
}

bool Parser::at_expression() const {
  switch (token_.kind) {
  case Token::Kind::Name:
  case Token::Kind::Number:
  case Token::Kind::String: return true;
  case Token::Kind::Keyword:
    return at("not") || at("lambda") || at("None") || at("True") || at("False") || at("await") || at("yield");
  default: return at("(") || at("[") || at("{") || at("-") || at("+") || at("~") || at("*") || at("...");
  }
}

// Targets are read with the precedence of `|`, which leaves a following `in` alone.
Node Parser::expression_list(int precedence) {
  const Mark start = mark();
  const Node first = item(precedence);
  if (!at(",")) return first;
  push(first);
  while (accept(",") && at_expression()) push(item(precedence));
  return finish(start, Kind::Tuple);
}

Node Parser::item(int precedence) {
  const Mark start = mark();
  if (accept("*")) return finish(start, Kind::Starred, {}, {operation(BitOr)});
  return precedence == None ? expression() : operation(precedence);
}

Node Parser::expression() {
  const Descent descent(*this);
  const Mark start = mark();
  if (at(Token::Kind::Keyword)) {
    if (accept("lambda")) {
      push(parameters(":"));
      return finish(start, Kind::Lambda, {}, {expression()});
    }
    if (accept("yield")) {
      if (accept("from") || at_expression()) push(expression_list());
      return finish(start, Kind::OtherExpression, "yield");
    }
  }
  const Node value = operation(Or);
  if (accept(":=")) return finish(start, Kind::OtherExpression, ":=", {value, expression()});
  if (!accept("if")) return value;
  push(operation(Or));
  expect("else");
  return finish(start, Kind::IfExp, {}, {value, expression()});
}

Node Parser::operation(int min_precedence) {
  const Mark start = mark();
  Node left = prefixed(min_precedence);
  for (int precedence = 0; (precedence = infix_precedence(token_)) >= min_precedence;) {
    const std::string_view symbol = token_.text;
    if (precedence == Compare) {
      left = comparison(start, left);
    } else if (precedence <= And) {
      push(left);
      while (accept(symbol)) push(operation(precedence + 1));
      if (pending_.size() - start.children > kMaxHeight) fail_on_height();
      left = finish(start, Kind::BoolOp, symbol);
    } else {
      const Descent descent(*this);
      advance();
      left =
          finish(start, Kind::Binary, symbol, {left, operation(precedence == Power ? Sign : precedence + 1)});
    }
  }
  return left;
}

Node Parser::prefixed(int min_precedence) {
  if (at(Token::Kind::Name)) return postfixed();
  const bool negation = at("not") && min_precedence <= Not;
  if (!negation && !at("-") && !at("+") && !at("~") && !at("await")) return postfixed();
  const Descent descent(*this);
  const Mark start = mark();
  const std::string_view symbol = advance();
  push(operation(negation ? Not : Sign));
  return finish(start, symbol == "await" ? Kind::OtherExpression : Kind::Unary, symbol);
}

Node Parser::comparison(const Mark& start, const Node& first) {
  push(first);
  while (infix_precedence(token_) == Compare) {
    const Mark link = mark();
    std::string_view symbol = advance();
    if (symbol == "not") {
      expect("in");
      symbol = "not in";
    } else if (symbol == "is" && accept("not")) {
      symbol = "is not";
    }
    push(finish(link, Kind::Comparison, symbol, {operation(BitOr)}));
    if (pending_.size() - start.children > kMaxHeight) fail_on_height();
  }
  return finish(start, Kind::Compare);
}

Node Parser::postfixed() {
  const Mark start = mark();
  Node value = atom();
  while (at(Token::Kind::Symbol)) {
    if (accept(".")) {
      value = finish(start, Kind::Attribute, expect_name(), {value});
    } else if (accept("(")) {
      push(value);
      arguments();
      value = finish(start, Kind::Call);
    } else if (accept("[")) {
      const Node index = subscript_index();
      expect("]");
      value = finish(start, Kind::Subscript, {}, {value, index});
    } else {
      break;
    }
  }
  return value;
}

Node Parser::atom() {
  const Mark start = mark();
  if (at(Token::Kind::Name)) return finish(start, Kind::Name, advance());
  if (at(Token::Kind::Number)) return number();
  if (at(Token::Kind::String)) return strings();
  if (at("(") || at("[") || at("{")) return bracketed();
  if (accept("None")) return finish(start, Kind::None);
  if (accept("...")) return finish(start, Kind::Ellipsis);
  if (!at("True") && !at("False")) fail_expecting("an expression");
  Node node = finish(start, Kind::Bool, advance());
  node.integer = node.text == "True" ? 1 : 0;
  return node;
}

Node Parser::number() {
  const Mark start = mark();
  Node node = finish(start, Kind::Int, advance());
  std::string digits(node.text);
  std::erase(digits, '_');
  const char marker = digits.size() > 2 && digits[0] == '0' ? static_cast<char>(digits[1] | 0x20) : '\0';
  const int base = marker == 'x' ? 16 : marker == 'o' ? 8 : marker == 'b' ? 2 : 10;
  const char* end = digits.data() + digits.size();
  std::uint64_t bits = 0;
  const auto as_integer = std::from_chars(digits.data() + (base == 10 ? 0 : 2), end, bits, base);
  if (as_integer.ptr == end && as_integer.ec == std::errc{}) {
    node.integer = static_cast<std::int64_t>(bits);
    return node;
  }
  const auto as_real = std::from_chars(digits.data(), end, node.real);
  if (as_real.ec == std::errc::result_out_of_range) node.real = std::strtod(digits.c_str(), nullptr);
  if (as_integer.ptr == end || (as_real.ptr == end - 1 && (digits.back() | 0x20) == 'j')) {
    node.kind = Kind::OtherExpression;
    node.text = as_integer.ptr == end ? "an integer past 64 bits" : "a complex number";
    return node;
  }
  if (as_real.ptr != end) fail(node, "this is not a number");
  node.kind = Kind::Float;
  return node;
}

Node Parser::strings() {
  const Mark start = mark();
  bool formatted = false;
  bool bytes = false;
  while (at(Token::Kind::String)) {
    const Token token = token_;
    const Mark piece = mark();
    advance();
    const std::size_t open = token.text.find_first_of("\"'");
    const std::string_view prefix = token.text.substr(0, open);
    const bool triple = token.text.size() - open >= 6 && token.text[open + 1] == token.text[open];
    const std::size_t quotes = triple ? 3 : 1;
    std::string_view body = token.text.substr(open + quotes, token.text.size() - open - 2 * quotes);
    bytes |= prefix.find_first_of("bB") != std::string_view::npos;
    const bool raw = prefix.find_first_of("rR") != std::string_view::npos;
    if (prefix.find_first_of("fF") != std::string_view::npos) {
      formatted = true;
      format_parts(token, body, raw);
      continue;
    }
    if (!raw && body.find('\\') != std::string_view::npos) {
      std::string decoded;
      decode_escapes(body, decoded);
      body = keep(decoded);
    }
    push(finish(piece, Kind::String, body));
  }
  if (formatted) return finish(start, Kind::FString);
  std::string_view text = pending_.back().text;
  if (pending_.size() > start.children + 1) {
    std::string joined;
    for (std::size_t i = start.children; i < pending_.size(); ++i) joined += pending_[i].text;
    text = keep(joined);
  }
  pending_.resize(start.children);
  return bytes ? finish(start, Kind::OtherExpression, "bytes") : finish(start, Kind::String, text);
}

void Parser::format_parts(const Token& token, std::string_view body, bool raw) {
  std::string literal;
  const auto part = [&] { return Mark{token.text.data(), token.line, token.column, pending_.size()}; };
  const auto flush = [&] {
    std::string decoded;
    if (!raw) decode_escapes(literal, decoded);
    if (!literal.empty()) push(finish(part(), Kind::String, keep(raw ? literal : decoded)));
    literal.clear();
  };
  for (std::size_t at = 0; at < body.size(); ++at) {
    const bool doubled =
        (body[at] == '{' || body[at] == '}') && at + 1 < body.size() && body[at + 1] == body[at];
    if (body[at] != '{' || doubled) {
      literal += body[doubled ? ++at : at];
      continue;
    }
    flush();
    const auto [expression_end, close] = scan_format_field(body, at);
    if (close == std::string_view::npos)
      fail(finish(part(), Kind::String), "a `{` of this string is never closed");
    const std::string_view text = body.substr(at + 1, expression_end - at - 1);
    const Lexer lexer(source_, text, token.line,
                      token.column + static_cast<int>(text.data() - token.text.data()));
    const Node value = Parser(source_, lexer, arena_, depth_ + kMaxHeight / 10).whole_expression();
    push(finish(part(), Kind::Formatted, body.substr(expression_end, close - expression_end), {value}));
    at = close;
  }
  flush();
}

Node Parser::bracketed() {
  const Mark start = mark();
  const char open = advance()[0];
  const std::string_view close = open == '(' ? ")" : open == '[' ? "]" : "}";
  Kind kind = open == '(' ? Kind::Tuple : open == '[' ? Kind::List : Kind::Dict;
  while (!at(close)) {
    const Node next = open == '{' ? braced_item() : item();
    const bool first = pending_.size() == start.children;
    if (first && open == '(' && accept(")")) return next;
    if (open == '{' && !next.is(Kind::Pair) && !next.is(Kind::DoubleStarred)) kind = Kind::Set;
    push(next);
    if (first && (at("for") || at("async"))) {
      return comprehension(start,
                           open == '('         ? "generator"
                           : open == '['       ? "list"
                           : kind == Kind::Set ? "set"
                                               : "dict",
                           close);
    }
    // `with (a as b, c):` is read as a tuple.
    if (open == '(' && accept("as")) {
      const Mark target = mark();
      pending_.back() = finish(target, Kind::WithItem, {}, {next, item(BitOr)});
    }
    if (!accept(",") && !at(close)) fail_expecting(fmt::format("`,` or `{}`", close));
  }
  advance();
  return finish(start, kind);
}

Node Parser::braced_item() {
  const Mark start = mark();
  if (accept("**")) return finish(start, Kind::DoubleStarred, {}, {operation(BitOr)});
  const Node key = item();
  return accept(":") ? finish(start, Kind::Pair, {}, {key, expression()}) : key;
}

Node Parser::comprehension(const Mark& start, std::string_view kind, std::string_view close) {
  while (accept("async") || at("for")) {
    const Mark clause = mark();
    expect("for");
    push(expression_list(BitOr));
    expect("in");
    push(operation(Or));
    while (accept("if")) push(operation(Or));
    push(finish(clause, Kind::Clause));
    if (pending_.size() - start.children > kMaxNesting) fail_on_height();
  }
  if (!close.empty()) expect(close);
  return finish(start, Kind::Comprehension, kind);
}

void Parser::arguments() {
  while (!at(")")) {
    const Mark start = mark();
    Node argument = accept("**") ? finish(start, Kind::DoubleStarred, {}, {expression()}) : item();
    if (argument.is(Kind::Name) && accept("=")) {
      argument = finish(start, Kind::Keyword, argument.text, {expression()});
    } else if (at("for") || at("async")) {
      push(argument);
      argument = comprehension(start, "generator", {});
    }
    push(argument);
    if (!accept(",") && !at(")")) fail_expecting("`,` or `)`");
  }
  advance();
}

Node Parser::subscript_index() {
  const Mark start = mark();
  const Node first = slice();
  if (!at(",")) return first;
  push(first);
  while (accept(",") && !at("]")) push(slice());
  return finish(start, Kind::Tuple);
}

Node Parser::slice() {
  const Mark start = mark();
  const Node first = at(":") ? Node{} : item();
  if (!accept(":")) return first;
  push(first);
  push(at_expression() ? expression() : Node{});
  push(accept(":") && at_expression() ? expression() : Node{});
  return finish(start, Kind::Slice);
}

Node Parser::parameters(std::string_view close) {
  const Mark start = mark();
  while (!at(close)) {
    const Mark parameter = mark();
    const int stars = accept("**") ? 2 : accept("*") ? 1 : 0;
    if (!accept("/") && (stars != 1 || at(Token::Kind::Name))) {
      const std::string_view name = expect_name();
      push(close != ":" && accept(":") ? item() : Node{});
      push(accept("=") ? expression() : Node{});
      push(finish(parameter, Kind::Parameter, name));
      pending_.back().integer = stars;
    }
    if (!accept(",") && !at(close)) fail_expecting(fmt::format("`,` or `{}`", close));
  }
  const Node node = finish(start, Kind::Parameters);
  advance();
  return node;
}

}  // namespace tirproof::detail::python
