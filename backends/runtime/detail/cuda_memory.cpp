#include "backends/runtime/detail/cuda_memory.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

namespace tirproof::detail::simulator {
namespace {

using Kind = SimulatorFault::Kind;

/// More than any architecture has.
constexpr std::size_t kArenaBytes = 320 << 10;
/// Between arrays, so that an overrun lands in none.
constexpr std::size_t kGapBytes = 1024;

std::uintptr_t number(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

bool any_holds(const std::vector<SimulatedArray>& arrays, const void* address, std::size_t bytes) {
  for (const SimulatedArray& array : arrays) {
    const std::size_t offset = number(address) - number(array.data);
    if (offset < array.bytes && bytes <= array.bytes - offset) return true;
  }
  return false;
}

}  // namespace

CheckedMemory::CheckedMemory(std::vector<SimulatedArray> global, std::size_t dynamic_shared_bytes)
    : global_(std::move(global)),
      dynamic_shared_bytes_(dynamic_shared_bytes),
      arena_(Type::UInt8, {kArenaBytes}),
      base_(static_cast<std::byte*>(arena_.data())) {}

void* CheckedMemory::shared_array(const char* name, std::size_t bytes) {
  for (std::size_t i = 0; i < shared_.size(); ++i) {
    if (shared_keys_[i] == name) return shared_[i].data;
  }
  if (bytes == 0) bytes = dynamic_shared_bytes_;
  const std::size_t start = used_ + kGapBytes;
  if (start + bytes + kGapBytes > kArenaBytes) return nullptr;
  used_ = (start + bytes + 63) / 64 * 64;
  cells_.resize(used_ >> shift_);
  std::memset(base_ + start, 0xFF, bytes);
  shared_.push_back({name, base_ + start, bytes});
  shared_keys_.push_back(name);
  return base_ + start;
}

void CheckedMemory::begin_block() {
  std::memset(base_, 0xFF, used_);
  pass_barrier();
}

bool CheckedMemory::check(const void* address, std::size_t bytes, bool write, ThreadId thread) {
  // A copy announces both of its accesses before it makes either, so only a write shows that the last is
  // done.
  if (write && !overwrites_.empty() && !settle()) return false;
  const std::size_t offset = number(address) - number(base_);
  const bool shared = offset < used_;
  if (!any_holds(shared ? shared_ : global_, address, bytes))
    return fail({Kind::Bounds, address, thread, write});
  const bool one_instruction = bytes <= 16 && (bytes & (bytes - 1)) == 0;
  if (one_instruction && (number(address) & (bytes - 1)) != 0) {
    return fail({Kind::Misaligned, address, thread, write});
  }
  return !shared || check_shared(offset, bytes, write, thread);
}

bool CheckedMemory::check_shared(std::size_t offset, std::size_t bytes, bool write, ThreadId thread) {
  while (((offset | bytes) & ((1U << shift_) - 1)) != 0) halve_granules();
  for (std::size_t at = offset; at < offset + bytes; at += std::size_t{1} << shift_) {
    Cell& cell = cells_[at >> shift_];
    if (cell.epoch != epoch_) cell = {.epoch = epoch_};
    const bool other_wrote = cell.writer != kNobody && cell.writer != thread;
    if (!write) {
      if (other_wrote) return fail({Kind::SharedRace, base_ + at, thread, false, cell.writer, true});
      cell.readers[cell.readers[0] == kNobody || cell.readers[0] == thread ? 0 : 1] = thread;
      continue;
    }
    for (const ThreadId reader : cell.readers) {
      if (reader == kNobody || reader == thread) continue;
      return fail({Kind::SharedRace, base_ + at, thread, true, reader, false});
    }
    if (other_wrote) overwrites_.push_back({at, bits_at(at), thread, cell.writer});
    cell.writer = thread;
  }
  return true;
}

bool CheckedMemory::settle() {
  for (const Overwrite& write : overwrites_) {
    if (bits_at(write.offset) == write.old_bits) continue;
    return fail({Kind::SharedRace, base_ + write.offset, write.thread, true, write.other, true});
  }
  overwrites_.clear();
  return true;
}

void CheckedMemory::halve_granules() {
  std::vector<Cell> halves(cells_.size() * 2);
  for (std::size_t i = 0; i < halves.size(); ++i) halves[i] = cells_[i / 2];
  cells_ = std::move(halves);
  --shift_;
  std::vector<Overwrite> waiting;
  for (const Overwrite& write : overwrites_) {
    const unsigned bits = 8U << shift_;
    waiting.push_back({write.offset, write.old_bits & ((1U << bits) - 1), write.thread, write.other});
    waiting.push_back({write.offset + bits / 8, write.old_bits >> bits, write.thread, write.other});
  }
  overwrites_ = std::move(waiting);
}

std::uint32_t CheckedMemory::bits_at(std::size_t offset) const {
  std::uint32_t bits = 0;
  std::memcpy(&bits, base_ + offset, std::size_t{1} << shift_);
  return bits;
}

bool CheckedMemory::fail(const MemoryFault& fault) {
  fault_ = fault;
  return false;
}

const SimulatedArray* CheckedMemory::nearest(const void* address) const {
  const SimulatedArray* best = nullptr;
  std::size_t least = std::numeric_limits<std::size_t>::max();
  for (const auto* arrays : {&shared_, &global_}) {
    for (const SimulatedArray& array : *arrays) {
      const std::uintptr_t start = number(array.data), end = start + array.bytes, at = number(address);
      const std::size_t distance = at < start ? start - at : at >= end ? at - end + 1 : 0;
      if (distance < least) best = &array;
      least = std::min(least, distance);
    }
  }
  return best;
}

}  // namespace tirproof::detail::simulator
