// What scheduling primitives take and return.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "ir/core/function.h"

namespace tirproof {

/// A block, followed through every rewrite that keeps it. A name converts to one, and is looked up on use.
struct BlockRef {
  BlockRef(std::string block_name) : name(std::move(block_name)) {}
  BlockRef(const char* block_name) : name(block_name) {}
  BlockRef(std::string function_name, const Block& block)
      : name(block.name), function(std::move(function_name)), id(block.id) {}

  /// As it was when the reference was made.
  std::string name;
  std::string function;
  std::optional<BlockId> id;
};

/// A loop, followed by its variable.
struct LoopRef {
  /// `sample_compute_location` may also answer "stay where you are" or "be inlined".
  enum class Kind : std::uint8_t { Loop, Root, Inline };

  std::string function;
  Var var;
  Kind kind = Kind::Loop;
};

/// The outcome of a sampling step. A trace refers to it by name, so that another decision changes its uses.
struct Sample {
  Expr value;
  std::shared_ptr<const char> identity = std::make_shared<const char>();
};

/// An argument or a result of a primitive, as Python would hold it. Lists and tuples are alike.
class Value {
public:
  using List = std::vector<Value>;
  using Dict = std::vector<std::pair<std::string, Value>>;

  /// None
  Value() = default;
  Value(std::nullopt_t) {}
  Value(bool value) : data_(value) {}
  Value(int value) : data_(std::int64_t{value}) {}
  Value(std::int64_t value) : data_(value) {}
  Value(double value) : data_(value) {}
  Value(const char* value) : data_(std::string(value)) {}
  Value(std::string value) : data_(std::move(value)) {}
  Value(Expr value) : data_(std::move(value)) {}
  Value(BlockRef value) : data_(std::move(value)) {}
  Value(LoopRef value) : data_(std::move(value)) {}
  Value(Sample value) : data_(std::move(value)) {}
  Value(IndexMap value) : data_(std::move(value)) {}
  Value(List items) : data_(std::move(items)) {}
  Value(Dict items) : data_(std::move(items)) {}
  template <typename Item>
  Value(const std::vector<Item>& items) : data_(List(items.begin(), items.end())) {}
  template <typename Item>
  Value(const std::optional<Item>& item) : Value(item ? Value(*item) : Value()) {}

  Value(const Value&);
  Value(Value&&) noexcept;
  Value& operator=(const Value&);
  Value& operator=(Value&&) noexcept;
  ~Value();

  bool is_none() const { return data_.index() == 0; }
  /// Null unless it holds a `Kind`.
  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&data_);
  }
  /// For a value that is known to hold a `Kind`.
  template <typename Kind>
  const Kind& get() const {
    return std::get<Kind>(data_);
  }
  /// For a value that is known to be a list of `Kind`.
  template <typename Kind>
  std::vector<Kind> list_of() const {
    std::vector<Kind> items;
    for (const Value& item : get<List>()) items.push_back(item.get<Kind>());
    return items;
  }

private:
  std::variant<std::monostate, bool, std::int64_t, double, std::string, Expr, BlockRef, LoopRef, Sample,
               IndexMap, List, Dict>
      data_;
};

/// One of a block's regions: `("read", 1)` in Python.
struct BufferIndex {
  enum class Side : std::uint8_t { Read, Write };

  Side side = Side::Read;
  std::int64_t index = 0;
};

}  // namespace tirproof
