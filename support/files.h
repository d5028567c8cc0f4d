// Whole files, and temporary folders.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace tirproof::detail {

/// Throws an InputError that names the file and the cause.
std::string read_file(const std::filesystem::path& path, std::size_t max_bytes = std::string::npos);
/// Writes through a temporary file and a rename, so that a failure loses nothing. Creates missing folders.
/// A link stays a link, and a stream is appended to. A command writes through `Outputs`, which calls this.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// The absolute path that a write would reach; it need not exist.
std::filesystem::path resolve_links(const std::filesystem::path& path);
/// Whether `path` leads to a device, a pipe or an open descriptor, as /dev/stdout does.
bool is_stream(const std::filesystem::path& path);

/// A new folder, removed with all that it holds.
class TemporaryFolder {
public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

private:
  std::filesystem::path path_;
};

}  // namespace tirproof::detail
