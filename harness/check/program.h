// A file as a program, whichever language it is in. Each function throws InputError.
#pragma once

#include "ir/core/function.h"

namespace tirproof {

struct GivenValues;

/// TVMScript, TVM's JSON, or a tensor graph; or a notebook or a page that holds one.
Module read_program(const Source& source, GivenValues* given = nullptr);

/// As above, or plain Python loops over NumPy arrays, which take their shapes from `after`.
Module read_before(const Source& source, const Module& after, GivenValues* given = nullptr);

}  // namespace tirproof
