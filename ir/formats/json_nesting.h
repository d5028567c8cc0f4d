// The limit on how deep JSON may nest.
#pragma once

#include <string_view>

namespace tirproof::detail {

/// Throws an InputError past the limit. It comes before parsing, which takes many times the text's memory.
void require_shallow_json(std::string_view text);

}  // namespace tirproof::detail
