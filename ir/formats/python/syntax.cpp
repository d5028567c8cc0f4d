#include "ir/formats/python/syntax.h"

#include <algorithm>
#include <utility>

#include "ir/formats/python/detail/parser.h"
#include "support/error.h"

namespace tirproof::detail::python {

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
  std::string name = dotted_name(node[0]);
  if (!name.empty()) name.append(".").append(node.text);
  return name;
}

const Node* keyword_argument(const Node& call, std::string_view name) {
  for (const Node& argument : call.children(1)) {
    if (argument.is(Kind::Keyword, name)) return &argument[0];
  }
  return nullptr;
}

std::span<const Node> items_of(const Node& node) {
  return node.is(Kind::Tuple) || node.is(Kind::List) ? node.children() : std::span(&node, 1);
}

std::span<const Node> targets_of(const Node& node) {
  if (node.is(Kind::Assign)) return node.children().first(node.size() - 1);
  if (node.is(Kind::WithItem)) return node.children(1);
  const bool has_one = node.is(Kind::AugAssign) || node.is(Kind::AnnAssign) || node.is(Kind::For) ||
                       node.is(Kind::Clause) || node.is(Kind::OtherExpression, ":=") ||
                       node.is(Kind::OtherStatement, "del") || node.is(Kind::OtherStatement, "type");
  return node.children().first(has_one ? 1 : 0);
}

std::string_view imported_name(const Node& alias) {
  return alias[0] ? alias[0].text : alias.text.substr(0, alias.text.find('.'));
}

namespace {

void each_target_name(const Node& target, const std::function<void(std::string_view)>& action) {
  if (target.is(Kind::Name)) action(target.text);
  if (!target.is(Kind::Tuple) && !target.is(Kind::List) && !target.is(Kind::Starred)) return;
  for (const Node& part : target) each_target_name(part, action);
}

}  // namespace

void each_bound_name(const Node& node, const std::function<void(std::string_view)>& action) {
  if (node.is(Kind::Alias)) return action(imported_name(node));
  const bool is_definition = node.is(Kind::Def) || node.is(Kind::Class);
  if (is_definition) action(node.text);
  if (!node.is(Kind::Clause)) {
    for (const Node& target : targets_of(node)) each_target_name(target, action);
  }
  for (const Node& child : node) {
    const bool is_body = is_definition ? child.is(Kind::Suite) : node.is(Kind::Lambda) && &child == &node[1];
    if (!is_body) each_bound_name(child, action);
  }
}

bool any_node(const Node& node, const std::function<bool(const Node&)>& test) {
  return test(node) || std::ranges::any_of(node, [&](const Node& child) { return any_node(child, test); });
}

}  // namespace tirproof::detail::python
