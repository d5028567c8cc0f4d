// The simulator's global memory: the host's arrays, far apart, and what has happened to each element.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backends/tile/detail/host.h"
#include "backends/tile/detail/lanes.h"

namespace tirproof::detail::tile {

/// Thrown at a fault of the simulated program.
struct Trap {
  std::string what;
};

class SimulatedMemory {
public:
  explicit SimulatedMemory(std::vector<HostArgument>& arguments);

  /// As aligned as the buffer promises, and no more.
  std::int64_t address_of(std::size_t argument) const;
  /// `block` numbers the tile blocks of all launches; `first_of_launch` is the first of this one.
  void enter_block(std::int64_t block, std::int64_t first_of_launch);

  Lane load(Lane address, Type type) const;
  void store(Lane address, Type type, Lane value);
  void require_results_written() const;

private:
  struct Place {
    std::size_t argument;
    std::int64_t offset;
  };

  Place locate(Lane address, Type type) const;
  std::string name_of(const Place& place) const;

  std::vector<HostArgument>& arguments_;
  /// By argument and offset: the block that stored the element, or a negative state.
  std::vector<std::vector<std::int64_t>> writers_;
  std::int64_t block_ = 0;
  std::int64_t first_of_launch_ = 0;
};

}  // namespace tirproof::detail::tile
