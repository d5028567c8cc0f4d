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

CheckedMemory::CheckedMemory(std::vector<SimulatedArray> global, std::size_t dynamic_shared_bytes,
                             MemoryTraffic* traffic)
    : global_(std::move(global)),
      dynamic_shared_bytes_(dynamic_shared_bytes),
      arena_(Type::UInt8, {kArenaBytes}),
      base_(static_cast<std::byte*>(arena_.data())) {
  if (traffic != nullptr) traffic_.emplace(*traffic);
}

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

void CheckedMemory::pass_barrier() {
  ++epoch_;
  if (traffic_) traffic_->flush();
}

bool CheckedMemory::check(const void* address, std::size_t bytes, bool write, ThreadId thread,
                          std::uintptr_t site) {
  // A copy announces both of its accesses before it makes either, so only a write shows that the last is
  // done.
  if (write && !overwrites_.empty() && !settle()) return false;
  log(address, bytes, thread, site);
  const bool shared = is_shared(address);
  return check_address(address, bytes, write, thread, shared) &&
         (!shared || check_shared(address, bytes, write, thread));
}

bool CheckedMemory::begin_copy(void* to, const void* from, std::size_t bytes, ThreadId thread,
                               std::uintptr_t site) {
  log(from, bytes, thread, site);
  log(to, bytes, thread, site);
  if (!settle() || !check_address(from, bytes, false, thread, false) ||
      !check_address(to, bytes, true, thread, true) ||
      !check_shared(to, bytes, true, thread, std::memcmp(to, from, bytes) == 0))
    return false;
  std::memcpy(to, from, bytes);
  for (Cell& cell : cells_at(to, bytes)) {
    ++cell.copies;
    cell.starter = thread;
  }
  return settle();
}

void CheckedMemory::end_copy(const void* to, std::size_t bytes, ThreadId thread) {
  for (Cell& cell : cells_at(to, bytes)) {
    --cell.copies;
    cell.writer = thread;
  }
}

bool CheckedMemory::is_shared(const void* address) const { return number(address) - number(base_) < used_; }

void CheckedMemory::log(const void* address, std::size_t bytes, ThreadId thread, std::uintptr_t site) {
  if (traffic_) traffic_->record(thread, site, is_shared(address), number(address), bytes);
}

bool CheckedMemory::check_address(const void* address, std::size_t bytes, bool write, ThreadId thread,
                                  bool shared) {
  if (!any_holds(shared ? shared_ : global_, address, bytes))
    return fail({Kind::Bounds, address, thread, write});
  const bool one_instruction = bytes <= 16 && (bytes & (bytes - 1)) == 0;
  return !one_instruction || (number(address) & (bytes - 1)) == 0 ||
         fail({Kind::Misaligned, address, thread, write});
}

std::span<CheckedMemory::Cell> CheckedMemory::cells_at(const void* address, std::size_t bytes) {
  const std::size_t offset = number(address) - number(base_);
  while (((offset | bytes) & ((1U << shift_) - 1)) != 0) halve_granules();
  const std::span cells(&cells_[offset >> shift_], bytes >> shift_);
  for (Cell& cell : cells) {
    if (std::exchange(cell.epoch, epoch_) != epoch_)
      cell.writer = cell.readers[0] = cell.readers[1] = kNobody;
  }
  return cells;
}

bool CheckedMemory::check_shared(const void* address, std::size_t bytes, bool write, ThreadId thread,
                                 bool may_repeat_copy) {
  for (Cell& cell : cells_at(address, bytes)) {
    const std::size_t at = static_cast<std::size_t>(&cell - cells_.data()) << shift_;
    if (cell.copies > 0 && !may_repeat_copy)
      return fail({Kind::SharedRace, base_ + at, thread, write, cell.starter, true, "wait for its cp.async"});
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
