// A simulated block's shared memory, and the check of every access to shared and global memory.
//
// Two accesses race if different threads make them to one byte with no barrier between, and one is a write.
// Two writes of the same bits are let pass, as they are in the interpreter. An asynchronous copy
// lasts until its thread waits for it, and counts as made at both ends.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/runtime/cuda_simulator.h"
#include "backends/runtime/detail/cuda_traffic.h"
#include "ir/core/tensor.h"

namespace tirproof::detail::simulator {

/// Threads are numbered within their block.
using ThreadId = std::uint16_t;
constexpr ThreadId kNobody = 0xFFFF;

struct MemoryFault {
  SimulatorFault::Kind kind = SimulatorFault::Kind::Bounds;
  const void* address = nullptr;
  ThreadId thread = kNobody;
  bool write = false;
  /// For a race, the earlier access.
  ThreadId other = kNobody;
  bool other_wrote = false;
  /// What should have come between the two.
  const char* missing = "barrier";
};

class CheckedMemory {
public:
  CheckedMemory(std::vector<SimulatedArray> global, std::size_t dynamic_shared_bytes, MemoryTraffic* traffic);

  /// Null if there is no room. Names are compared as pointers.
  void* shared_array(const char* name, std::size_t bytes);
  /// Fills shared memory with NaNs.
  void begin_block();
  /// The end of a block is one too.
  void pass_barrier();

  /// Call it before the access. False means that `fault` is set.
  bool check(const void* address, std::size_t bytes, bool write, ThreadId thread, std::uintptr_t site);
  /// Judges the last write, if its value was needed. Call it before another thread runs.
  bool settle();

  /// cp.async. The bytes move at once, but no thread may touch them until the end.
  bool begin_copy(void* to, const void* from, std::size_t bytes, ThreadId thread, std::uintptr_t site);
  void end_copy(const void* to, std::size_t bytes, ThreadId thread);

  const MemoryFault& fault() const { return fault_; }
  /// The array that holds `address`, or else the closest. Null if there are none.
  const SimulatedArray* nearest(const void* address) const;

private:
  /// Who has touched one granule.
  struct Cell {
    /// The barrier that `writer` and `readers` count from.
    std::uint32_t epoch = 0;
    ThreadId writer = kNobody;
    /// Two, so that one of them differs from any writer.
    ThreadId readers[2] = {kNobody, kNobody};
    /// The asynchronous copies that are running, and the thread of the last to start.
    std::uint16_t copies = 0;
    ThreadId starter = kNobody;
  };

  /// A granule that a second thread is about to write.
  struct Overwrite {
    std::size_t offset;
    std::uint32_t old_bits;
    ThreadId thread;
    ThreadId other;
  };

  bool is_shared(const void* address) const;
  bool check_address(const void* address, std::size_t bytes, bool write, ThreadId thread, bool shared);
  std::span<Cell> cells_at(const void* address, std::size_t bytes);
  bool check_shared(const void* address, std::size_t bytes, bool write, ThreadId thread,
                    bool may_repeat_copy = false);
  void log(const void* address, std::size_t bytes, ThreadId thread, std::uintptr_t site);
  void halve_granules();
  std::uint32_t bits_at(std::size_t offset) const;
  bool fail(const MemoryFault& fault);

  std::vector<SimulatedArray> global_;
  std::vector<SimulatedArray> shared_;
  std::vector<const char*> shared_keys_;
  std::size_t dynamic_shared_bytes_;
  Tensor arena_;
  std::byte* base_;
  std::size_t used_ = 0;

  /// A granule is 2^shift bytes: 4 until a narrower access is seen.
  unsigned shift_ = 2;
  std::vector<Cell> cells_;
  std::uint32_t epoch_ = 1;
  std::vector<Overwrite> overwrites_;
  std::optional<TrafficLog> traffic_;
  MemoryFault fault_;
};

}  // namespace tirproof::detail::simulator
