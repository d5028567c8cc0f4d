// The text of a function that is not modelled, and what it needs of its file, for printing.
#pragma once

#include <string>

#include "ir/formats/evaluator/evaluator.h"

namespace tirproof::detail::tvmscript {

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

}  // namespace tirproof::detail::tvmscript
