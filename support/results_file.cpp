#include "support/results_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <nlohmann/json.hpp>
#include <utility>

#include "support/error.h"
#include "support/files.h"
#include "support/json.h"

namespace tirproof::detail {
namespace {

namespace fs = std::filesystem;

void require_ours(const fs::path& path, std::string_view command) {
  std::error_code absent;
  if (fs::file_size(path, absent) == 0 || absent || !first_record(path).empty()) return;
  throw InputError(fmt::format("{} holds no results of `{}`, and would be lost; give another --out",
                               path.string(), command));
}

}  // namespace

ResultsFile::ResultsFile(fs::path path, std::string_view command, Earlier earlier)
    : path_(std::move(path)), earlier_(earlier) {
  if (earlier_ == Earlier::Replace) {
    require_ours(path_, command);
    require_ours(earlier_path(), command);
  }
  std::error_code shown_by_open;
  fs::create_directories(path_.parent_path(), shown_by_open);
  descriptor_ = open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail();
  // Some cluster file systems have no locks, which is no reason to stop.
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(descriptor_);
    throw InputError(fmt::format("another {} is writing {}", command, path_.string()));
  }
}

ResultsFile::~ResultsFile() { close(descriptor_); }

// It is copied, because the lock would move with a file that was renamed. A copy that is there already is of
// the last whole run, and stays.
void ResultsFile::set_earlier_aside() {
  std::error_code no_size;
  if (fs::file_size(path_, no_size) == 0 || no_size) return;
  if (!fs::exists(earlier_path())) write_file(earlier_path(), read_file(path_));
  if (ftruncate(descriptor_, 0) != 0) fail();
}

void ResultsFile::append(std::string line) {
  if (!std::exchange(started_, true) && earlier_ == Earlier::Replace) set_earlier_aside();
  line += '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t written = write(descriptor_, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) rest.remove_prefix(static_cast<std::size_t>(written));
  }
}

void ResultsFile::finish() {
  if (started_ && earlier_ == Earlier::Replace) fs::remove(earlier_path());
}

void ResultsFile::fail() const {
  throw InputError(fmt::format("cannot write {}: {}", path_.string(), std::strerror(errno)));
}

}  // namespace tirproof::detail
