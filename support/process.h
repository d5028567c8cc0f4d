// Other programs and libraries, found at run time.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tirproof::detail {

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

/// Searches $PATH, unless the name holds a slash.
std::optional<std::filesystem::path> find_program(std::string_view name);

/// The Python that is asked for TVM: $TIRPROOF_PYTHON, or else python3.
std::string python_for_tvm();

struct ProcessResult {
  /// 128 plus its number for a signal.
  int status = 0;
  /// Standard output and standard error together.
  std::string output;
};

/// Runs `command`, whose first word is a path, with no shell and without the environment variables `unset`.
/// Throws InputError if it cannot start.
ProcessResult run_process(const std::vector<std::string>& command,
                          const std::vector<std::string>& unset = {});

/// Null, with the loader's words in `why`, if it cannot be loaded. The last copy unloads it, unless `pinned`.
std::shared_ptr<void> open_library(const std::string& name, std::string& why, bool pinned = false);
/// Null if the library has no such symbol.
void* find_symbol(const std::shared_ptr<void>& library, const char* name);

}  // namespace tirproof::detail
