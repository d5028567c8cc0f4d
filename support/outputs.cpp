// A side output is marked with a digest of its bytes: in an extended attribute, or where the file system has
// none, in a hidden file beside it.
#include "support/outputs.h"

#include <fmt/format.h>
#include <sys/xattr.h>

#include <array>
#include <map>
#include <optional>
#include <utility>

#include "support/error.h"
#include "support/files.h"

namespace tirproof::detail {
namespace {

namespace fs = std::filesystem;

constexpr const char* kAttribute = "user.tirproof.digest";

std::string digest_of(std::string_view bytes) {
  return fmt::format("{}-{:x}", bytes.size(), std::hash<std::string_view>{}(bytes));
}

fs::path hidden_mark(const fs::path& path) {
  return path.parent_path() / fmt::format(".{}.tirproof", path.filename().string());
}

bool is_file(const fs::path& path) {
  std::error_code unreachable;
  return fs::is_regular_file(path, unreachable);
}

bool is_present(const fs::path& path) {
  std::error_code unreachable;  // the write reports it
  return fs::exists(path, unreachable);
}

std::optional<std::string> mark_of(const fs::path& path) {
  std::array<char, 64> text;
  const ssize_t size = getxattr(path.c_str(), kAttribute, text.data(), text.size());
  if (size >= 0) return std::string(text.data(), static_cast<std::size_t>(size));
  return is_file(hidden_mark(path)) ? std::optional(read_file(hidden_mark(path))) : std::nullopt;
}

void mark(const fs::path& path, std::string_view bytes) {
  const std::string digest = digest_of(bytes);
  if (setxattr(path.c_str(), kAttribute, digest.data(), digest.size(), 0) != 0)
    write_file(hidden_mark(path), digest);
}

bool may_replace(const fs::path& path, std::string_view bytes, std::string_view banner) {
  if (!is_file(path) || is_stream(path)) return false;
  const std::string old = read_file(path);
  if (old == bytes) return true;
  if (const auto digest = mark_of(path)) return *digest == digest_of(old);
  return !banner.empty() && std::string_view(old).substr(0, old.find('\n')).find(banner) != std::string::npos;
}

InputError would_be_lost(const fs::path& path) {
  return InputError(fmt::format(
      "{} would be lost: tirproof did not write it, or it has changed since; move it, or write elsewhere",
      path.string()));
}

}  // namespace

Outputs::Outputs(std::vector<fs::path> inputs) : inputs_(std::move(inputs)) {}

void Outputs::add_input(fs::path path) {
  inputs_.push_back(path == "<stdin>" ? "/dev/stdin" : std::move(path));
}

void Outputs::check_named(const fs::path& path) const {
  if (!is_file(path)) return;
  for (const fs::path& input : inputs_) {
    std::error_code absent;
    if (!fs::equivalent(input, path, absent)) continue;
    throw InputError(fmt::format("{} would be lost: it is {}; write elsewhere", path.string(),
                                 input == path ? "an input of this command" : "the input " + input.string()));
  }
}

void Outputs::check_side(const fs::path& path) const {
  check_named(path);
  if (is_present(path) && !is_own_output(path)) throw would_be_lost(path);
}

void Outputs::add_named(fs::path path, std::string bytes) {
  files_.push_back({std::move(path), std::move(bytes), false, {}});
}

void Outputs::add_side(fs::path path, std::string bytes, std::string banner) {
  files_.push_back({std::move(path), std::move(bytes), true, std::move(banner)});
}

void Outputs::write() {
  const std::vector<File> files = std::exchange(files_, {});
  std::map<fs::path, fs::path> targets;
  for (const File& file : files) {
    check_named(file.path);
    if (file.side && is_present(file.path) && !may_replace(file.path, file.bytes, file.banner))
      throw would_be_lost(file.path);
    if (is_stream(file.path)) continue;
    if (const auto [first, added] = targets.emplace(resolve_links(file.path), file.path); !added) {
      throw InputError(fmt::format("two outputs would go to one file: {} and {}", first->second.string(),
                                   file.path.string()));
    }
  }
  for (const File& file : files) {
    write_file(file.path, file.bytes);
    if (file.side) mark(file.path, file.bytes);
  }
}

bool is_own_output(const fs::path& path) {
  if (!is_file(path) || is_stream(path)) return false;
  const auto digest = mark_of(path);
  return digest && *digest == digest_of(read_file(path));
}

void mark_own_output(const fs::path& path) { mark(path, read_file(path)); }

}  // namespace tirproof::detail
