// The code of a Jupyter notebook or a Markdown page, as one text that the other readers take.
#pragma once

#include <optional>

#include "ir/formats/python/syntax.h"
#include "support/error.h"

namespace tirproof::detail {

/// Its cells or fences of Python, from top to bottom, or else a page's fences of MLIR. A page keeps its line
/// numbers. Any other source is returned as it is. Throws InputError.
///
/// A cell that is not Python stands as one statement that cannot be followed, and that uses and binds the
/// names which the cell seems to.
Source code_of(const Source& source);

/// If the node is such a statement, or its condition: what is wrong with the cell.
std::optional<InputError> mistake_in_cell(const python::SyntaxTree& tree, const python::Node& node);

}  // namespace tirproof::detail
