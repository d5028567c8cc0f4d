#include "ir/interp/detail/memory.h"

#include <algorithm>
#include <utility>

#include "support/error.h"

namespace tirproof::detail::interp {

CellTable::CellTable(std::int64_t dense_size) { allocate(dense_size > 0 ? dense_size : 64, dense_size == 0); }

void CellTable::allocate(std::int64_t capacity, bool sparse) {
  constexpr std::int64_t kMaxCells = std::int64_t{1} << 26;
  const auto count = static_cast<std::size_t>(capacity);
  cells_.reset(capacity > kMaxCells ? nullptr : static_cast<Cell*>(std::calloc(count, sizeof(Cell))));
  if (!cells_) throw Unsupported("the interpreter has no room for a buffer: its limit is 2^26 cells in each");
  if (sparse) keys_ = std::make_unique<std::int64_t[]>(count);
  capacity_ = capacity;
}

std::int64_t CellTable::position(std::int64_t key) const {
  if (!keys_) return key;
  auto at = static_cast<std::int64_t>(static_cast<std::uint64_t>(key) * 0x9E3779B97F4A7C15U >> 36);
  for (;; ++at) {
    at &= capacity_ - 1;
    if (cells_[at].generation != generation_ || keys_[at] == key) return at;
  }
}

Cell& CellTable::sparse_at(std::int64_t key) {
  const std::int64_t at = position(key);
  if (cells_[at].generation == generation_) return cells_[at];
  if (used_ * 2 < capacity_) {
    ++used_;
    keys_[at] = key;
    return cells_[at];
  }
  const auto cells = std::move(cells_);
  const auto keys = std::move(keys_);
  const std::int64_t capacity = capacity_;
  allocate(capacity * 2, true);
  for (std::int64_t i = 0; i < capacity; ++i) {
    if (cells[i].generation != generation_) continue;
    const std::int64_t to = position(keys[i]);
    cells_[to] = cells[i];
    keys_[to] = keys[i];
  }
  return sparse_at(key);
}

const Cell* CellTable::find(std::int64_t key) const {
  const Cell& cell = cells_[position(key)];
  return cell.generation == generation_ ? &cell : nullptr;
}

std::vector<std::int64_t> CellTable::keys_in_use() const {
  std::vector<std::int64_t> keys;
  for (std::int64_t i = 0; i < capacity_; ++i) {
    if (cells_[i].generation == generation_) keys.push_back(keys_ ? keys_[i] : i);
  }
  if (keys_) std::ranges::sort(keys);
  return keys;
}

void CellTable::clear() {
  used_ = 0;
  if (++generation_ == 0) throw Unsupported("the interpreter's limit is 2^32 copies of a buffer");
}

}  // namespace tirproof::detail::interp
