// A file as a program, whichever language it is in. Each function throws InputError.
#pragma once

#include "ir/core/function.h"

namespace tirproof {

/// TVMScript, TVM's JSON, or a tensor graph.
Module read_program(const Source& source);

/// As above, or plain Python loops over NumPy arrays, which take their shapes from `after`.
Module read_before(const Source& source, const Module& after);

}  // namespace tirproof
