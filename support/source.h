// Source files, and places in them.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tirproof {

/// A text without byte-order mark, colour codes or carriage returns, under the name that messages give it.
class SourceFile {
public:
  static constexpr std::size_t kMaxBytes = std::size_t{256} << 20;

  /// Accepts UTF-8, and UTF-16 with a byte-order mark.
  SourceFile(std::string name, std::string bytes);

  const std::string& name() const { return name_; }
  const std::string& text() const { return text_; }
  /// Line `number`, counted from 1, without its line end; empty past the end.
  std::string_view line(int number) const;

private:
  std::string name_;
  std::string text_;
  /// Of lines 1, 1 + kStride, ...: an entry for each line could take eight times the text.
  static constexpr std::size_t kStride = 32;
  std::vector<std::size_t> line_starts_;
};

using Source = std::shared_ptr<const SourceFile>;

Source source_from_text(std::string_view text, std::string name = "<text>");
/// Throws InputError for a file that is missing, unreadable or past SourceFile::kMaxBytes.
Source source_from_file(const std::filesystem::path& path);

/// Lines and byte columns count from 1. A node that no text describes has no file.
struct SourcePos {
  Source file;
  int line = 0;
  int column = 0;

  explicit operator bool() const { return file != nullptr; }
  /// "after.py:19", or "" with no file.
  std::string file_and_line() const;
  /// The line's text without its indentation.
  std::string text() const;
};

}  // namespace tirproof
