// The PTX instructions that kernels use by name, as NVIDIA's "Parallel Thread Execution ISA" describes them.
#pragma once

#include <cstddef>
#include <deque>
#include <span>
#include <vector>

#include "backends/runtime/detail/cuda_machine.h"
#include "backends/runtime/detail/cuda_memory.h"

namespace tirproof::detail::simulator {

/// Whether all the lanes of a warp make it together.
constexpr bool is_warp_wide(Opcode opcode) { return opcode >= Opcode::ldmatrix; }

/// A function that returns false has set the memory's `fault`.
class Instructions {
public:
  Instructions(CheckedMemory& memory, std::size_t threads) : memory_(memory), threads_(threads) {}

  /// `lanes` has one entry, or a warp's; `first` is the thread of the first.
  bool run(std::span<const Instruction* const> lanes, ThreadId first);
  /// Why the thread may not make this instruction; null if it may.
  const char* objection(const Instruction& instruction, ThreadId thread) const;
  /// When a thread returns. True unless a wgmma of its own is still running.
  bool retire(ThreadId thread);

private:
  /// Asynchronous operations that are awaited together.
  struct Group {
    /// The shared memory that they write, or that they read.
    std::vector<std::span<const std::byte>> memory;
    struct Sums {
      void* registers;
      Element element;
      std::vector<double> terms;
    };
    std::vector<Sums> sums;
  };

  /// The last group is not committed yet.
  struct Thread {
    std::deque<Group> copies{1};
    std::deque<Group> products{1};
    bool registers_fenced = false;
  };

  void await_copies(ThreadId thread, std::size_t remaining);
  void await_products(ThreadId thread, std::size_t remaining);
  bool load_matrices(std::span<const Instruction* const> lanes, ThreadId first);
  bool multiply_shared(std::span<const Instruction* const> lanes, ThreadId first);

  CheckedMemory& memory_;
  std::vector<Thread> threads_;
};

}  // namespace tirproof::detail::simulator
