// Small random edits to a program. Most make it wrong, and some leave it right.
#pragma once

#include <optional>
#include <random>
#include <string_view>
#include <vector>

#include "ir/core/function.h"

namespace tirproof::mutation {

std::vector<std::string_view> edit_names();

/// Empty if the edit fits nowhere. The result may be ill-formed: print it and read it back to find out.
std::optional<Function> mutate(const Function& function, std::size_t edit, std::mt19937_64& random);

}  // namespace tirproof::mutation
