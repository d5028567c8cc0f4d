// The one way to start a process. It ends when this one does, even if this one is killed.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/deadline.h"

namespace tirproof::detail {

/// One end of the socket between a process and its child.
class Connection {
public:
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  int socket() const { return socket_; }
  /// False if the other end is gone.
  bool send(std::string_view bytes) const;
  /// Fewer only if the other end is gone.
  std::string read(std::size_t count = std::string::npos);
  /// The next line, without its end. Empty if the other end is gone, or once the deadline has passed.
  std::optional<std::string> read_line(const Deadline& deadline = {});

protected:
  Connection() = default;
  ~Connection();

  int socket_ = -1;

private:
  bool read_more();

  std::string unread_;
};

class ChildProcess : public Connection {
public:
  /// Where a program finds its end of the socket. Its other standard streams are /dev/null.
  enum class Channel : std::uint8_t { OutputAndErrors, Descriptor3 };

  /// Runs `command`, whose first word is a path or is on $PATH, with no shell and without the environment
  /// variables `unset`. All that it starts ends with it. Throws InputError if it cannot start.
  ChildProcess(const std::vector<std::string>& command, Channel channel,
               const std::vector<std::string>& unset = {});
  /// Runs `body` in a copy of this process, which must have only one thread. Throws Unsupported if it cannot.
  explicit ChildProcess(const std::function<void(Connection& parent)>& body);
  ~ChildProcess();

  bool running() const { return pid_ != 0; }
  /// Each returns the status, as waitpid gives it.
  int wait();
  int kill();

private:
  pid_t parent_ = getpid();
  pid_t pid_ = 0;
  pid_t guard_ = 0;
  int lifeline_ = -1;
};

/// Searches $PATH, unless the name holds a slash.
std::optional<std::filesystem::path> find_program(std::string_view name);

struct ProcessResult {
  /// 128 plus its number for a signal.
  int status = 0;
  /// Standard output and standard error together.
  std::string output;
};

/// Runs a ChildProcess to its end.
ProcessResult run_process(const std::vector<std::string>& command,
                          const std::vector<std::string>& unset = {});

}  // namespace tirproof::detail
