#include "ir/formats/python/syntax.h"

#include <algorithm>
#include <utility>

#include "ir/formats/python/detail/parser.h"
#include "support/error.h"

namespace tirproof::detail::python {

constexpr Node kAbsent;

const Node& Node::only_argument() const { return arguments().size() == 1 ? arguments().front() : kAbsent; }

const Node& Node::body() const {
  switch (kind) {
  case Kind::With: return children().back();
  case Kind::Def: return first_child[3];
  case Kind::For:
  case Kind::Class: return first_child[2];
  default: return first_child[1];
  }
}

Nodes Node::targets() const {
  if (is(Kind::Assign)) return children().first(size() - 1);
  const bool has_one = is(Kind::AugAssign) || is(Kind::AnnAssign) || is(Kind::For) || is(Kind::Clause) ||
                       is(Kind::WithItem) || is(Kind::OtherExpression, ":=") ||
                       is(Kind::OtherStatement, "del") || is(Kind::OtherStatement, "type");
  return has_one ? Nodes(&target(), 1) : Nodes();
}

const Node& Node::decorators() const { return is(Kind::Def) || is(Kind::Class) ? first_child[0] : kAbsent; }

Nodes Node::names() const { return items_of(first_child[0]); }

SyntaxTree::SyntaxTree(Source source)
    : source_(std::move(source)), arena_(std::make_unique<std::pmr::monotonic_buffer_resource>()) {}

SyntaxTree SyntaxTree::of_file(Source source) {
  // A tree takes many times its text's memory, so a large text that nests too deep is refused without one.
  constexpr std::size_t kLargeText = std::size_t{1} << 20;
  if (source->text().size() > kLargeText) Lexer(source).skim();
  SyntaxTree tree(std::move(source));
  tree.root_ = Parser(tree.source_, Lexer(tree.source_), *tree.arena_).file();
  return tree;
}

SyntaxTree SyntaxTree::of_expression(Source source) {
  SyntaxTree tree(std::move(source));
  const Lexer lexer(tree.source_, tree.source_->text(), 1, 1);
  tree.root_ = Parser(tree.source_, lexer, *tree.arena_).whole_expression();
  return tree;
}

void SyntaxTree::fail(const Node& node, std::string cause) const {
  throw InputError(std::move(cause), pos(node));
}

std::string dotted_name(const Node& node) {
  if (node.is(Kind::Name)) return std::string(node.text);
  if (!node.is(Kind::Attribute)) return {};
  std::string name = dotted_name(node.value());
  if (!name.empty()) name.append(".").append(node.text);
  return name;
}

const Node* keyword_argument(const Node& call, std::string_view name) {
  for (const Node& argument : call.arguments()) {
    if (argument.is(Kind::Keyword, name)) return &argument.value();
  }
  return nullptr;
}

Nodes items_of(const Node& node) {
  return node.is(Kind::Tuple) || node.is(Kind::List) ? node.children() : std::span(&node, 1);
}

std::string_view imported_name(const Node& alias) {
  return alias.new_name() ? alias.new_name().text : alias.text.substr(0, alias.text.find('.'));
}

void each_target_name(const Node& target, const std::function<void(std::string_view)>& action) {
  if (target.is(Kind::Name)) action(target.text);
  if (!target.is(Kind::Tuple) && !target.is(Kind::List) && !target.is(Kind::Starred)) return;
  for (const Node& part : target) each_target_name(part, action);
}

void each_bound_name(const Node& node, const std::function<void(std::string_view)>& action) {
  if (node.is(Kind::Alias)) return action(imported_name(node));
  const bool is_definition = node.is(Kind::Def) || node.is(Kind::Class);
  if (is_definition) action(node.text);
  if (!node.is(Kind::Clause)) {
    for (const Node& target : node.targets()) each_target_name(target, action);
  }
  for (const Node& child : node) {
    const bool is_body = (is_definition || node.is(Kind::Lambda)) && &child == &node.body();
    if (!is_body) each_bound_name(child, action);
  }
}

bool any_node(const Node& node, const std::function<bool(const Node&)>& test) {
  return test(node) || std::ranges::any_of(node, [&](const Node& child) { return any_node(child, test); });
}

}  // namespace tirproof::detail::python
