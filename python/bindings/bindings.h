// The parts of `tirproof._core`, which the Python files beside it dress for users. _core.pyi lists it all.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "ir/core/expr.h"
#include "ir/formats/tvmscript.h"
#include "python/bindings/long_calls.h"

namespace tirproof::detail::bindings {

namespace nb = nanobind;

void bind_programs(nb::module_& module);
void bind_expressions(nb::module_& module);
void bind_schedules(nb::module_& module);
void bind_proofs(nb::module_& module);
void bind_kernels(nb::module_& module);

/// Python holds a source by value, since it has no const.
struct Text {
  Source source;
};

/// A user's text may hold bytes that are no UTF-8. They become U+FFFD.
inline nb::str to_str(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

/// An Expr or a Python number. A number takes the type of `like`, if that can hold it.
Expr to_expr(nb::handle value, const Expr& like = {});
Type to_type(const std::string& name);
inline Dialect to_dialect(bool older) { return older ? Dialect::Tvm020 : Dialect::Current; }

}  // namespace tirproof::detail::bindings
