// What a simulated kernel sees of the simulator.
#pragma once

#include <string_view>

namespace tirproof::detail::simulator {

constexpr int kLanes = 32;

// Defines the types for this process, and keeps their text for the kernels' prelude.
#define TIRPROOF_DECLARE_AND_QUOTE(...) \
  __VA_ARGS__                           \
  inline constexpr std::string_view kMachineDeclaration = #__VA_ARGS__;

// clang-format off
TIRPROOF_DECLARE_AND_QUOTE(
struct Index { unsigned x, y, z; };

/// One lane's part in `d = a.b + c`. Lane l holds the l-th 32nd of each row-major matrix.
struct Product { double* d; const double* a; const double* b; const double* c; int m, n; };

enum class Opcode : unsigned char { cp_async, cp_async_commit, cp_async_wait, ldmatrix, mma };
enum class Element : unsigned char { f16, bf16, s8 };

/// One lane's part in a PTX instruction, which writes `d` and reads the rest.
struct Instruction {
  Opcode opcode;
  int line;
  /// Of bytes to copy, groups to leave running, or matrices to load.
  int count;
  void* d; const void* a; const void* b; const void* c;
  Element element;
  bool transposed;
};

struct Machine {
  Index thread, block, block_shape, grid_shape;
  /// All the threads' stacks, where no access needs a check.
  unsigned long stacks, stack_bytes;
  /// Comes just before the access. `site` tells the places in the code apart.
  void (*access)(Machine*, const void* address, unsigned long bytes, bool write, unsigned long site);
  /// With 0 bytes, the launch's dynamic shared memory.
  void* (*shared_array)(Machine*, const char* name, unsigned long bytes);
  void (*local_overflow)(Machine*, int line, long index);
  void (*trap)(Machine*, int line);
  void (*barrier)(Machine*, int line);
  unsigned long (*shuffle)(Machine*, int line, unsigned mask, unsigned long value, int lane_mask);
  /// The whole warp meets, to load or store the matrix at one address.
  void (*meet_at_matrix)(Machine*, int line, const void* address, unsigned long pitch, unsigned alignment);
  void (*multiply)(Machine*, int line, const Product*);
  void (*execute)(Machine*, const Instruction*);
};
)
// clang-format on

#undef TIRPROOF_DECLARE_AND_QUOTE

/// A compiled kernel: runs one thread. `attach` comes first, once for each launch.
using KernelEntry = void (*)(void* const* arguments);
using AttachEntry = void (*)(Machine*);

}  // namespace tirproof::detail::simulator
