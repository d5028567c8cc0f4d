// TVMScript, read in all three dialects and printed in two. Text is parsed, never executed.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "ir/core/function.h"

namespace tirproof {

/// Throws InputError. A function with a construct that the IR lacks is returned as `unmodelled`.
Module read_tvmscript(const Source& source);
inline Module read_tvmscript(std::string_view text) { return read_tvmscript(source_from_text(text)); }

/// From text such as "lambda i, j: (j // 4, i, j % 4)". Its inputs are int32. Throws InputError.
IndexMap read_index_map(std::string_view text);

enum class Dialect : std::uint8_t { Tvm020, Current };

std::string print_tvmscript(const Module& module, Dialect dialect = Dialect::Current);
std::string print_tvmscript(const Function& function, Dialect dialect = Dialect::Current);

}  // namespace tirproof
