// From the arguments of a Python call to those that a primitive is promised.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "schedule/steps/primitive.h"

namespace tirproof::detail::sched {

/// One value for each parameter, with defaults filled in.
std::vector<Value> bind_arguments(const Primitive& primitive, Value::List positional, Value::Dict keywords);

/// Checks `call.arguments`, and puts each in the form that its parameter takes.
void convert_arguments(Call& call, const std::function<BlockRef(const std::string&)>& block_named);

/// The only block of that name. Refuses with the names that exist.
Stmt find_block(const Function& function, const std::string& name);

}  // namespace tirproof::detail::sched
