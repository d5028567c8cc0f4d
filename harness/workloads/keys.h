// The keys of the JSON files that users write by hand.
#pragma once

#include <initializer_list>
#include <string_view>

#include "support/json.h"

namespace tirproof::detail {

/// Throws InputError for a key that is nearly one of `known` which the object lacks. Any other key is the
/// user's own.
void refuse_misspelt_keys(const Json& object, std::initializer_list<std::string_view> known);

}  // namespace tirproof::detail
