// Whole files.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace tirproof::detail {

/// Throws an InputError that names the file and the cause.
std::string read_file(const std::filesystem::path& path, std::size_t max_bytes = std::string::npos);
/// Writes through a temporary file and a rename, so that a failure loses nothing. Creates missing folders.
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace tirproof::detail
