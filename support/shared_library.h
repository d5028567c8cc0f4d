// Libraries that are loaded at run time.
#pragma once

#include <memory>
#include <string>

namespace tirproof::detail {

/// Null, with the loader's words in `why`, if it cannot be loaded. The last copy unloads it, unless `pinned`.
std::shared_ptr<void> open_library(const std::string& name, std::string& why, bool pinned = false);
/// Null if the library has no such symbol.
void* find_symbol(const std::shared_ptr<void>& library, const char* name);

}  // namespace tirproof::detail
