// How one element of an output came to be: the stores that it depends on, and what each of them read.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "verify/detail/refute/runner.h"

namespace tirproof::detail::refute {

/// A parameter's position, and a flat index in BEFORE's shape.
using InputCell = std::pair<std::size_t, std::int64_t>;

class Provenance {
public:
  /// In place of a write's number: the cell held the caller's value.
  static constexpr int kEntry = -1;

  struct Read {
    const BufferNode* buffer;
    std::int64_t index;
    int writer;
  };

  struct Write {
    Stmt statement;
    /// The innermost block that has axes, or null.
    const Block* block = nullptr;
    const BufferNode* buffer = nullptr;
    std::int64_t index = 0;
    int overwrites = kEntry;
    interp::Value value;
    /// Its value reads the cell that it writes.
    bool updates = false;
    std::vector<Read> reads;
    /// The values of its coordinates.
    Shape axes;
    /// The paths from the element to it: 0 if the element does not depend on it.
    double uses = 0;

    const Store& store() const { return *statement.as<Store>(); }
  };

  /// `index` is flat, in BEFORE's shape.
  Provenance(const Runner& runner, std::size_t param, std::int64_t index);

  /// False if the run was too long to keep. Only `last_store` may be known then.
  bool complete() const { return complete_; }
  const std::optional<Instance>& last_store() const { return last_store_; }
  /// In order of execution. They include every store to each cell that one of them reads.
  const std::vector<Write>& writes() const { return writes_; }
  int last() const { return last_; }
  /// How many times the element uses each input, as far as loads in stores show.
  const std::map<InputCell, double>& inputs() const { return inputs_; }
  /// None unless both are complete and load nowhere but in their stores.
  std::vector<InputCell> inputs_not_in(const Provenance& other) const;
  bool knows_inputs() const { return complete_ && !loads_in_lets_; }

  /// Its block's axes, or its loops if it has no block.
  std::vector<std::pair<std::string, std::int64_t>> coordinates(int write) const;
  std::string cell_name(const BufferNode* buffer, std::int64_t index) const;

private:
  void record(const interp::Event& event);
  void count_uses(std::size_t param, std::int64_t index);

  const Runner& runner_;
  bool complete_ = false;
  bool loads_in_lets_ = false;
  std::optional<Instance> last_store_;
  std::vector<Write> writes_;
  int last_ = kEntry;
  std::map<InputCell, double> inputs_;
  std::map<const StmtNode*, std::vector<std::string>> loop_names_;

  // While it runs:
  std::map<std::pair<std::size_t, std::int64_t>, int> writers_;
  std::vector<Read> pending_;
  std::int64_t pending_step_ = -1;
};

}  // namespace tirproof::detail::refute
