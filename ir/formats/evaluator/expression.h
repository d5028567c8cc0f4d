// One Python expression as an Expr, typed as TVMScript types it. `T.` calls and chained comparisons work.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ir/core/function.h"
#include "ir/formats/python/syntax.h"

namespace tirproof::detail::python {

/// The names that an expression may use.
struct Names {
  /// An int32 constant here behaves as a Python integer does.
  std::map<std::string, Expr, std::less<>> values;
  std::map<std::string, Buffer, std::less<>> buffers;
};

// Each throws InputError at the node, or Unsupported for what the IR lacks.

Expr read_expression(const SyntaxTree& tree, const Node& node, const Names& names);
Expr read_expression(const Source& source, const Names& names);

/// The variables that a Def or a Lambda takes as an index map. Input k has type `types[k]`, or int32 past
/// their end. A `*rest` parameter takes as many as `types` has left over.
std::vector<Var> inputs_of(const Node& function, const std::vector<Type>& types);
/// Axis separators are dropped.
IndexMap read_lambda(const SyntaxTree& tree, const Node& lambda);

}  // namespace tirproof::detail::python
