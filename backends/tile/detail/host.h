// The host's side of a launch, which the device and the simulator share.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "backends/tile/program.h"
#include "ir/core/tensor.h"

namespace tirproof::detail::tile {

/// One of TileProgram::arguments, as a kernel gets it.
struct HostArgument {
  /// Absent for a scalar.
  Buffer buffer;
  /// A scalar, or all of a buffer's memory, gaps included.
  Tensor memory;
  Shape shape;
  Shape strides;
  /// Whether the kernels write it; they then never see what it held before.
  bool written = false;
  /// Its place among the function's parameters, if it has one.
  std::optional<std::size_t> param;

  /// Visits each element's row-major number and its offset in `memory`.
  void for_each_element(const std::function<void(std::int64_t element, std::int64_t offset)>& visit) const;
};

struct HostLaunch {
  /// Throws InputError if the arguments do not fit the function or break one of its assertions.
  HostLaunch(const TileProgram& program, const Arguments& given);

  void copy_results(Arguments& to) const;

  std::vector<HostArgument> arguments;
  /// For each kernel.
  std::vector<std::int64_t> blocks;
};

}  // namespace tirproof::detail::tile
