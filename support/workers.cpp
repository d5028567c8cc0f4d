#include "support/workers.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "support/process.h"

namespace tirproof::detail {
namespace {

using Clock = std::chrono::steady_clock;
using Status = WorkResult::Status;
using Work = std::function<std::string(std::size_t)>;

// A request is a line with the index. A reply is a line with the size of the output, and then the output. A
// worker that threw says so by a mark before the size, and is replaced: what failed may stay broken in its
// process, as CUDA does.
constexpr std::string_view kThrew = "!";

void serve(Connection& parent, const Work& work) {
  while (const std::optional<std::string> index = parent.read_line()) {
    std::string_view mark;
    std::string output;
    try {
      output = work(std::stoull(*index));
    } catch (const std::exception& error) {
      mark = kThrew;
      output = error.what();
    }
    parent.send(fmt::format("{}{}\n{}", mark, output.size(), output));
  }
}

class Worker {
public:
  explicit Worker(const Work& work) : process_([&](Connection& parent) { serve(parent, work); }) {}

  int socket() const { return process_.socket(); }
  bool busy() const { return item_.has_value(); }
  bool alive() const { return process_.running(); }
  Clock::time_point deadline() const { return deadline_; }

  // If the worker has died, the next `finish` says so.
  void start(std::size_t index, std::chrono::milliseconds timeout) {
    item_ = index;
    deadline_ = Clock::now() + timeout;
    process_.send(fmt::format("{}\n", index));
  }

  WorkResult finish() {
    WorkResult result{.index = *std::exchange(item_, std::nullopt)};
    if (const std::optional<std::string> header = process_.read_line()) {
      const bool threw = header->starts_with(kThrew);
      const std::size_t size = std::stoull(header->substr(threw ? kThrew.size() : 0));
      result.status = threw ? Status::Crashed : Status::Done;
      result.output = process_.read(size);
      if (result.output.size() == size) {
        if (threw) process_.kill();
        return result;
      }
    }
    const int status = process_.kill();
    result.status = Status::Crashed;
    result.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    result.output = WIFSIGNALED(status) ? fmt::format("killed by signal {} ({})", WTERMSIG(status),
                                                      strsignal(WTERMSIG(status)))
                                        : fmt::format("exited with status {}", WEXITSTATUS(status));
    return result;
  }

  WorkResult abandon(std::chrono::milliseconds timeout) {
    process_.kill();
    return {*std::exchange(item_, std::nullopt), Status::TimedOut,
            fmt::format("still running after {:g} s", std::chrono::duration<double>(timeout).count())};
  }

private:
  ChildProcess process_;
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

}  // namespace tirproof::detail
