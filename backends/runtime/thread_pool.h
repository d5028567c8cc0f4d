// The threads that run parallel loops.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace tirproof::detail::runtime {

/// Workers spin for a moment after a loop and then sleep, so a kernel's next loop starts within a microsecond
/// and an idle pool costs nothing. OpenMP's pool is not used: it is global, and hangs in a forked process.
class ThreadPool {
public:
  /// Runs iterations [begin, end), and returns 0 or an error code.
  using Task = int (*)(void* closure, std::int64_t begin, std::int64_t end);

  /// `threads` counts the caller's; 0 stands for all that are available.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return threads_; }
  /// Shares [0, count) out in contiguous pieces and waits for them. Returns 0 or one of the error codes.
  /// While the pool is busy, other callers run their loops alone.
  int parallel_for(Task task, void* closure, std::int64_t count);

private:
  struct alignas(64) Share {
    std::atomic<int> unclaimed = 0;
  };

  void work(int thread);
  void run_pieces(int thread);
  void stop();

  const int threads_;
  /// The process that started the workers.
  const int owner_;
  /// One for each thread.
  std::vector<Share> shares_;
  std::mutex in_use_;
  Task task_ = nullptr;
  void* closure_ = nullptr;
  std::int64_t count_ = 0;
  std::atomic<int> callers_cpu_ = -1;
  std::atomic<int> status_ = 0;
  std::atomic<bool> stopping_ = false;
  alignas(64) std::atomic<int> generation_ = 0;
  alignas(64) std::atomic<int> unfinished_ = 0;
  std::unique_ptr<std::vector<std::thread>> workers_ = std::make_unique<std::vector<std::thread>>();
};

}  // namespace tirproof::detail::runtime
