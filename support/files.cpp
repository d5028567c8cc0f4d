#include "support/files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <thread>

#include "support/error.h"
#include "support/huge_pages.h"

namespace tirproof::detail {
namespace {

namespace fs = std::filesystem;

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

[[noreturn]] void fail(const std::filesystem::path& path, std::string_view action) {
  throw InputError(fmt::format("{}: cannot {}: {}", path.string(), action, std::strerror(errno)));
}

void write_all(std::FILE* opened, std::string_view bytes, const fs::path& shown) {
  const std::unique_ptr<std::FILE, Close> file(opened);
  if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
      std::fflush(file.get()) != 0) {
    fail(shown, "write");
  }
}

// /dev/stdout and /dev/fd/N lead to /proc/PID/fd/N, which stands for an open file and not for its name.
bool is_descriptor(const fs::path& resolved) {
  return resolved.parent_path().filename() == "fd" && resolved.native().starts_with("/proc/");
}

// Our own descriptor is shared and not opened again, so that what others write to it follows our bytes.
std::FILE* open_stream(const fs::path& resolved) {
  const std::string name = resolved.filename();
  int descriptor = -1;
  std::from_chars(name.data(), name.data() + name.size(), descriptor);
  if (descriptor < 0 || resolved.parent_path() != resolve_links("/proc/self/fd"))
    return std::fopen(resolved.c_str(), "ab");
  std::fflush(stdout);
  const int copy = dup(descriptor);
  std::FILE* file = copy < 0 ? nullptr : fdopen(copy, "wb");
  if (copy >= 0 && file == nullptr) close(copy);
  return file;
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

fs::path resolve_links(const fs::path& path) {
  constexpr int kMaxLinks = 40;
  std::error_code ignored;  // whoever uses the path learns the cause
  fs::path at = fs::absolute(path, ignored);
  for (int links = 0; links < kMaxLinks; ++links) {
    if (const fs::path folder = fs::weakly_canonical(at.parent_path(), ignored); !folder.empty())
      at = folder / at.filename();
    if (is_descriptor(at) || !fs::is_symlink(at, ignored)) break;
    at = at.parent_path() / fs::read_symlink(at, ignored);
  }
  return at;
}

bool is_stream(const fs::path& path) {
  std::error_code absent;
  return fs::is_other(path, absent) || is_descriptor(resolve_links(path));
}

void write_file(const fs::path& path, std::string_view bytes) {
  const fs::path target = resolve_links(path);
  if (is_stream(path)) return write_all(open_stream(target), bytes, path);

  std::error_code ignored;  // the write below reports the cause
  if (target.has_parent_path()) fs::create_directories(target.parent_path(), ignored);
  const fs::path temporary = fmt::format("{}.{}-{:x}.tmp", target.string(), getpid(),
                                         std::hash<std::thread::id>{}(std::this_thread::get_id()));
  try {
    write_all(std::fopen(temporary.c_str(), "wb"), bytes, path);
    if (const fs::file_status old = fs::status(target, ignored); fs::is_regular_file(old))
      fs::permissions(temporary, old.permissions(), ignored);
    if (std::rename(temporary.c_str(), target.c_str()) != 0) fail(path, "write");
  } catch (const InputError&) {
    fs::remove(temporary, ignored);
    throw;
  }
}

TemporaryFolder::TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  const std::string parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  std::string name = parent + "/tirproof-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw InputError(fmt::format("cannot make a folder in {}: {}; set TMPDIR to another place", parent,
                                 std::strerror(errno)));
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace tirproof::detail
