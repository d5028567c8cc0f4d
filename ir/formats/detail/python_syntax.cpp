#include "ir/formats/detail/python_syntax.h"

#include <utility>

#include "ir/core/error.h"
#include "ir/formats/detail/python_parser.h"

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

}  // namespace tirproof::detail::python
