// A forked copy asks the kernel to kill it when its parent ends. That would not do for a program: it would
// spare what the program starts, such as a compiler's passes, and it would strike when the starting thread
// ends. So a program runs in a process group of its own, led by a shell that waits on a socket whose other
// end only we hold, and that kills the group when the socket closes.
#include "support/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "support/error.h"

namespace tirproof::detail {
namespace {

// Starts a program in `group`, or in a new one for 0, with its end of a new socket on each of `descriptors`.
// Returns 0 or an errno.
int spawn(const std::vector<std::string>& command, const std::vector<std::string>& unset,
          const std::vector<int>& descriptors, pid_t group, pid_t& pid, int& socket) {
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  std::vector<char*> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "="));
    if (std::ranges::count(unset, name) == 0) environment.push_back(*entry);
  }
  environment.push_back(nullptr);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return errno;

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const int descriptor : descriptors) posix_spawn_file_actions_adddup2(&files, ends[1], descriptor);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (std::ranges::count(descriptors, stream) == 0)
      posix_spawn_file_actions_addopen(&files, stream, "/dev/null", O_RDWR, 0);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  posix_spawnattr_setpgroup(&attributes, group);
  const int error = posix_spawnp(&pid, words[0], &files, &attributes, words.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  close(ends[1]);
  socket = ends[0];
  if (error != 0) pid = 0;
  return error;
}

int reap(pid_t& pid) {
  int status = 0;
  while (pid != 0 && waitpid(pid, &status, 0) < 0 && errno == EINTR) continue;
  pid = 0;
  return status;
}

bool is_program(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

}  // namespace

Connection::~Connection() { close(socket_); }

bool Connection::send(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

bool Connection::read_more() {
  std::array<char, 1 << 14> chunk;
  const ssize_t count = ::read(socket_, chunk.data(), chunk.size());
  if (count > 0) unread_.append(chunk.data(), static_cast<std::size_t>(count));
  return count > 0 || (count < 0 && errno == EINTR);
}

std::string Connection::read(std::size_t count) {
  while (unread_.size() < count && read_more()) continue;
  std::string bytes = unread_.substr(0, count);
  unread_.erase(0, count);
  return bytes;
}

std::optional<std::string> Connection::read_line(const Deadline& deadline) {
  constexpr int kPollMilliseconds = 50;
  for (std::size_t searched = 0;;) {
    if (const std::size_t end = unread_.find('\n', searched); end != std::string::npos)
      return read(end + 1).erase(end);
    searched = unread_.size();
    if (deadline.passed()) return std::nullopt;
    pollfd waiting{.fd = socket_, .events = POLLIN};
    if (poll(&waiting, 1, kPollMilliseconds) > 0 && !read_more()) return std::nullopt;
  }
}

ChildProcess::ChildProcess(const std::vector<std::string>& command, Channel channel,
                           const std::vector<std::string>& unset) {
  const std::vector<int> descriptors =
      channel == Channel::Descriptor3 ? std::vector{3} : std::vector{STDOUT_FILENO, STDERR_FILENO};
  int error = spawn({"/bin/sh", "-c", "read _; kill -s KILL 0"}, {}, {STDIN_FILENO}, 0, guard_, lifeline_);
  if (error == 0) error = spawn(command, unset, descriptors, guard_, pid_, socket_);
  if (error == 0) return;
  kill();
  close(lifeline_);
  throw InputError(fmt::format("cannot start {}: {}", command[0], std::strerror(error)));
}

ChildProcess::ChildProcess(const std::function<void(Connection&)>& body) {
  std::array<int, 2> ends{};
  std::fflush(nullptr);
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0 || (pid_ = fork()) < 0)
    throw Unsupported(fmt::format("cannot start a worker process: {}", std::strerror(errno)));
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(ends[0]);
    socket_ = ends[1];
    // No exception may unwind into the copy of the parent's stack.
    if (getppid() == parent_) [&]() noexcept { body(*this); }();
    _exit(0);
  }
  close(ends[1]);
  socket_ = ends[0];
}

ChildProcess::~ChildProcess() {
  // A copy of this object, in a forked process, does not own the child.
  if (getpid() == parent_) kill();
  if (lifeline_ >= 0) close(lifeline_);
}

int ChildProcess::wait() { return reap(pid_); }

int ChildProcess::kill() {
  if (guard_ != 0) killpg(guard_, SIGKILL);
  if (pid_ != 0) ::kill(pid_, SIGKILL);
  reap(guard_);
  return wait();
}

std::optional<std::filesystem::path> find_program(std::string_view name) {
  if (name.find('/') != std::string_view::npos) {
    return is_program(name) ? std::optional<std::filesystem::path>(name) : std::nullopt;
  }
  const char* variable = std::getenv("PATH");
  for (std::string_view rest = variable != nullptr ? variable : ""; !rest.empty();) {
    const std::string_view folder = rest.substr(0, rest.find(':'));
    rest.remove_prefix(std::min(rest.size(), folder.size() + 1));
    const std::filesystem::path candidate = std::filesystem::path(folder) / name;
    if (!folder.empty() && is_program(candidate)) return candidate;
  }
  return std::nullopt;
}

ProcessResult run_process(const std::vector<std::string>& command, const std::vector<std::string>& unset) {
  ChildProcess child(command, ChildProcess::Channel::OutputAndErrors, unset);
  ProcessResult result{.output = child.read()};
  const int status = child.wait();
  result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return result;
}

}  // namespace tirproof::detail
