// The one way to start a process. It ends when this one does, even if this one is killed.
#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace tirproof::detail {

class ChildProcess {
public:
  /// Where a program finds its end of the socket. Its other standard streams are /dev/null.
  enum class Channel : std::uint8_t { OutputAndErrors, Descriptor3 };

  /// Runs `command`, whose first word is a path or is on $PATH, with no shell and without the environment
  /// variables `unset`. All that it starts ends with it. Throws InputError if it cannot start.
  ChildProcess(const std::vector<std::string>& command, Channel channel,
               const std::vector<std::string>& unset = {});
  /// Runs `body` in a copy of this process, which must have only one thread. Throws Unsupported if it cannot.
  explicit ChildProcess(const std::function<void(int socket)>& body);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  int socket() const { return socket_; }
  bool running() const { return pid_ != 0; }

  /// False if the child is gone.
  bool send(std::string_view bytes) const;
  /// The next line, without its end. Empty if the child is gone, at the deadline, or once a stop is
  /// requested.
  std::optional<std::string> read_line(
      std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max(),
      const std::stop_token& stop = {});
  std::string read_to_end();

  /// Each returns the status, as waitpid gives it.
  int wait();
  int kill();

private:
  bool read_more();

  pid_t parent_ = getpid();
  pid_t pid_ = 0;
  int socket_ = -1;
  std::string unread_;
  pid_t guard_ = 0;
  int lifeline_ = -1;
};

/// False if the other end is gone.
bool send_all(int socket, const void* data, std::size_t size);

}  // namespace tirproof::detail
