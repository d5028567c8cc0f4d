// A reference written as plain Python loops over NumPy arrays. It is parsed, never executed.
#pragma once

#include "ir/core/function.h"

namespace tirproof {

/// True if the file defines functions and no TVMScript. Throws InputError if it is not Python.
bool is_numpy_reference(const Source& source);

/// Reads the functions that have a partner in `after`, from which their parameters take shapes and types by
/// position. Partners share a name; failing that, a lone function of `after` is paired with the one function
/// whose parameters fit, which takes its name. Throws InputError.
Module read_reference(const Source& source, const Module& after);

/// The one function that is called `definition`, under the name of its `partner`. Throws InputError.
Function read_reference(const Source& source, std::string_view definition, const Function& partner);

}  // namespace tirproof
