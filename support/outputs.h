// The files that one command writes, and the rule that none of them destroys what is the user's.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tirproof::detail {

/// No output may replace an input, under any of its names, or another output. A *named* output, whose path
/// the user gave, may replace anything else. A *side* output, whose name is our choice, may replace only what
/// we wrote and nobody has changed since. Each member throws an InputError that names what would be lost.
class Outputs {
public:
  /// Empty paths and paths of no regular file are ignored.
  explicit Outputs(std::vector<std::filesystem::path> inputs = {});
  void add_input(std::filesystem::path path);

  /// For refusing before long work; `write` checks again. An empty path passes.
  void check_named(const std::filesystem::path& path) const;
  void check_side(const std::filesystem::path& path) const;

  void add_named(std::filesystem::path path, std::string bytes);
  /// A file that has lost our mark, as in a checkout, is still ours if it holds `banner` in its first line.
  void add_side(std::filesystem::path path, std::string bytes, std::string banner = {});
  /// Checks all that was added, and only then writes any of it.
  void write();

private:
  struct File {
    std::filesystem::path path;
    std::string bytes;
    bool side = false;
    std::string banner;
  };

  std::vector<std::filesystem::path> inputs_;
  std::vector<File> files_;
};

/// Whether `path` is a side output that is as we left it.
bool is_own_output(const std::filesystem::path& path);
/// Makes it so, for a file that was written in another way.
void mark_own_output(const std::filesystem::path& path);

}  // namespace tirproof::detail
