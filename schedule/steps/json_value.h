// JSON text to and from Values.
#pragma once

#include <string>
#include <string_view>

#include "schedule/value.h"

namespace tirproof::detail::sched {

/// Throws an InputError with no position.
Value parse_json(std::string_view text);
bool is_json(std::string_view text);
/// For None, numbers, strings, lists and dicts.
std::string print_json(const Value& value);

}  // namespace tirproof::detail::sched
