#include "backends/tile/detail/builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "support/error.h"

namespace tirproof::detail::tile {
namespace {

constexpr double kMaxTileElements = 1 << 24;

template <typename Item>
std::size_t intern(std::vector<Item>& table, const Item& item) {
  const auto place = static_cast<std::size_t>(std::ranges::find(table, item) - table.begin());
  if (place == table.size()) table.push_back(item);
  return place;
}

std::string bytes_of(const Expr& literal) {
  Tensor element(literal.type(), {});
  literal.op() == Op::Float ? element.set(0, literal.float_value()) : element.set_int(0, literal.int_value());
  return {static_cast<const char*>(element.data()), element.byte_size()};
}

std::vector<ValueId> ids_of(const Tiles& tiles) {
  std::vector<ValueId> ids;
  for (const Tile& tile : tiles) ids.push_back(tile.id);
  return ids;
}

}  // namespace

std::int64_t sign_of(Type type) { return is_signed(type) ? kSigned : kUnsigned; }

TypeId Builder::type(const TypeEntry& entry) {
  if (entry.tag == TypeTag::Tile &&
      std::accumulate(entry.shape.begin(), entry.shape.end(), 1.0, std::multiplies()) > kMaxTileElements) {
    throw Unsupported(
        fmt::format("a tile of {} is past CUDA Tile's limit of 2^24 elements; choose smaller tile sizes",
                    fmt::join(entry.shape, "x")));
  }
  return intern(bytecode_.types, entry);
}

void Builder::add_kernel(std::string name, const std::vector<TypeId>& parameters,
                         const std::function<void(const Tiles&)>& body) {
  Tiles arguments;
  for (const TypeId parameter : parameters) arguments.push_back({.element = parameter});
  Operation kernel;
  fill_region(kernel, std::move(arguments), Opcode::Return, [&](const Tiles& numbered) {
    body(numbered);
    return Tiles{};
  });
  const TypeId signature = type({.tag = TypeTag::Function, .parameters = kernel.arguments});
  bytecode_.entries.push_back({std::move(name), signature, std::move(kernel.body)});
}

ValueId Builder::add(Operation op) {
  const ValueId first = next_value_;
  next_value_ += op.results.size();
  block_.push_back(std::move(op));
  return first;
}

Tile Builder::apply(Opcode code, TypeId result, const Tiles& operands, std::vector<std::int64_t> numbers) {
  const Shape& shape = operands.back().shape;
  return {add({code, {tile_type(result, shape)}, std::move(numbers), ids_of(operands)}), result, shape};
}

Tile Builder::constant(const Expr& literal, Shape shape) {
  const bool is_true = literal.type() == Type::Bool && literal.is_int(1);
  const auto id = static_cast<std::int64_t>(
      intern(bytecode_.constants, is_true ? std::string("\xFF") : bytes_of(literal)));
  const TypeId of = element(literal.type());
  return {add({Opcode::Constant, {tile_type(of, shape)}, {id}}), of, std::move(shape)};
}

Tile Builder::iota(Type type, std::int64_t extent) {
  return {add({Opcode::Iota, {tile_type(element(type), {extent})}}), element(type), {extent}};
}

Tile Builder::reshaping(Opcode code, const Tile& tile, Shape shape, std::vector<std::int64_t> numbers) {
  return {add({code, {tile_type(tile.element, shape)}, std::move(numbers), {tile.id}}), tile.element,
          std::move(shape)};
}

Tile Builder::reshape(const Tile& tile, Shape shape) {
  return shape == tile.shape ? tile : reshaping(Opcode::Reshape, tile, std::move(shape));
}

Tile Builder::broadcast(const Tile& tile, Shape shape) {
  return shape == tile.shape ? tile : reshaping(Opcode::Broadcast, tile, std::move(shape));
}

Tile Builder::permute(const Tile& tile, const std::vector<std::int64_t>& order) {
  if (std::ranges::is_sorted(order)) return tile;
  Shape shape;
  for (const std::int64_t from : order) shape.push_back(tile.shape[from]);
  return reshaping(Opcode::Permute, tile, std::move(shape), order);
}

Tile Builder::corner(const Tile& tile, Shape shape) {
  if (shape == tile.shape) return tile;
  std::vector<ValueId> operands(1 + shape.size(), constant(make_int(0)).id);
  operands[0] = tile.id;
  return {add({.code = Opcode::Extract, .results = {tile_type(tile.element, shape)}, .lists = {operands}}),
          tile.element, shape};
}

void Builder::fill_region(Operation& op, Tiles arguments, Opcode terminator, const RegionBody& body) {
  const ValueId first = next_value_;
  for (Tile& argument : arguments) {
    argument.id = next_value_++;
    op.arguments.push_back(tile_type(argument.element, argument.shape));
  }
  std::vector<Operation> outer = std::exchange(block_, {});
  add({.code = terminator, .lists = {ids_of(body(arguments))}});
  op.body = std::exchange(block_, std::move(outer));
  next_value_ = first;
}

Tiles Builder::loop(const Tile& count, const Tiles& initial, const RegionBody& body) {
  const Type index = type_of(bytecode_.types[count.element].tag);
  Tiles operands{constant(make_int(0, index)), count, constant(make_int(1, index))};
  operands.insert(operands.end(), initial.begin(), initial.end());
  Operation op{.code = Opcode::For, .lists = {ids_of(operands)}};
  Tiles arguments = initial;
  arguments.insert(arguments.begin(), count);
  fill_region(op, std::move(arguments), Opcode::Continue, body);
  op.results.assign(op.arguments.begin() + 1, op.arguments.end());

  Tiles results = initial;
  ValueId id = add(std::move(op));
  for (Tile& result : results) result.id = id++;
  return results;
}

Tile Builder::reduce(const Tile& tile, std::size_t dimension, const Expr& identity, const RegionBody& body) {
  Shape shape = tile.shape;
  shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(dimension));
  const std::string bytes = bytes_of(identity);
  std::int64_t pattern = 0;
  std::memcpy(&pattern, bytes.data(), bytes.size());
  Operation op{
      .code = Opcode::Reduce,
      .results = {tile_type(tile.element, shape)},
      .numbers = {static_cast<std::int64_t>(dimension), static_cast<std::int64_t>(tile.element), pattern},
      .lists = {{tile.id}}};
  fill_region(op, Tiles(2, {.element = tile.element}), Opcode::Yield, body);
  return {add(std::move(op)), tile.element, std::move(shape)};
}

}  // namespace tirproof::detail::tile
