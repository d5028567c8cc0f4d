// Appends Tile ops to a kernel, and keeps the tables of types and constants.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backends/tile/detail/bytecode.h"

namespace tirproof::detail::tile {

/// A value of the bytecode. A scalar has an empty shape.
struct Tile {
  ValueId id = 0;
  TypeId element = 0;
  Shape shape;
};

using Tiles = std::vector<Tile>;
using RegionBody = std::function<Tiles(const Tiles& arguments)>;

std::int64_t sign_of(Type type);

class Builder {
public:
  const Bytecode& bytecode() const { return bytecode_; }

  TypeId type(const TypeEntry& entry);
  TypeId element(Type number) { return type({.tag = tag_of(number)}); }
  TypeId tile_type(TypeId of, Shape shape) { return type({TypeTag::Tile, of, std::move(shape)}); }

  /// `body` gets a scalar of each of these element types.
  void add_kernel(std::string name, const std::vector<TypeId>& parameters,
                  const std::function<void(const Tiles&)>& body);
  /// Returns the number of its first result.
  ValueId add(Operation op);
  /// An op whose result has the shape of its last operand.
  Tile apply(Opcode code, TypeId result, const Tiles& operands, std::vector<std::int64_t> numbers = {});

  /// `literal` is an Int or a Float.
  Tile constant(const Expr& literal, Shape shape = {});
  Tile iota(Type type, std::int64_t extent);
  Tile reshape(const Tile& tile, Shape shape);
  Tile broadcast(const Tile& tile, Shape shape);
  Tile permute(const Tile& tile, const std::vector<std::int64_t>& order);

  /// The slice of this shape that starts at the origin.
  Tile corner(const Tile& tile, Shape shape);

  /// From 0 up to `count`. The body gets the index and then what is carried, and returns what is carried.
  Tiles loop(const Tile& count, const Tiles& initial, const RegionBody& body);
  /// Removes one dimension. The body combines two scalars.
  Tile reduce(const Tile& tile, std::size_t dimension, const Expr& identity, const RegionBody& body);

private:
  Tile reshaping(Opcode code, const Tile& tile, Shape shape, std::vector<std::int64_t> numbers = {});
  /// Numbers the arguments, and collects what the body adds as the op's region.
  void fill_region(Operation& op, Tiles arguments, Opcode terminator, const RegionBody& body);

  Bytecode bytecode_;
  std::vector<Operation> block_;
  ValueId next_value_ = 0;
};

}  // namespace tirproof::detail::tile
