#include "ir/core/detail/files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <thread>

#include "ir/core/detail/huge_pages.h"
#include "ir/core/error.h"

namespace tirproof::detail {
namespace {

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

[[noreturn]] void fail(const std::filesystem::path& path, std::string_view action) {
  throw InputError(fmt::format("{}: cannot {}: {}", path.string(), action, std::strerror(errno)));
}

void write_in_place(const std::filesystem::path& path, std::string_view bytes,
                    const std::filesystem::path& shown) {
  const std::unique_ptr<std::FILE, Close> file(std::fopen(path.c_str(), "wb"));
  if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
      std::fflush(file.get()) != 0) {
    fail(shown, "write");
  }
}

}  // namespace

std::string read_file(const std::filesystem::path& path, std::size_t max_bytes) {
  const auto check_size = [&](std::size_t size) {
    if (size <= max_bytes) return;
    throw InputError(
        fmt::format("{}: larger than the limit of {} MiB a file", path.string(), max_bytes >> 20));
  };
  const std::unique_ptr<std::FILE, Close> file(std::fopen(path.c_str(), "rb"));
  if (!file) fail(path, "read");

  std::string bytes;
  std::error_code no_size;  // a pipe has none
  if (const auto size = std::filesystem::file_size(path, no_size); !no_size) {
    check_size(size);
    bytes.reserve(size);
    ask_for_huge_pages(bytes.data(), size);
  }
  std::array<char, 1 << 16> chunk;
  while (const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    check_size(bytes.size() + count);
    bytes.append(chunk.data(), count);
  }
  if (std::ferror(file.get()) != 0) fail(path, "read");
  return bytes;
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  namespace fs = std::filesystem;
  std::error_code ignored;  // the write below reports the cause
  if (fs::is_other(path, ignored)) return write_in_place(path, bytes, path);  // a device or a pipe

  fs::path target = fs::is_symlink(path, ignored) ? fs::canonical(path, ignored) : path;
  if (target.empty()) target = path;
  if (target.has_parent_path()) fs::create_directories(target.parent_path(), ignored);
  const fs::path temporary = fmt::format("{}.{}-{:x}.tmp", target.string(), getpid(),
                                         std::hash<std::thread::id>{}(std::this_thread::get_id()));
  try {
    write_in_place(temporary, bytes, path);
    if (std::rename(temporary.c_str(), target.c_str()) != 0) fail(path, "write");
  } catch (const InputError&) {
    fs::remove(temporary, ignored);
    throw;
  }
}

}  // namespace tirproof::detail
