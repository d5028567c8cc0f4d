#include "ir/formats/tvmscript.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "ir/core/same_ir.h"
#include "ir/formats/document.h"
#include "ir/formats/evaluator/expression.h"
#include "ir/formats/program_evaluator.h"
#include "support/document.h"

namespace tirproof {
namespace {

using namespace detail::tvmscript;
namespace python = detail::python;

// Any other cell that is not Python may be a fragment that the prose explains.
void require_programs_parse(const SyntaxTree& tree) {
  const auto is_decorator = [](const Node& node) {
    return node.is(Kind::Attribute, "prim_func") || python::dotted_name(node) == "T.function";
  };
  for (const Node& statement : tree.root()) {
    const std::optional<InputError> mistake = detail::mistake_in_cell(tree, statement);
    if (mistake && any_node(statement, is_decorator)) throw InputError(*mistake);
  }
}

// A file may hold several modules, each with its `main`, or define a function twice.
void tell_apart(std::vector<Function>& functions, const std::vector<std::string_view>& owners) {
  std::unordered_map<std::string, int> counts;
  for (const Function& function : functions) ++counts[function.name];
  std::unordered_map<std::string, int> uses;
  for (std::size_t i = 0; i < functions.size(); ++i) {
    std::string& name = functions[i].name;
    if (counts[name] > 1 && !owners[i].empty()) name = fmt::format("{}.{}", owners[i], name);
    if (const int use = ++uses[name]; use > 1) name = fmt::format("{}.{}", name, use);
  }
}

}  // namespace

Module detail::tvmscript::read_programs(const Source& source, GivenValues* given) {
  const SyntaxTree tree = SyntaxTree::of_file(code_of(source));
  require_programs_parse(tree);
  ProgramEvaluator evaluator(tree, given);
  // In the order of the text. A definition that is reached again may give another function.
  std::map<const char*, std::pair<std::string_view, std::vector<Function>>> found;
  const Node* plain = nullptr;
  evaluator.run_file([&](const Node& definition, std::string_view owner) {
    std::optional<Function> function = evaluator.read_definition(definition);
    if (!function) {
      if (plain == nullptr) plain = &definition;
      return false;
    }
    auto& [name, versions] = found[definition.source.data()];
    name = owner;
    evaluator.spend(versions.size() * (1 + definition.source.size() / 16));
    const auto is_same = [&](const Function& other) { return detail::same_ir(*function, other); };
    if (std::ranges::none_of(versions, is_same)) versions.push_back(std::move(*function));
    return true;
  });
  // A kernel is now part of the functions that launch it, unless one that is not modelled may launch it too.
  const std::set<const Node*>& kernels = evaluator.kernels();
  for (const Node* kernel : kernels) {
    const auto may_launch = [&](const auto& entry) {
      const auto is_kernel = [&](const Node* other) { return other->source.data() == entry.first; };
      return std::ranges::none_of(kernels, is_kernel) &&
             std::ranges::any_of(entry.second.second, [&](const Function& function) {
               return function.unmodelled &&
                      function.unmodelled->fingerprint.find(kernel->text) != std::string::npos;
             });
    };
    if (std::ranges::none_of(found, may_launch)) found.erase(kernel->source.data());
  }
  Module module;
  std::vector<std::string_view> owners;
  for (auto& [place, definition] : found) {
    std::ranges::move(definition.second, std::back_inserter(module.functions));
    owners.resize(module.functions.size(), definition.first);
  }
  if (module.functions.empty()) {
    if (plain != nullptr)
      tree.fail(*plain, fmt::format("this file has no TensorIR: `{}` lacks @T.prim_func", plain->text));
    throw InputError("this file has no @T.prim_func; write one with `print(mod.script())`",
                     {tree.source(), cell_line({tree.source(), 1}).cell == 0 ? 1 : 2, 1});
  }
  tell_apart(module.functions, owners);
  return module;
}

Module read_tvmscript(const Source& source) { return read_programs(source, nullptr); }

IndexMap read_index_map(std::string_view text) {
  const SyntaxTree tree = SyntaxTree::of_expression(source_from_text(text, "<index map>"));
  return detail::python::read_lambda(tree, tree.root());
}

}  // namespace tirproof
