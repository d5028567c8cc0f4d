#include "ir/formats/numpy_reference.h"

#include <algorithm>

#include "ir/core/error.h"
#include "ir/formats/detail/python_syntax.h"

namespace tirproof {

bool is_numpy_reference(const Source& source) {
  if (source->text().find("prim_func") != std::string::npos) return false;
  const auto tree = detail::python::SyntaxTree::of_file(source);
  return std::ranges::count(tree.root(), detail::python::Kind::Def, &detail::python::Node::kind) > 0;
}

Module read_reference(const Source&, const Module&) {
  throw Unsupported("NumPy references are not read yet");
}

}  // namespace tirproof
