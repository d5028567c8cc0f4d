#include "backends/runtime/detail/thread_pool.h"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <system_error>

#include "ir/core/error.h"

namespace tirproof::detail::runtime {
namespace {

/// More pieces than threads, so that a thread which starts late or is preempted holds up little.
constexpr int kPiecesPerThread = 4;
constexpr std::chrono::microseconds kSpinTime{200};

void wait_for_change(const std::atomic<int>& value, int old) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (value.load() == old) {
    if (std::chrono::steady_clock::now() > deadline) value.wait(old);
  }
}

}  // namespace

int available_threads() {
  cpu_set_t allowed;
  int count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                  ? CPU_COUNT(&allowed)
                  : static_cast<int>(std::thread::hardware_concurrency());
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    count = static_cast<int>(std::min<std::int64_t>(count, (quota + period - 1) / period));
  }
  return std::max(count, 1);
}

ThreadPool::ThreadPool(int threads)
    : threads_(threads > 0 ? threads : available_threads()), owner_(getpid()) {
  try {
    for (int i = 1; i < threads_; ++i) workers_->emplace_back([this] { work(); });
  } catch (const std::system_error& error) {
    stop();
    throw InputError(fmt::format("cannot start {} threads: {}", threads_, error.what()));
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  // A forked child has none of the workers, so their handles may be neither joined nor destroyed.
  if (getpid() != owner_) return static_cast<void>(workers_.release());
  stopping_ = true;
  ++generation_;
  generation_.notify_all();
  for (std::thread& worker : *workers_) worker.join();
}

int ThreadPool::parallel_for(Task task, void* closure, std::int64_t count) {
  if (count <= 0) return 0;
  if (count == 1 || threads_ == 1) return task(closure, 0, count);
  const std::unique_lock lock(in_use_, std::try_to_lock);
  if (!lock) return task(closure, 0, count);

  task_ = task;
  closure_ = closure;
  count_ = count;
  pieces_ = static_cast<int>(std::min<std::int64_t>(count, std::int64_t{threads_} * kPiecesPerThread));
  status_ = 0;
  unfinished_ = pieces_;
  unclaimed_ = pieces_;
  ++generation_;
  generation_.notify_all();
  run_pieces();
  for (int left = unfinished_; left != 0; left = unfinished_) wait_for_change(unfinished_, left);
  return status_;
}

// The loop's description is read only after a piece is claimed, and so while the caller still waits.
void ThreadPool::run_pieces() {
  for (int left = unclaimed_; left > 0;) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    const auto start_of = [&](std::int64_t piece) {
      return count_ / pieces_ * piece + std::min(piece, count_ % pieces_);
    };
    const int piece = pieces_ - left;
    if (const int status = task_(closure_, start_of(piece), start_of(piece + 1))) status_ = status;
    if (--unfinished_ == 0) unfinished_.notify_one();
    left = unclaimed_;
  }
}

void ThreadPool::work() {
  for (int seen = generation_; !stopping_; seen = generation_) {
    run_pieces();
    wait_for_change(generation_, seen);
  }
}

}  // namespace tirproof::detail::runtime
