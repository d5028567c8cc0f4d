// The statements of a Python file, of which only imports, constants and definitions matter.
#pragma once

#include <functional>
#include <string>

#include "ir/formats/detail/tvmscript/evaluator.h"

namespace tirproof::detail::tvmscript {

/// Binds the file's names in order, and calls `on_definition` at each Def, however deep, with the name of
/// the class or function around it. Where that returns false the Def is searched too. A name that only
/// running the file would give is Unknown.
void walk_file(Evaluator& evaluator,
               const std::function<bool(const Node& definition, std::string_view owner)>& on_definition);

/// A statement as written, with no indentation.
std::string text_of(const Node& definition);

struct Surroundings {
  /// The file's outermost imports, assignments and helpers.
  std::string statements;
  /// The name by which a Relax function calls the rest of its module.
  std::string class_name = "Module";
};

/// What `text`, some of the file's functions, needs around it.
Surroundings surroundings_of(const Source& source, const std::string& text);

/// A definition's signature and body, with the values of the outer names that it uses, but with no layout,
/// comments, docstring or attributes.
std::string fingerprint(Evaluator& evaluator, const Node& definition);

}  // namespace tirproof::detail::tvmscript
