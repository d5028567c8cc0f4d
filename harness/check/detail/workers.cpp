#include "harness/check/detail/workers.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "ir/core/error.h"

namespace tirproof::detail::check {
namespace {

using Clock = std::chrono::steady_clock;
using Status = WorkResult::Status;
using Work = std::function<std::string(std::size_t)>;

struct ReplyHeader {
  std::uint64_t threw;
  std::uint64_t size;
};

bool send_all(int socket, const void* data, std::size_t size) {
  for (const char* rest = static_cast<const char*>(data); size > 0;) {
    const ssize_t sent = send(socket, rest, size, MSG_NOSIGNAL);
    if (sent < 0 && errno == EINTR) continue;
    if (sent <= 0) return false;
    rest += sent;
    size -= static_cast<std::size_t>(sent);
  }
  return true;
}

bool receive_all(int socket, void* data, std::size_t size) {
  for (char* rest = static_cast<char*>(data); size > 0;) {
    const ssize_t received = recv(socket, rest, size, 0);
    if (received < 0 && errno == EINTR) continue;
    if (received <= 0) return false;
    rest += received;
    size -= static_cast<std::size_t>(received);
  }
  return true;
}

[[noreturn]] void serve(int socket, const Work& work) {
  for (std::size_t index = 0; receive_all(socket, &index, sizeof index);) {
    ReplyHeader header{};
    std::string output;
    try {
      output = work(index);
    } catch (const std::exception& error) {
      header.threw = 1;
      output = error.what();
    }
    header.size = output.size();
    if (!send_all(socket, &header, sizeof header) || !send_all(socket, output.data(), output.size())) break;
  }
  _exit(0);
}

class Worker {
public:
  explicit Worker(const Work& work) {
    std::array<int, 2> ends{};
    std::fflush(nullptr);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0 || (pid_ = fork()) < 0)
      throw Unsupported(fmt::format("cannot start a worker process: {}", std::strerror(errno)));
    if (pid_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      close(ends[0]);
      serve(ends[1], work);
    }
    close(ends[1]);
    socket_ = ends[0];
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    stop();
    close(socket_);
  }

  int socket() const { return socket_; }
  bool busy() const { return item_.has_value(); }
  bool alive() const { return pid_ != 0; }
  Clock::time_point deadline() const { return deadline_; }

  // If the worker has died, the next `finish` says so.
  void start(std::size_t index, std::chrono::milliseconds timeout) {
    item_ = index;
    deadline_ = Clock::now() + timeout;
    send_all(socket_, &index, sizeof index);
  }

  WorkResult finish() {
    WorkResult result{.index = *std::exchange(item_, std::nullopt)};
    if (ReplyHeader header{}; receive_all(socket_, &header, sizeof header)) {
      result.status = header.threw != 0 ? Status::Crashed : Status::Done;
      result.output.resize(header.size);
      if (receive_all(socket_, result.output.data(), header.size)) return result;
    }
    const int status = stop();
    result.status = Status::Crashed;
    result.output = WIFSIGNALED(status) ? fmt::format("killed by signal {} ({})", WTERMSIG(status),
                                                      strsignal(WTERMSIG(status)))
                                        : fmt::format("exited with status {}", WEXITSTATUS(status));
    return result;
  }

  WorkResult abandon(std::chrono::milliseconds timeout) {
    stop();
    return {*std::exchange(item_, std::nullopt), Status::TimedOut,
            fmt::format("still running after {:g} s", std::chrono::duration<double>(timeout).count())};
  }

private:
  int stop() {
    int status = 0;
    if (pid_ == 0) return status;
    kill(pid_, SIGKILL);
    while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
    pid_ = 0;
    return status;
  }

  pid_t pid_ = 0;
  int socket_ = -1;
  std::optional<std::size_t> item_;
  Clock::time_point deadline_;
};

// Waits until a busy worker answers or runs out of time.
std::vector<WorkResult> collect(const std::vector<std::unique_ptr<Worker>>& workers,
                                std::chrono::milliseconds timeout) {
  std::vector<Worker*> busy;
  std::vector<pollfd> sockets;
  Clock::time_point soonest = Clock::now() + std::chrono::minutes(1);
  for (const auto& worker : workers) {
    if (!worker || !worker->busy()) continue;
    busy.push_back(worker.get());
    sockets.push_back({.fd = worker->socket(), .events = POLLIN});
    soonest = std::min(soonest, worker->deadline());
  }
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(soonest - Clock::now()).count();
  poll(sockets.data(), sockets.size(), std::max(0, static_cast<int>(wait)));
  std::vector<WorkResult> results;
  for (std::size_t i = 0; i < busy.size(); ++i) {
    if (sockets[i].revents != 0) {
      results.push_back(busy[i]->finish());
    } else if (Clock::now() >= busy[i]->deadline()) {
      results.push_back(busy[i]->abandon(timeout));
    }
  }
  return results;
}

}  // namespace

void run_in_workers(std::size_t count, const WorkerOptions& options, const Work& work,
                    const std::function<bool(const WorkResult&)>& on_result) {
  std::vector<std::unique_ptr<Worker>> workers(std::min<std::size_t>(std::max(options.jobs, 1), count));
  std::map<std::size_t, WorkResult> waiting;
  std::size_t started = 0;
  const auto hand_out = [&] {
    for (std::unique_ptr<Worker>& worker : workers) {
      if (started == count || (worker && worker->busy())) continue;
      if (!worker || !worker->alive()) worker = std::make_unique<Worker>(work);
      worker->start(started++, options.timeout);
    }
  };
  hand_out();
  for (std::size_t delivered = 0; delivered < count;) {
    for (WorkResult& result : collect(workers, options.timeout))
      waiting.emplace(result.index, std::move(result));
    hand_out();
    for (; waiting.contains(delivered); waiting.erase(delivered++)) {
      if (!on_result(waiting.at(delivered))) return;
    }
  }
}

}  // namespace tirproof::detail::check
