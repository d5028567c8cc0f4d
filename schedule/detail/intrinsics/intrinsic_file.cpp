// Intrinsics from a Python file, which is parsed and never executed.
#include <fmt/format.h>

#include <algorithm>

#include "ir/formats/document.h"
#include "ir/formats/python/syntax.h"
#include "ir/formats/tvmscript.h"
#include "schedule/intrinsic.h"
#include "support/error.h"

namespace tirproof {
namespace {

using detail::python::Kind;
using detail::python::Node;
using detail::python::SyntaxTree;

class RegistrationReader {
public:
  RegistrationReader(const SyntaxTree& tree, const Module& module) : tree_(tree), module_(module) {}

  Intrinsics read() {
    search(tree_.root());
    return found_;
  }

private:
  void search(const Node& node) {
    if (node.is(Kind::Call) && dotted_name(node.callee()).ends_with("TensorIntrin.register"))
      return add(node);
    if (node.is(Kind::Assign) && node.target().is(Kind::Name) && node.value().is(Kind::String))
      constants_.push_back(&node);
    if (node.is(Kind::Def)) return;
    for (const Node& child : node) search(child);
  }

  const Node& argument(const Node& call, std::size_t position, std::string_view keyword) const {
    if (const Node* named = keyword_argument(call, keyword)) return *named;
    const auto given = call.arguments();
    if (position < given.size() && !given[position].is(Kind::Keyword)) return given[position];
    tree_.fail(call, fmt::format("`{}` is missing from TensorIntrin.register(name, desc, impl)", keyword));
  }

  std::string name_of(const Node& node) const {
    if (node.is(Kind::String)) return std::string(node.text);
    for (auto constant = constants_.rbegin(); constant != constants_.rend(); ++constant) {
      if (node.is(Kind::Name, (*constant)->target().text)) return std::string((*constant)->value().text);
    }
    tree_.fail(node, "an intrinsic's name must be a string, or a variable that was set to one");
  }

  const Function& function_named(const Node& node) const {
    const Function* function = node.is(Kind::Name) ? module_.find(node.text) : nullptr;
    if (function != nullptr) return *function;
    tree_.fail(node, "this must name a @T.prim_func of the file, which is parsed and never executed");
  }

  IntrinsicForm form_of(const Node& pair) const {
    const auto items = items_of(pair);
    if (items.size() != 2) tree_.fail(pair, "a form is a pair (description, implementation)");
    return {function_named(items[0]), function_named(items[1])};
  }

  void add(const Node& call) {
    TensorIntrinsic intrinsic{
        name_of(argument(call, 0, "name")),
        {function_named(argument(call, 1, "desc")), function_named(argument(call, 2, "impl"))}};
    for (const Node& keyword : call.arguments()) {
      if (!keyword.is(Kind::Keyword)) continue;
      if (keyword.text == "first") {
        intrinsic.first = form_of(keyword.value());
      } else if (keyword.text == "last") {
        intrinsic.last = form_of(keyword.value());
      } else if (keyword.text == "only") {
        intrinsic.only = form_of(keyword.value());
      } else if (keyword.text != "name" && keyword.text != "desc" && keyword.text != "impl" &&
                 keyword.text != "override") {
        tree_.fail(keyword,
                   fmt::format("TensorIntrin.register has no `{}`; the other forms are first, last and only",
                               keyword.text));
      }
    }
    intrinsic.validate();
    found_.push_back(std::make_shared<const TensorIntrinsic>(std::move(intrinsic)));
  }

  const SyntaxTree& tree_;
  const Module& module_;
  std::vector<const Node*> constants_;
  Intrinsics found_;
};

std::string name_in_comment(std::string_view text) {
  constexpr std::string_view kOpening = "# Tensor intrinsic \"";
  const std::size_t opening = text.find(kOpening);
  if (opening == std::string_view::npos) return "";
  text.remove_prefix(opening + kOpening.size());
  return std::string(text.substr(0, text.find_first_of("\"\n")));
}

}  // namespace

Intrinsics read_intrinsics(const Source& source) {
  const Module module = read_tvmscript(source);
  Intrinsics registered = RegistrationReader(SyntaxTree::of_file(detail::code_of(source)), module).read();
  if (!registered.empty()) return registered;
  if (module.functions.size() != 2) {
    throw InputError(
        fmt::format("this file has {} functions and registers none; give it a description and then an "
                    "implementation, or call TensorIntrin.register(\"name\", desc, impl)",
                    module.functions.size()),
        {source, 1, 1});
  }
  const TensorIntrinsic intrinsic{name_in_comment(source->text()),
                                  {module.functions[0], module.functions[1]}};
  intrinsic.validate();
  return {std::make_shared<const TensorIntrinsic>(intrinsic)};
}

}  // namespace tirproof
