// Running Tile bytecode, on a device or in the simulator. Arguments are dense; they are laid out with the
// declared strides for the run, and a stride of `?` leaves a gap after each row.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "backends/tile/program.h"
#include "ir/core/tensor.h"

namespace tirproof {

/// Decodes `program.bytecode` and runs it on the arguments in place. Returns its first fault, as a sentence:
/// a bad index or address, an element stored twice or never, or a store of padding or of an undefined value.
/// The seed picks the order of the tile blocks and of each `reduce`. Throws InputError if the arguments do
/// not fit.
std::optional<std::string> simulate_tile(const TileProgram& program, Arguments& arguments,
                                         std::uint64_t seed = 0);

/// A program and a copy of its arguments on the first device.
class TileDeviceRun {
public:
  /// Throws a CudaUnavailable that says which of the driver, a device and the assembler is missing.
  TileDeviceRun(const TileProgram& program, const Arguments& arguments);
  ~TileDeviceRun();

  /// Launches every kernel, and copies back the parameters that they write.
  void run(Arguments& results);
  /// The device's seconds for this many runs, without the copies.
  double time(std::int64_t repeats);

private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tirproof
