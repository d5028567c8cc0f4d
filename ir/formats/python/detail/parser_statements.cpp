// The grammar of statements.
#include <string>

#include "ir/formats/python/detail/parser.h"

namespace tirproof::detail::python {

Node Parser::file() {
  const Mark start = mark();
  while (!at(Token::Kind::End)) statement();
  return finish(start, Kind::Suite);
}

void Parser::statement() {
  const Mark start = mark();
  if (at(Token::Kind::Name) && !at_soft_compound()) return simple_statements();
  const bool is_async = accept("async");
  if (is_async && !at("def") && !at("for") && !at("with")) fail_expecting("`def`, `for` or `with`");
  if (at("@") || at("def") || at("class")) {
    push(definition());
    pending_.back().integer |= is_async ? 1 : 0;
  } else if (accept("for")) {
    push(expression_list(BitOr));
    require_target(pending_.back());
    expect("in");
    push(finish(start, Kind::For, {}, {expression_list(), suite(), else_suite()}));
  } else if (accept("while")) {
    push(finish(start, Kind::While, {}, {expression(), suite(), else_suite()}));
  } else if (at("if")) {
    push(if_statement());
  } else if (accept("with")) {
    push(with_statement(start));
  } else if (at("try")) {
    push(try_statement());
  } else if (at(Token::Kind::Name)) {
    // `match` or `case`. Of a pattern, only the names that it may bind are kept.
    if (advance() == "match") push(expression_list());
    for (int depth = 0; depth > 0 || (!at(":") && !at("if"));) {
      depth += at("(") || at("[") || at("{") ? 1 : at(")") || at("]") || at("}") ? -1 : 0;
      const Mark place = mark();
      const bool is_name = at(Token::Kind::Name);
      const std::string_view text = advance();
      if (is_name) push(finish(place, Kind::WithItem, {}, {Node{}, finish(place, Kind::Name, text)}));
    }
    if (accept("if")) push(expression());
    push(finish(start, Kind::OtherStatement, "match", {suite()}));
  } else {
    simple_statements();
  }
}

// `match` and `case` are keywords only at the head of a block.
bool Parser::at_soft_compound() const {
  if (!at("match") && !at("case")) return false;
  Lexer ahead = lexer_;
  Token token = ahead.next();
  if (token.text == ":" || token.text == "=" || token.text == ".") return false;
  for (int depth = 0; token.kind != Token::Kind::Newline; token = ahead.next()) {
    if (depth == 0 && token.text == "=") return false;
    if (depth == 0 && token.text == ":") return true;
    const char c = token.kind == Token::Kind::Symbol ? token.text[0] : ' ';
    depth += c == '(' || c == '[' || c == '{' ? 1 : c == ')' || c == ']' || c == '}' ? -1 : 0;
  }
  return false;
}

void Parser::simple_statements() {
  do {
    push(simple_statement());
  } while (accept(";") && !at(Token::Kind::Newline));
  if (!at(Token::Kind::Newline)) fail_expecting("the end of the line");
  advance();
}

Node Parser::simple_statement() {
  if (!at(Token::Kind::Keyword)) return assignment();
  const Mark start = mark();
  if (accept("pass")) return finish(start, Kind::Pass);
  if (accept("break")) return finish(start, Kind::Break);
  if (accept("continue")) return finish(start, Kind::Continue);
  if (accept("return"))
    return finish(start, Kind::Return, {}, {at_expression() ? expression_list() : Node{}});
  if (accept("assert"))
    return finish(start, Kind::Assert, {}, {expression(), accept(",") ? expression() : Node{}});
  if (at("import") || at("from")) return import_statement();
  if (!at("raise") && !at("del") && !at("global") && !at("nonlocal")) return assignment();
  const std::string_view keyword = advance();
  if (keyword != "raise" || at_expression()) push(expression_list());
  if (accept("from")) push(expression());
  return finish(start, Kind::OtherStatement, keyword);
}

Node Parser::assignment() {
  const Mark start = mark();
  Node value = expression_list();
  if (value.is(Kind::Name, "type") && at(Token::Kind::Name)) {
    push(postfixed());
    expect("=");
    return finish(start, Kind::OtherStatement, "type", {expression()});
  }
  if (accept(":")) {
    require_target(value);
    return finish(start, Kind::AnnAssign, {},
                  {value, expression(), accept("=") ? expression_list() : Node{}});
  }
  if (at(Token::Kind::Symbol) && token_.text.size() > 1 && token_.text.back() == '=') {
    require_target(value);
    const std::string_view symbol = advance();
    return finish(start, Kind::AugAssign, symbol.substr(0, symbol.size() - 1), {value, expression_list()});
  }
  const Kind kind = at("=") ? Kind::Assign : Kind::Expression;
  while (accept("=")) {
    require_target(value);
    push(value);
    value = expression_list();
  }
  return finish(start, kind, {}, {value});
}

void Parser::require_target(const Node& node) const {
  if (node.is(Kind::Tuple) || node.is(Kind::List) || node.is(Kind::Starred)) {
    for (const Node& part : node) require_target(part);
  } else if (!node.is(Kind::Name) && !node.is(Kind::Attribute) && !node.is(Kind::Subscript)) {
    fail(node, "this cannot be assigned to");
  }
}

std::string_view Parser::module_name() {
  std::string name;
  while (at(".") || at("...") || (at(Token::Kind::Name) && (name.empty() || name.back() == '.')))
    name += advance();
  if (name.empty()) fail_expecting("a name");
  return keep(name);
}

Node Parser::import_statement() {
  const Mark start = mark();
  const std::string_view module = accept("from") ? module_name() : "";
  expect("import");
  const bool bracket = accept("(");
  do {
    if (bracket && at(")")) break;
    const Mark alias = mark();
    const std::string_view name = at("*") ? advance() : module_name();
    const bool renamed = accept("as");
    const Mark new_name = mark();
    push(finish(alias, Kind::Alias, name, {renamed ? finish(new_name, Kind::Name, expect_name()) : Node{}}));
  } while (accept(","));
  if (bracket) expect(")");
  return finish(start, Kind::Import, module);
}

Node Parser::suite() {
  expect(":");
  if (!at(Token::Kind::Newline)) {
    const Mark start = mark();
    simple_statements();
    return finish(start, Kind::Suite);
  }
  advance();
  if (!at(Token::Kind::Indent)) fail_expecting("an indented block");
  advance();
  const Mark start = mark();
  while (!at(Token::Kind::Dedent)) statement();
  advance();
  return finish(start, Kind::Suite);
}

Node Parser::else_suite() { return accept("else") ? suite() : Node{}; }

Node Parser::if_statement() {
  const Descent descent(*this);
  const Mark start = mark();
  advance();
  push(expression());
  push(suite());
  if (!at("elif")) return finish(start, Kind::If, {}, {else_suite()});
  const Mark rest = mark();
  return finish(start, Kind::If, {}, {finish(rest, Kind::Suite, {}, {if_statement()})});
}

Node Parser::with_statement(const Mark& start) {
  do {
    const Mark item = mark();
    const Node value = expression();
    if (!value.is(Kind::Tuple) || !at(":")) {
      push(finish(item, Kind::WithItem, {}, {value, accept("as") ? operation(BitOr) : Node{}}));
      continue;
    }
    for (const Node& part : value) {
      const Mark place{part.source.data(), part.line, part.column, pending_.size()};
      push(part.is(Kind::WithItem) ? part : finish(place, Kind::WithItem, {}, {part, Node{}}));
    }
  } while (accept(","));
  return finish(start, Kind::With, {}, {suite()});
}

Node Parser::try_statement() {
  const Mark start = mark();
  advance();
  push(suite());
  if (!at("except") && !at("finally")) fail_expecting("`except` or `finally`");
  while (accept("except")) {
    const Mark handler = mark();
    if (at_expression())
      push(finish(handler, Kind::WithItem, {}, {expression_list(), accept("as") ? atom() : Node{}}));
    push(suite());
  }
  if (accept("else")) push(suite());
  if (accept("finally")) push(suite());
  return finish(start, Kind::OtherStatement, "try");
}

Node Parser::definition() {
  Mark start = mark();
  while (accept("@")) {
    push(expression());
    if (!at(Token::Kind::Newline)) fail_expecting("the end of the line");
    advance();
  }
  push(finish(start, Kind::List));
  const bool is_async = accept("async");
  if (!at("def") && !at("class")) fail_expecting("`def` or `class` after a decorator");
  start.line = token_.line;
  start.column = token_.column;
  const bool is_class = advance() == "class";
  const std::string_view name = expect_name();
  const Node type_parameters = accept("[") ? parameters("]") : finish(mark(), Kind::Parameters);
  if (is_class) {
    const Mark bases = mark();
    if (accept("(")) arguments();
    return finish(start, Kind::Class, name, {finish(bases, Kind::List), suite()});
  }
  expect("(");
  Node node = finish(start, Kind::Def, name,
                     {parameters(")"), accept("->") ? expression() : Node{}, suite(), type_parameters});
  node.integer = is_async ? 1 : 0;
  return node;
}

}  // namespace tirproof::detail::python
