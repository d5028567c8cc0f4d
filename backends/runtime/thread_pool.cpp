#include "backends/runtime/thread_pool.h"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <system_error>

#include "support/cpus.h"
#include "support/error.h"

namespace tirproof::detail::runtime {
namespace {

/// More pieces than threads, so that a thread which starts late or is preempted holds up little.
constexpr int kPiecesPerThread = 8;
constexpr std::chrono::microseconds kSpinTime{200};

void wait_for_change(const std::atomic<int>& value, int old) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (value.load() == old) {
    if (std::chrono::steady_clock::now() > deadline) value.wait(old);
  }
}

/// Linux often wakes a thread on the CPU of its waker, and on a busy machine leaves the two there to take
/// turns.
void leave_cpu(int cpu) {
  cpu_set_t allowed;
  if (cpu < 0 || sched_getcpu() != cpu || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(cpu, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0) sched_setaffinity(0, sizeof allowed, &allowed);
}

}  // namespace

ThreadPool::ThreadPool(int threads)
    : threads_(threads > 0 ? threads : available_cpus()), owner_(getpid()), shares_(threads_) {
  try {
    for (int i = 1; i < threads_; ++i) workers_->emplace_back([this, i] { work(i); });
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
  status_ = 0;
  callers_cpu_ = sched_getcpu();
  unfinished_ = threads_ * kPiecesPerThread;
  for (Share& share : shares_) share.unclaimed = kPiecesPerThread;
  ++generation_;
  generation_.notify_all();
  run_pieces(0);
  for (int left = unfinished_; left != 0; left = unfinished_) wait_for_change(unfinished_, left);
  return status_;
}

// A thread starts on its own share, whose data its cache may still hold from the last loop, and then helps
// the others. The loop's description is read only after a piece is claimed, and so while the caller still
// waits.
void ThreadPool::run_pieces(int thread) {
  const std::int64_t pieces = std::int64_t{threads_} * kPiecesPerThread;
  const auto start_of = [&](std::int64_t piece) {
    return count_ / pieces * piece + count_ % pieces * piece / pieces;
  };
  int finished = 0;
  for (int turn = 0; turn < threads_; ++turn) {
    const int home = (thread + turn) % threads_;
    std::atomic<int>& unclaimed = shares_[home].unclaimed;
    for (int left = unclaimed; left > 0; left = unclaimed) {
      if (!unclaimed.compare_exchange_weak(left, left - 1)) continue;
      const int piece = (home + 1) * kPiecesPerThread - left;
      const std::int64_t begin = start_of(piece);
      const std::int64_t end = start_of(piece + 1);
      if (const int status = begin < end ? task_(closure_, begin, end) : 0) status_ = status;
      ++finished;
    }
  }
  if (finished > 0 && (unfinished_ -= finished) == 0) unfinished_.notify_one();
}

void ThreadPool::work(int thread) {
  for (int seen = generation_; !stopping_; seen = generation_) {
    leave_cpu(callers_cpu_);
    run_pieces(thread);
    wait_for_change(generation_, seen);
  }
}

}  // namespace tirproof::detail::runtime
