#include "ir/formats/numpy_reference.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "ir/formats/detail/numpy/reference_reader.h"
#include "ir/formats/document.h"

namespace tirproof {
namespace {

using namespace detail::numpy;
using detail::python::SyntaxTree;

bool holds_tvmscript(const Node& node) {
  for (const Node& decorator : node.decorators()) {
    const std::string_view name = without_call(decorator).text;
    if (name.starts_with("prim") || name == "ir_module" || without_call(decorator).source == "T.function")
      return true;
  }
  // One whose decorator was forgotten is still meant as TVMScript.
  if (node.is(Kind::Def)) {
    const auto is_typed = [](const Node& parameter) {
      return parameter.annotation().source.starts_with("T.Buffer") ||
             parameter.annotation().source == "T.handle";
    };
    if (std::ranges::any_of(node.parameters(), is_typed)) return true;
  }
  return node.is_statement() && std::ranges::any_of(node, holds_tvmscript);
}

Function read_one(ReferenceReader& reader, const Value& definition, const Function& partner) {
  const Node& node = *definition.node;
  const SourcePos pos = reader.tree().pos(node);
  try {
    if (partner.unmodelled) throw Unsupported(partner.unmodelled->construct, partner.unmodelled->pos);
    if (!definition.is(Is::Function)) throw Unsupported("a reference that is decorated, or bound again,");
    if (!arguments_for(node, partner)) {
      throw InputError(
          fmt::format("`{}` does not fit `{}` of the other program: its arguments and then its results must "
                      "be {} in all",
                      node.text, partner.name, partner.params.size()),
          pos);
    }
    return reader.at(node, [&] { return reader.read(definition, partner); });
  } catch (const Unsupported& error) {
    const std::string text(node.source);
    return {.name = partner.name,
            .unmodelled = Unmodelled{error.cause(), error.pos() ? error.pos() : pos, text, text},
            .pos = pos};
  }
}

bool is_called(const Node& node, std::string_view name) {
  return any_node(node,
                  [&](const Node& it) { return it.is(Kind::Call) && it.callee().is(Kind::Name, name); });
}

std::map<std::string_view, Value> run_definitions(ReferenceReader& reader) {
  std::map<std::string_view, Value> definitions;
  reader.run_file([&](const Node& definition, std::string_view owner) {
    if (owner.empty()) definitions[definition.text] = {.kind = Is::Unknown, .node = &definition};
    return true;
  });
  for (auto& [name, definition] : definitions) {
    const Value* last = reader.find(name);
    if (last != nullptr && last->is(Is::Function) && last->node == definition.node) definition = *last;
  }
  return definitions;
}

}  // namespace

bool is_numpy_reference(const Source& source) {
  // Nearly every file asked about is TVMScript, which need not be parsed twice.
  const std::string& text = source->text();
  const std::size_t decorator = text.find("@T.prim_func");
  if (decorator != std::string::npos &&
      text.find_last_not_of(" \t", decorator - 1) == text.rfind('\n', decorator))
    return false;
  const SyntaxTree tree = SyntaxTree::of_file(detail::code_of(source));
  return std::ranges::count(tree.root(), Kind::Def, &Node::kind) > 0 && !holds_tvmscript(tree.root());
}

Function read_reference(const Source& source, std::string_view definition, const Function& partner) {
  const SyntaxTree tree = SyntaxTree::of_file(detail::code_of(source));
  ReferenceReader reader(tree);
  const std::map<std::string_view, Value> definitions = run_definitions(reader);
  if (!definitions.contains(definition))
    throw InputError(fmt::format("there is no function `{}`", definition), {tree.source(), 1, 1});
  return read_one(reader, definitions.at(definition), partner);
}

Module read_reference(const Source& source, const Module& after) {
  const SyntaxTree tree = SyntaxTree::of_file(detail::code_of(source));
  ReferenceReader reader(tree);
  std::map<std::string_view, Value> definitions = run_definitions(reader);
  Module module;
  for (const Function& partner : after.functions) {
    const auto found = definitions.find(partner.name);
    // A script's `main()` is no reference for TVM's `main`.
    const bool fits = found != definitions.end() && (after.functions.size() > 1 || partner.unmodelled ||
                                                     arguments_for(*found->second.node, partner));
    if (fits) module.functions.push_back(read_one(reader, found->second, partner));
  }
  if (!module.functions.empty()) return module;

  std::vector<std::string_view> names;
  std::vector<std::string_view> fitting;
  for (const auto& [name, definition] : definitions) {
    names.push_back(name);
    if (after.functions.size() == 1 &&
        (definitions.size() == 1 || arguments_for(*definition.node, after.functions[0])))
      fitting.push_back(name);
  }
  if (fitting.size() > 1 && fitting.size() < 100) {
    const auto is_helper = [&, callers = fitting](std::string_view name) {
      return std::ranges::any_of(
          callers, [&](std::string_view caller) { return is_called(*definitions[caller].node, name); });
    };
    std::erase_if(fitting, is_helper);
  }
  if (fitting.size() == 1) return {{read_one(reader, definitions[fitting[0]], after.functions[0])}};
  std::vector<std::string_view> wanted;
  for (const Function& partner : after.functions) wanted.push_back(partner.name);
  throw InputError(
      fmt::format("cannot tell which of {} is the reference; name it after the other program's function: {}",
                  fmt::join(names, ", "), fmt::join(wanted, ", ")),
      {tree.source(), 1, 1});
}

}  // namespace tirproof
