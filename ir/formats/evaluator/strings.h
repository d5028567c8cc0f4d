// Python's strings, as far as names of blocks and types need them. Each throws Unsupported for the rest.
#pragma once

#include <string>
#include <string_view>

#include "ir/formats/evaluator/value.h"

namespace tirproof::detail::tvmscript {

/// `str(value)`, or a field of an f-string; `options` is what follows the value in the braces.
std::string format_field(const Value& value, std::string_view options = {});
/// `pattern % values`
std::string percent_format(std::string_view pattern, const Value& values);
/// `join` takes its items as the arguments.
Value call_string_method(const std::string& text, const Call& call);
/// The string as its characters.
std::vector<Value> characters(const std::string& text);

}  // namespace tirproof::detail::tvmscript
