#include "backends/runtime/detail/cuda_grid.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "backends/runtime/detail/cuda_fiber.h"
#include "backends/runtime/detail/cuda_instructions.h"
#include "backends/runtime/detail/cuda_memory.h"

namespace tirproof::detail::simulator {
namespace {

using Kind = SimulatorFault::Kind;
using Triple = std::array<unsigned, 3>;

constexpr unsigned kWholeWarp = 0xFFFFFFFF;
/// For the compiler's own frames, and for wording a fault.
constexpr std::size_t kStackSlack = 96 << 10;

Triple unflatten(std::uint64_t number, const Triple& shape) {
  return {static_cast<unsigned>(number % shape[0]), static_cast<unsigned>(number / shape[0] % shape[1]),
          static_cast<unsigned>(number / shape[0] / shape[1])};
}

Index to_index(const Triple& triple) { return {triple[0], triple[1], triple[2]}; }

enum class State : std::uint8_t { New, Ready, AtBarrier, AtWarpCall, Returned };

struct Thread {
  Triple place{};
  State state = State::New;
  std::size_t fiber = 0;
  /// Of the barrier or the warp's call that it waits at.
  int line = 0;
  /// Its part in that call.
  unsigned mask = 0;
  unsigned long value = 0;
  unsigned long result = 0;
  int lane_mask = 0;
  const Product* product = nullptr;
  const Instruction* instruction = nullptr;
};

class Grid : public Machine {
public:
  Grid(KernelEntry kernel, const CudaLaunch& launch, const SimulatorOptions& options)
      : Machine{},
        kernel_(kernel),
        launch_(launch),
        threads_(std::size_t{launch.block[0]} * launch.block[1] * launch.block[2]),
        arrived_((threads_.size() + kLanes - 1) / kLanes),
        fibers_(threads_.size(), kStackSlack + 2 * options.local_bytes, [this] { run_thread(); }),
        memory_(options.global_memory, launch.dynamic_shared_bytes, options.traffic),
        instructions_(memory_, threads_.size()),
        counts_traffic_(options.traffic != nullptr),
        random_(options.seed) {
    block_shape = to_index(launch.block);
    grid_shape = to_index(launch.grid);
    stacks = reinterpret_cast<std::uintptr_t>(fibers_.stacks().data());
    stack_bytes = fibers_.stacks().size();
    for (std::size_t id = 0; id < threads_.size(); ++id) {
      threads_[id].place = unflatten(id, launch.block);
      free_fibers_.push_back(id);
    }
    access = [](Machine* m, auto... a) { return static_cast<Grid*>(m)->on_access(a...); };
    shared_array = [](Machine* m, auto... a) { return static_cast<Grid*>(m)->on_shared_array(a...); };
    local_overflow = [](Machine* m, auto... a) { return static_cast<Grid*>(m)->on_local_overflow(a...); };
    trap = [](Machine* m, auto... a) { return static_cast<Grid*>(m)->on_trap(a...); };
    barrier = [](Machine* m, auto... a) { return static_cast<Grid*>(m)->on_barrier(a...); };
    shuffle = [](Machine* m, auto... a) { return static_cast<Grid*>(m)->on_shuffle(a...); };
    meet_at_matrix = [](Machine* m, auto... a) { return static_cast<Grid*>(m)->on_matrix(a...); };
    multiply = [](Machine* m, auto... a) { return static_cast<Grid*>(m)->on_multiply(a...); };
    execute = [](Machine* m, auto... a) { return static_cast<Grid*>(m)->on_execute(a...); };
  }

  std::optional<SimulatorFault> run() {
    std::uint64_t blocks = std::uint64_t{launch_.grid[0]} * launch_.grid[1] * launch_.grid[2];
    if (blocks == 0) return std::nullopt;
    if (counts_traffic_) blocks = 1;
    // A step that is coprime to the count visits each block once, and needs no table.
    std::uint64_t step = random_() % blocks + 1;
    while (std::gcd(step, blocks) != 1) ++step;
    std::uint64_t next = random_() % blocks;
    for (std::uint64_t done = 0; done < blocks && !fault_; ++done, next = (next + step) % blocks) {
      block = to_index(unflatten(next, launch_.grid));
      run_block();
    }
    return fault_;
  }

private:
  void run_block() {
    memory_.begin_block();
    for (Thread& each : threads_) each.state = State::New;
    for (;;) {
      order_threads();
      while (!ready_.empty() && !fault_) {
        const ThreadId next = ready_.back();
        ready_.pop_back();
        resume(next);
      }
      memory_.pass_barrier();
      if (fault_ || !all_at_one_barrier()) return;
    }
  }

  /// Forwards, backwards or shuffled.
  void order_threads() {
    ready_.resize(threads_.size());
    std::iota(ready_.begin(), ready_.end(), ThreadId{0});
    const std::uint64_t choice = random_() % 3;
    if (choice == 0) std::ranges::reverse(ready_);
    for (std::size_t i = ready_.size(); choice == 1 && i > 1; --i)
      std::swap(ready_[i - 1], ready_[random_() % i]);
  }

  void resume(ThreadId id) {
    Thread& next = threads_[id];
    if (next.state == State::New) {
      // Threads that never wait all use the same stack, which stays in the cache.
      next.fiber = free_fibers_.back();
      free_fibers_.pop_back();
    }
    next.state = State::Ready;
    running_ = id;
    thread = to_index(next.place);
    fibers_.resume(next.fiber);
    if (next.state == State::Returned) free_fibers_.push_back(next.fiber);
    if (!fault_ && !memory_.settle()) report(memory_.fault());
  }

  void run_thread() {
    kernel_(launch_.arguments.data());
    instructions_.retire(running_);
    wait(State::Returned);
  }

  void wait(State state) {
    threads_[running_].state = state;
    fibers_.suspend();
  }

  /// Called when no thread can run. False if all have returned, or if they have diverged.
  bool all_at_one_barrier() {
    const auto waiting =
        std::ranges::find_if(threads_, [](const Thread& t) { return t.state != State::Returned; });
    if (waiting == threads_.end()) return false;
    const auto in_warp_call = std::ranges::find(threads_, State::AtWarpCall, &Thread::state);
    const Thread& one = in_warp_call != threads_.end() ? *in_warp_call : *waiting;
    const auto id = static_cast<std::size_t>(&one - threads_.data());
    for (std::size_t other = 0; other < threads_.size(); ++other) {
      const Thread& them = threads_[other];
      const bool expected = one.state == State::AtBarrier ||
                            (other / kLanes == id / kLanes && (one.mask >> other % kLanes & 1) != 0);
      if (!expected || (them.state == one.state && them.line == one.line && them.mask == one.mask)) continue;
      report_divergence(one, them);
      return false;
    }
    return true;
  }

  // What a thread calls. None may throw, and one that finds a fault never returns.

  void on_access(const void* address, unsigned long bytes, bool write, unsigned long site) {
    if (!memory_.check(address, bytes, write, running_, site)) stop_at_memory_fault();
  }

  void on_execute(const Instruction* instruction) {
    if (!is_warp_wide(instruction->opcode)) {
      if (!instructions_.run({&instruction, 1}, running_)) stop_at_memory_fault();
      return;
    }
    threads_[running_].instruction = instruction;
    const Thread* warp = meet(instruction->line, kWholeWarp);
    if (warp == nullptr) return;
    std::array<const Instruction*, kLanes> lanes{};
    std::transform(warp, warp + kLanes, lanes.begin(), [](const Thread& lane) { return lane.instruction; });
    if (!instructions_.run(lanes, running_ / kLanes * kLanes)) stop_at_memory_fault();
  }

  void* on_shared_array(const char* name, unsigned long bytes) {
    void* start = memory_.shared_array(name, bytes);
    if (start == nullptr) stop(Kind::Bounds, fmt::format("has no room for the shared array {}", name));
    return start;
  }

  void on_local_overflow(int line, long index) {
    stop(Kind::Bounds, fmt::format("uses the index {}, outside a local array, on line {}", index, line));
  }

  void on_trap(int line) {
    stop(Kind::Bounds,
         fmt::format("traps on line {}, at an index out of bounds or a broken assumption", line));
  }

  void on_barrier(int line) {
    threads_[running_].line = line;
    threads_[running_].mask = 0;
    wait(State::AtBarrier);
  }

  unsigned long on_shuffle(int line, unsigned mask, unsigned long value, int lane_mask) {
    Thread& self = threads_[running_];
    const unsigned source = (running_ % kLanes ^ lane_mask) % kLanes;
    if ((mask >> source & 1) == 0) {
      stop(Kind::Divergence,
           fmt::format("shuffles from lane {}, which its mask leaves out, on line {}", source, line));
    }
    self.value = value;
    self.lane_mask = lane_mask;
    if (Thread* warp = meet(line, mask)) {
      for (unsigned lane = 0; lane < kLanes; ++lane) {
        if ((mask >> lane & 1) != 0) warp[lane].result = warp[(lane ^ warp[lane].lane_mask) % kLanes].value;
      }
    }
    return self.result;
  }

  void on_matrix(int line, const void* address, unsigned long pitch, unsigned alignment) {
    const auto start = reinterpret_cast<std::uintptr_t>(address);
    if (start % alignment != 0 || pitch % 16 != 0) {
      stop(Kind::Misaligned,
           fmt::format("gives wmma a matrix that does not start on {} bytes, or whose rows are "
                       "not a multiple of 16 bytes apart, on line {}",
                       alignment, line));
    }
    threads_[running_].value = start;
    const Thread* warp = meet(line, kWholeWarp);
    for (unsigned lane = 0; warp != nullptr && lane < kLanes; ++lane) {
      if (warp[lane].value == start) continue;
      stop(Kind::Divergence,
           fmt::format("gives wmma another address than lane {} does, on line {}", lane, line));
    }
  }

  void on_multiply(int line, const Product* product) {
    threads_[running_].product = product;
    const Thread* warp = meet(line, kWholeWarp);
    if (warp == nullptr) return;
    constexpr int kDepth = 16, kMost = 32 * kDepth;
    const int m = product->m, n = product->n;
    std::array<double, kMost> a, b, sum;
    const auto gather = [&](auto& matrix, const double* Product::* part, int elements) {
      const std::size_t each = elements / kLanes;
      for (unsigned lane = 0; lane < kLanes; ++lane)
        std::copy_n(warp[lane].product->*part, each, &matrix[lane * each]);
    };
    gather(a, &Product::a, m * kDepth);
    gather(b, &Product::b, kDepth * n);
    gather(sum, &Product::c, m * n);
    for (int i = 0; i < m; ++i) {
      for (int k = 0; k < kDepth; ++k) {
        for (int j = 0; j < n; ++j) sum[i * n + j] += a[i * kDepth + k] * b[k * n + j];
      }
    }
    const std::size_t each = m * n / kLanes;
    for (unsigned lane = 0; lane < kLanes; ++lane)
      std::copy_n(&sum[lane * each], each, warp[lane].product->d);
  }

  /// Waits for the lanes of `mask`. The last to come gets the warp's first thread, and does the work for all.
  Thread* meet(int line, unsigned mask) {
    const unsigned first = running_ / kLanes * kLanes, own = 1U << running_ % kLanes;
    if ((mask & own) == 0 || first + std::bit_width(mask) > threads_.size()) {
      stop(Kind::Divergence,
           fmt::format("makes a call on line {} for the lanes {:#x}, which leave it out or do not "
                       "all exist",
                       line, mask));
    }
    Thread* warp = &threads_[first];
    threads_[running_].line = line;
    threads_[running_].mask = mask;
    unsigned& arrived = arrived_[first / kLanes];
    arrived |= own;
    const auto is_here = [&](unsigned lane) { return warp[lane].line == line && warp[lane].mask == mask; };
    bool complete = (arrived & mask) == mask;
    for (unsigned rest = mask; complete && rest != 0; rest &= rest - 1)
      complete = is_here(std::countr_zero(rest));
    if (!complete) {
      wait(State::AtWarpCall);
      return nullptr;
    }
    arrived &= ~mask;
    for (unsigned rest = mask & ~own; rest != 0; rest &= rest - 1) {
      ready_.push_back(static_cast<ThreadId>(first + std::countr_zero(rest)));
    }
    return warp;
  }

  // Faults.

  static std::string name_of(const Thread& who) {
    return fmt::format("thread ({})", fmt::join(who.place, ", "));
  }

  void record(Kind kind, const std::string& what, std::vector<Triple> threads) {
    const Triple where{block.x, block.y, block.z};
    fault_ = {.kind = kind,
              .summary = fmt::format("{}, in block ({}) of {}", what, fmt::join(where, ", "), launch_.kernel),
              .kernel = launch_.kernel,
              .block = where,
              .threads = std::move(threads)};
  }

  void stop(Kind kind, std::string what) {
    record(kind, fmt::format("{} {}", name_of(threads_[running_]), what), {threads_[running_].place});
    // This stack is never unwound.
    std::string().swap(what);
    wait(State::Returned);
  }

  void stop_at_memory_fault() {
    report(memory_.fault());
    wait(State::Returned);
  }

  void report_divergence(const Thread& one, const Thread& other) {
    const auto doing = [](const Thread& who) {
      if (who.state == State::Returned) return std::string("has returned");
      return fmt::format("waits {} on line {}",
                         who.state == State::AtBarrier ? "at the barrier" : "for its warp", who.line);
    };
    record(Kind::Divergence,
           fmt::format("threads diverge: {} {}, but {} {}", name_of(one), doing(one), name_of(other),
                       doing(other)),
           {one.place, other.place});
  }

  void report(const MemoryFault& fault) {
    const SimulatedArray* array = memory_.nearest(fault.address);
    const SimulatedArray place = array != nullptr ? *array : SimulatedArray{.name = "memory"};
    const auto offset = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(fault.address) -
                                                  reinterpret_cast<std::uintptr_t>(place.data));
    const auto verb = [](bool write) { return write ? "writes" : "reads"; };
    const Thread& who = threads_[fault.thread];
    const std::string act =
        fmt::format("{} {} byte {} of {}", name_of(who), verb(fault.write), offset, place.name);
    if (fault.kind == Kind::SharedRace) {
      const Thread& other = threads_[fault.other];
      record(fault.kind,
             fmt::format("shared-memory race: {}, which {} {} with no {} between", act, name_of(other),
                         verb(fault.other_wrote), fault.missing),
             {who.place, other.place});
    } else if (fault.kind == Kind::Bounds) {
      record(fault.kind, fmt::format("out of bounds: {}, which has {} bytes", act, place.bytes), {who.place});
    } else {
      record(fault.kind, fmt::format("misaligned access: {}", act), {who.place});
    }
    fault_->array = place.name;
    fault_->byte_offset = offset;
  }

  KernelEntry kernel_;
  const CudaLaunch& launch_;
  std::vector<Thread> threads_;
  /// For each warp, the lanes that wait at one of its calls.
  std::vector<unsigned> arrived_;
  Fibers fibers_;
  std::vector<std::size_t> free_fibers_;
  CheckedMemory memory_;
  Instructions instructions_;
  bool counts_traffic_;
  std::mt19937_64 random_;
  /// The last runs first.
  std::vector<ThreadId> ready_;
  ThreadId running_ = 0;
  std::optional<SimulatorFault> fault_;
};

}  // namespace

std::optional<SimulatorFault> run_grid(AttachEntry attach, KernelEntry kernel, const CudaLaunch& launch,
                                       const SimulatorOptions& options) {
  Grid grid(kernel, launch, options);
  attach(&grid);
  return grid.run();
}

}  // namespace tirproof::detail::simulator
