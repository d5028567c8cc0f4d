#include "ir/formats/detail/tvmscript/surroundings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace tirproof::detail::tvmscript {

// The first line comes without its indentation, which the others still have.
std::string text_of(const Node& definition) {
  const std::size_t indentation = definition.column - 1;
  std::string text;
  for (std::string_view rest = definition.source; !rest.empty();) {
    if (!text.empty())
      rest.remove_prefix(std::min({indentation, rest.find_first_not_of(" \t"), rest.size()}));
    const std::size_t length = std::min(rest.find('\n'), rest.size() - 1) + 1;
    text += rest.substr(0, length);
    rest.remove_prefix(length);
  }
  return text;
}

Surroundings surroundings_of(const Source& source, const std::string& text) {
  std::set<std::string_view> used;
  const std::function<void(const Node&)> note_names = [&](const Node& node) {
    if (node.is(Kind::Name)) used.insert(node.text);
    for (const Node& child : node) note_names(child);
  };
  const std::function<bool(const Node&)> is_used = [&](const Node& target) {
    return target.is(Kind::Name) ? used.contains(target.text) : std::ranges::any_of(target, is_used);
  };
  const SyntaxTree users = SyntaxTree::of_file(source_from_text(text));
  note_names(users.root());
  const SyntaxTree file = SyntaxTree::of_file(source);
  std::set<std::string_view> assigned;
  for (const Node& node : file.root()) {
    if (node.is(Kind::Assign)) assigned.insert(node.target().text);
  }
  const auto is_needed = [&](const Node& node) {
    if (node.is(Kind::Def)) return used.contains(node.text) && !is_program(node);
    // TVM supplies its own names, whose imports differ between its versions.
    if (node.is(Kind::Import)) {
      return !node.text.starts_with("tvm") && std::ranges::any_of(node, [&](const Node& alias) {
        return !alias.text.starts_with("tvm") &&
               used.contains(alias.new_name() ? alias.new_name().text : alias.text);
      });
    }
    // `taps.append(4)` changes a list.
    if (node.is(Kind::Expression) && node.value().is(Kind::Call)) {
      const Node& callee = node.value().callee();
      return callee.is(Kind::Attribute) && callee.value().is(Kind::Name) &&
             assigned.contains(callee.value().text) && is_used(callee.value());
    }
    return (node.is(Kind::Assign) || node.is(Kind::AnnAssign) || node.is(Kind::AugAssign)) &&
           is_used(node.target());
  };
  Surroundings surroundings;
  std::vector<std::string> found;
  for (std::size_t i = file.root().size(); i > 0; --i) {
    const Node& node = file.root().children()[i - 1];
    if (node.is(Kind::Class) && used.contains(node.text)) surroundings.class_name = node.text;
    if (!is_needed(node)) continue;
    note_names(node);
    found.push_back(text_of(node) + "\n");
  }
  if (!found.empty())
    surroundings.statements = fmt::format("\n{}", fmt::join(found.rbegin(), found.rend(), ""));
  return surroundings;
}

}  // namespace tirproof::detail::tvmscript
