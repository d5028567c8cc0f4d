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
  Instructions(CheckedMemory& memory, std::size_t threads)
      : memory_(memory), copies_(threads, std::deque<Group>(1)) {}

  /// `lanes` has one entry, or a warp's; `first` is the thread of the first.
  bool run(std::span<const Instruction* const> lanes, ThreadId first);
  /// When a thread returns, its copies end.
  void retire(ThreadId thread);

private:
  /// The targets of copies that are awaited together.
  using Group = std::vector<std::span<const std::byte>>;

  void await_copies(ThreadId thread, std::size_t remaining);
  bool load_matrices(std::span<const Instruction* const> lanes, ThreadId first);

  CheckedMemory& memory_;
  /// Each thread's groups, of which the last is not committed yet.
  std::vector<std::deque<Group>> copies_;
};

}  // namespace tirproof::detail::simulator
