// Suggestions for a misspelt name.
#pragma once

#include <span>
#include <string_view>

namespace tirproof::detail {

/// The one of `known` that `name` is most likely a slip for; empty if none is close.
std::string_view nearest_name(std::string_view name, std::span<const std::string_view> known);

}  // namespace tirproof::detail
