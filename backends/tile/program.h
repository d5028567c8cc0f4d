// A fused graph as CUDA Tile bytecode, and how to launch it.
#pragma once

#include <string>
#include <vector>

#include "ir/core/function.h"

namespace tirproof {

/// The address of a buffer's first element, or else a scalar: a parameter, an extent or a stride.
struct TileArgument {
  Buffer buffer;
  Expr scalar;
};

struct TileKernel {
  std::string name;
  /// The tile blocks along each grid loop, over the symbolic sizes. Launch their product along x, with blocks
  /// of 1x1x1 and no dynamic shared memory.
  std::vector<Expr> grid;
};

struct TileProgram {
  Function function;
  /// Version 13.1, which every later assembler reads too.
  std::string bytecode;
  /// In order of launch.
  std::vector<TileKernel> kernels;
  /// What every kernel takes. A buffer is followed by its run-time extents, then its run-time strides.
  std::vector<TileArgument> arguments;
  /// What one kernel leaves for another, which the host allocates.
  std::vector<Buffer> temporaries;
};

/// `function` has the form that `fuse_graph` gives; anything else throws Unsupported. It proves nothing, and
/// needs no toolkit.
TileProgram lower_to_tile(const Function& function);

/// For people: each kernel's signature and grid, a line each.
std::string describe_launches(const TileProgram& program);

}  // namespace tirproof
