// A file of JSON lines that grows as work is done, so that an interrupted run keeps what it has.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace tirproof::detail {

class ResultsFile {
public:
  /// What becomes of the lines of an earlier run.
  enum class Earlier : std::uint8_t {
    Continue,
    /// They stay until the first new line, and then wait in PATH.earlier until `finish`.
    Replace,
  };

  /// Creates the file and its folder, and locks the file. Throws InputError if it cannot, if another
  /// `command` ("audit") holds the lock, or if a file that it would replace holds no results of ours.
  ResultsFile(std::filesystem::path path, std::string_view command, Earlier earlier);
  ResultsFile(const ResultsFile&) = delete;
  ResultsFile& operator=(const ResultsFile&) = delete;
  ~ResultsFile();

  const std::filesystem::path& path() const { return path_; }
  /// `line` has no end. Throws InputError.
  void append(std::string line);
  /// The run is whole, so the one that it replaces may go.
  void finish();

private:
  std::filesystem::path earlier_path() const { return std::filesystem::path(path_) += ".earlier"; }
  void set_earlier_aside();
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  Earlier earlier_;
  bool started_ = false;
  int descriptor_ = -1;
};

}  // namespace tirproof::detail
