// An intrinsic's function as the inside of a block.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/core/function.h"

namespace tirproof::detail::sched {

/// A fresh copy of the function's root block, with the views' buffers and extents for its parameters and
/// sizes. It has those views, before its own.
Block instantiate(const Function& function, const std::vector<View>& views);

/// Why the function cannot take this view as that parameter, if it cannot: its type, shape, scope or strides.
std::optional<std::string> misfit(const Function& function, std::size_t param, const View& view);

}  // namespace tirproof::detail::sched
