// The cells of one Storage, with what the race check must remember of each.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <vector>

#include "ir/interp/value.h"

namespace tirproof::detail::interp {

/// When an access happened: the tick of the clock, which is 0 for never, and the thread in its block.
struct Stamp {
  static constexpr std::uint32_t kManyThreads = UINT32_MAX;

  std::uint32_t time = 0;
  std::uint32_t thread = 0;
};

struct Cell {
  Value value;
  /// The cell is in use only while this is its table's.
  std::uint32_t generation = 0;
  bool has_value = false;
  Stamp written;
  /// The last write that gave it another value.
  Stamp changed;
  /// A later silent store, which is one of the same value, that was not ordered after that one.
  Stamp silent;
  Stamp read;
};

class CellTable {
public:
  /// Keys are below `dense_size`; if that is 0 they may be anything, and only those in use take memory.
  explicit CellTable(std::int64_t dense_size);

  /// Valid until the next call.
  Cell& at(std::int64_t key) {
    Cell& cell = keys_ ? sparse_at(key) : cells_[key];
    if (cell.generation != generation_) cell = {.generation = generation_};
    return cell;
  }

  const Cell* find(std::int64_t key) const;
  /// In order.
  std::vector<std::int64_t> keys_in_use() const;
  void clear();

private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  void allocate(std::int64_t capacity, bool sparse);
  std::int64_t position(std::int64_t key) const;
  Cell& sparse_at(std::int64_t key);

  // From calloc, so that pages that are never touched cost nothing.
  std::unique_ptr<Cell[], Free> cells_;
  std::unique_ptr<std::int64_t[]> keys_;
  std::int64_t capacity_ = 0;
  std::int64_t used_ = 0;
  std::uint32_t generation_ = 1;
};

}  // namespace tirproof::detail::interp
