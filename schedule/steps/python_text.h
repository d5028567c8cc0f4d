// Values and calls as Python text.
#pragma once

#include <functional>
#include <string>

#include "schedule/steps/primitive.h"

namespace tirproof::detail::sched {

/// What stands for a block, a loop or a sample, and null for any other value.
const void* identity_of(const Value& value);

/// Gives the text for a value that has an identity.
using Namer = std::function<std::string(const Value&)>;

/// With the program's own names for blocks and loops, and a sample's value.
std::string own_name(const Value& value);
std::string to_python(const Value& value, const Namer& namer = own_name);

enum class Defaults : std::uint8_t { Show, Omit };
/// `loop=l1, factors=[None, 4]`
std::string arguments_to_python(const Primitive& primitive, const std::vector<Value>& arguments,
                                const Namer& namer, Defaults defaults);

}  // namespace tirproof::detail::sched
