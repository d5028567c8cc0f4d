#include "backends/tile/detail/simulated_memory.h"

#include <fmt/format.h>

#include <algorithm>

namespace tirproof::detail::tile {
namespace {

constexpr std::int64_t kGap = -3;
constexpr std::int64_t kUnwritten = -2;
constexpr std::int64_t kInput = -1;

// An array lies in the middle of a space of its own, so that a stray address still names it.
constexpr std::int64_t kSpace = std::int64_t{1} << 48;
constexpr int kAllocatorAlignment = 256;

}  // namespace

SimulatedMemory::SimulatedMemory(std::vector<HostArgument>& arguments) : arguments_(arguments) {
  for (const HostArgument& argument : arguments) {
    std::vector<std::int64_t>& writers = writers_.emplace_back(argument.memory.size(), kGap);
    if (!argument.buffer) continue;
    argument.for_each_element(
        [&](std::int64_t, std::int64_t offset) { writers[offset] = argument.written ? kUnwritten : kInput; });
  }
}

std::int64_t SimulatedMemory::address_of(std::size_t argument) const {
  const HostArgument& array = arguments_[argument];
  const int alignment =
      !array.param ? kAllocatorAlignment : std::max(array.buffer->alignment, bytes(array.memory.type()));
  return static_cast<std::int64_t>(argument) * kSpace + kSpace / 2 + alignment;
}

void SimulatedMemory::enter_block(std::int64_t block, std::int64_t first_of_launch) {
  block_ = block;
  first_of_launch_ = first_of_launch;
}

SimulatedMemory::Place SimulatedMemory::locate(Lane address, Type type) const {
  if (address.poison) throw Trap{"an address or a mask is undefined"};
  const auto argument = static_cast<std::size_t>(address.bits / kSpace);
  if (address.bits < 0 || argument >= arguments_.size() || !arguments_[argument].buffer)
    throw Trap{"an address is in no array"};
  const HostArgument& array = arguments_[argument];
  const std::int64_t distance = address.bits - address_of(argument);
  if (tag_of(type) != tag_of(array.memory.type()) || distance % bytes(type) != 0)
    throw Trap{fmt::format("{} is accessed as {}", array.buffer->name, to_string(type))};
  const std::int64_t offset = distance / bytes(type);
  if (offset < 0 || offset >= array.memory.size() || writers_[argument][offset] == kGap) {
    throw Trap{fmt::format("offset {} is no element of {}, whose shape is ({}) and strides ({})", offset,
                           array.buffer->name, fmt::join(array.shape, ", "), fmt::join(array.strides, ", "))};
  }
  return {argument, offset};
}

std::string SimulatedMemory::name_of(const Place& place) const {
  const HostArgument& array = arguments_[place.argument];
  Shape index(array.shape.size());
  array.for_each_element([&](std::int64_t element, std::int64_t offset) {
    for (std::size_t d = index.size(); offset == place.offset && d-- > 0; element /= array.shape[d])
      index[d] = element % array.shape[d];
  });
  return fmt::format("{}[{}]", array.buffer->name, fmt::join(index, ", "));
}

Lane SimulatedMemory::load(Lane address, Type type) const {
  const Place place = locate(address, type);
  const std::int64_t writer = writers_[place.argument][place.offset];
  if (writer == kUnwritten || writer >= first_of_launch_)
    throw Trap{fmt::format("{} is loaded, but no earlier kernel stored it", name_of(place))};
  return lane_of(arguments_[place.argument].memory, place.offset);
}

void SimulatedMemory::store(Lane address, Type type, Lane value) {
  const Place place = locate(address, type);
  std::int64_t& writer = writers_[place.argument][place.offset];
  if (writer == kInput) throw Trap{fmt::format("the input {} is stored to", name_of(place))};
  if (writer >= first_of_launch_)
    throw Trap{
        fmt::format("{} was already stored by tile block {}", name_of(place), writer - first_of_launch_)};
  if (value.poison) {
    throw Trap{
        fmt::format("{} gets an undefined value: padding, a division by zero, or a conversion of a float "
                    "that its integer type cannot hold",
                    name_of(place))};
  }
  writer = block_;
  set_lane(arguments_[place.argument].memory, place.offset, value);
}

void SimulatedMemory::require_results_written() const {
  for (std::size_t argument = 0; argument < writers_.size(); ++argument) {
    const std::vector<std::int64_t>& writers = writers_[argument];
    const auto missed = std::ranges::find(writers, kUnwritten);
    if (missed != writers.end())
      throw Trap{fmt::format("{} is never stored", name_of({argument, missed - writers.begin()}))};
  }
}

}  // namespace tirproof::detail::tile
