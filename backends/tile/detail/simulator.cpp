// Tile bytecode on the CPU. It knows nothing of the function that the bytecode came from.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>
#include <utility>

#include "backends/tile/detail/simulated_memory.h"
#include "backends/tile/run.h"

namespace tirproof::detail::tile {
namespace {

using Lanes = std::vector<Lane>;

/// A tile's lanes are row-major. A view's are its address, its extents and its strides. A token has none.
struct Value {
  TypeId type = 0;
  Lanes lanes;
};

std::size_t volume(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t d = shape.size(); d-- > 1;) strides[d - 1] = strides[d] * shape[d];
  return strides;
}

// Steps to the next index of a shape, in row-major order.
void advance(Shape& index, const Shape& shape) {
  for (std::size_t d = shape.size(); d-- > 0 && ++index[d] == shape[d];) index[d] = 0;
}

Lanes gather(const Lanes& from, const Shape& shape, const Shape& strides, std::int64_t start = 0) {
  Lanes lanes(volume(shape));
  Shape index(shape.size());
  for (Lane& lane : lanes) {
    lane = from.at(std::inner_product(index.begin(), index.end(), strides.begin(), start));
    advance(index, shape);
  }
  return lanes;
}

class Machine {
public:
  Machine(const Bytecode& bytecode, HostLaunch& host, std::uint64_t seed)
      : bytecode_(bytecode), host_(host), memory_(host.arguments), random_(seed) {}

  void run() {
    std::int64_t first = 0;
    for (std::size_t k = 0; k < bytecode_.entries.size(); ++k) {
      const Entry& kernel = bytecode_.entries[k];
      for (const std::size_t block : shuffled(host_.blocks.at(k))) {
        block_ = static_cast<std::int64_t>(block);
        memory_.enter_block(first + block_, first);
        try {
          run_region(kernel.body, parameters(kernel));
        } catch (const Trap& trap) {
          throw Trap{fmt::format("{}, tile block {}, {}: {}", kernel.name, block, opcode_info(current_).name,
                                 trap.what)};
        }
      }
      first += host_.blocks[k];
    }
    memory_.require_results_written();
  }

private:
  const TypeEntry& entry(TypeId type) const { return bytecode_.types.at(type); }
  const Shape& shape_of(TypeId tile) const { return entry(tile).shape; }
  Type element_of(TypeId tile) const { return type_of(entry(entry(tile).inner).tag); }
  /// For a tile of pointers, and for a partition view.
  Type pointee_of(TypeId type) const { return element_of(entry(type).inner); }
  const Value& operand(const Operation& op, std::size_t index) const {
    return values_.at(op.operands.at(index));
  }

  std::int64_t scalar(ValueId id) const {
    const Lane lane = values_.at(id).lanes.at(0);
    if (lane.poison) throw Trap{"an index is undefined"};
    return lane.bits;
  }

  std::vector<std::size_t> shuffled(std::size_t count) {
    std::vector<std::size_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (std::size_t i = count; i > 1; --i) std::swap(order[i - 1], order[random_() % i]);
    return order;
  }

  std::vector<Value> parameters(const Entry& kernel) const {
    std::vector<Value> values;
    for (const TypeId type : entry(kernel.signature).parameters) {
      const HostArgument& argument = host_.arguments.at(values.size());
      values.push_back(
          {type, {argument.buffer ? Lane{memory_.address_of(values.size())} : lane_of(argument.memory, 0)}});
    }
    return values;
  }

  // Returns the operands of the terminator.
  std::vector<Value> run_region(const std::vector<Operation>& body, std::vector<Value> arguments) {
    const std::size_t outer = values_.size();
    std::ranges::move(arguments, std::back_inserter(values_));
    for (std::size_t i = 0; i + 1 < body.size(); ++i) execute(body[i]);
    std::vector<Value> results;
    for (const ValueId id : body.back().lists.at(0)) results.push_back(values_.at(id));
    values_.resize(outer);
    return results;
  }

  void execute(const Operation& op) {
    current_ = op.code;
    if (op.code == Opcode::For) return loop(op);
    values_.push_back({op.results.at(0), first_result(op)});
    // The others are tokens, or the block's y and z.
    for (std::size_t i = 1; i < op.results.size(); ++i) values_.push_back({op.results[i], {Lane{}}});
  }

  Lanes first_result(const Operation& op) {
    switch (op.code) {
    case Opcode::Constant: return constant(op);
    case Opcode::Iota: return iota(op);
    case Opcode::GetTileBlockId: return {Lane{block_}};
    case Opcode::Assume:
      if (scalar(op.operands[0]) % op.numbers[0] != 0)
        throw Trap{fmt::format("a pointer is no multiple of {}", op.numbers[0])};
      [[fallthrough]];
    case Opcode::Reshape:
    case Opcode::MakePartitionView: return operand(op, 0).lanes;
    case Opcode::Broadcast:
    case Opcode::Permute: return rearrange(op);
    case Opcode::Extract: return extract(op);
    case Opcode::Offset: return offset(op);
    case Opcode::MakeTensorView: return tensor_view(op);
    case Opcode::LoadView: return load(op, view_addresses(operand(op, 0), op.lists[0]));
    case Opcode::LoadPtr: return load(op, masked_addresses(operand(op, 0), operand(op, 1)));
    case Opcode::StoreView: return store(operand(op, 0), view_addresses(operand(op, 1), op.lists[0]));
    case Opcode::StorePtr: return store(operand(op, 1), masked_addresses(operand(op, 0), operand(op, 2)));
    case Opcode::MmaF:
    case Opcode::MmaI: return multiply(op);
    case Opcode::Reduce: return reduce(op);
    default: return elementwise(op);
    }
  }

  Lanes constant(const Operation& op) const {
    const std::string& bytes = bytecode_.constants.at(op.numbers[0]);
    std::int64_t pattern = 0;
    std::memcpy(&pattern, bytes.data(), std::min(bytes.size(), sizeof pattern));
    Lanes lanes(volume(shape_of(op.results[0])), lane_from_bits(element_of(op.results[0]), pattern));
    return lanes;
  }

  Lanes iota(const Operation& op) const {
    Lanes lanes;
    for (std::int64_t i = 0; i < shape_of(op.results[0]).at(0); ++i) lanes.push_back({i});
    return lanes;
  }

  Lanes rearrange(const Operation& op) const {
    const Shape& from = shape_of(operand(op, 0).type);
    const Shape dense = row_major_strides(from);
    Shape strides;
    for (std::size_t d = 0; d < from.size(); ++d)
      strides.push_back(op.code == Opcode::Permute ? dense.at(op.numbers.at(d))
                        : from[d] == 1             ? 0
                                                   : dense[d]);
    return gather(operand(op, 0).lanes, shape_of(op.results[0]), strides);
  }

  Lanes extract(const Operation& op) const {
    const Value& whole = values_.at(op.lists[0].at(0));
    const Shape strides = row_major_strides(shape_of(whole.type));
    const Shape& slice = shape_of(op.results[0]);
    std::int64_t start = 0;
    for (std::size_t d = 0; d < slice.size(); ++d)
      start += scalar(op.lists[0].at(1 + d)) * slice[d] * strides[d];
    return gather(whole.lanes, slice, strides, start);
  }

  Lanes elementwise(const Operation& op) const {
    const Type from = element_of(operand(op, 0).type);
    const Type to = element_of(op.results[0]);
    Lanes lanes(volume(shape_of(op.results[0])));
    std::array<Lane, 3> inputs{};
    for (std::size_t i = 0; i < lanes.size(); ++i) {
      for (std::size_t k = 0; k < op.operands.size(); ++k) inputs.at(k) = operand(op, k).lanes.at(i);
      lanes[i] = apply_elementwise(op, from, to, inputs);
    }
    return lanes;
  }

  static Lane moved(Lane address, Lane elements, Type type) {
    const std::uint64_t distance = static_cast<std::uint64_t>(elements.bits) * bytes(type);
    return {static_cast<std::int64_t>(address.bits + distance), address.poison || elements.poison};
  }

  Lanes offset(const Operation& op) const {
    Lanes lanes = operand(op, 0).lanes;
    const Type pointee = pointee_of(op.results[0]);
    for (std::size_t i = 0; i < lanes.size(); ++i)
      lanes[i] = moved(lanes[i], operand(op, 1).lanes.at(i), pointee);
    return lanes;
  }

  Lanes tensor_view(const Operation& op) const {
    Lanes lanes = operand(op, 0).lanes;
    const auto add = [&](const Shape& numbers, const std::vector<ValueId>& given) {
      std::size_t next = 0;
      for (const std::int64_t number : numbers) {
        lanes.push_back({number == kDynamic ? scalar(given.at(next++)) : number});
        if (lanes.back().bits < 1) throw Trap{"an extent or a stride is not positive"};
      }
    };
    add(entry(op.results[0]).shape, op.lists[0]);
    add(entry(op.results[0]).strides, op.lists[1]);
    return lanes;
  }

  /// Absent where a lane is masked off.
  using Addresses = std::vector<std::optional<Lane>>;

  Addresses view_addresses(const Value& view, const std::vector<ValueId>& tile_index) const {
    const Shape& tile = shape_of(view.type);
    const auto extent = [&](std::size_t d) { return view.lanes.at(1 + d).bits; };
    Shape start;
    for (std::size_t d = 0; d < tile.size(); ++d) {
      start.push_back(scalar(tile_index.at(d)) * tile[d]);
      if (start[d] >= 0 && start[d] < extent(d)) continue;
      throw Trap{fmt::format("tile {} of {} elements is outside an extent of {}", scalar(tile_index[d]),
                             tile[d], extent(d))};
    }
    const Type element = pointee_of(view.type);
    Addresses addresses(volume(tile));
    Shape index(tile.size());
    for (std::optional<Lane>& address : addresses) {
      bool inside = true;
      std::int64_t elements = 0;
      for (std::size_t d = 0; d < tile.size(); ++d) {
        inside = inside && start[d] + index[d] < extent(d);
        elements += (start[d] + index[d]) * view.lanes[1 + tile.size() + d].bits;
      }
      if (inside) address = moved(view.lanes[0], {elements}, element);
      advance(index, tile);
    }
    return addresses;
  }

  static Addresses masked_addresses(const Value& pointers, const Value& mask) {
    Addresses addresses(pointers.lanes.size());
    for (std::size_t i = 0; i < addresses.size(); ++i) {
      const Lane on = mask.lanes.at(i);
      if (on.poison || on.bits != 0) addresses[i] = on.poison ? kPoison : pointers.lanes[i];
    }
    return addresses;
  }

  Lanes load(const Operation& op, const Addresses& addresses) const {
    const Type type = element_of(op.results[0]);
    Lanes lanes;
    for (const std::optional<Lane>& address : addresses)
      lanes.push_back(address ? memory_.load(*address, type) : kPoison);
    return lanes;
  }

  Lanes store(const Value& tile, const Addresses& addresses) {
    const Type type = element_of(tile.type);
    for (std::size_t i = 0; i < addresses.size(); ++i) {
      if (const std::optional<Lane>& address = addresses[i]) memory_.store(*address, type, tile.lanes.at(i));
    }
    return {};
  }

  Lanes multiply(const Operation& op) const {
    const Value& left = operand(op, 0);
    const Value& right = operand(op, 1);
    const Type factor = element_of(left.type);
    const Type total = element_of(op.results[0]);
    const Shape& shape = shape_of(op.results[0]);
    const auto rows = static_cast<std::size_t>(shape.at(shape.size() - 2));
    const auto columns = static_cast<std::size_t>(shape.back());
    const auto depth = static_cast<std::size_t>(shape_of(left.type).back());
    Lanes sums = operand(op, 2).lanes;
    for (std::size_t i = 0; i < sums.size(); ++i) {
      const std::size_t row = i / columns;
      Lane& sum = sums[i];
      for (std::size_t k = 0; k < depth && !sum.poison; ++k) {
        const Lane a = left.lanes.at(row * depth + k);
        const Lane b = right.lanes.at((row / rows * depth + k) * columns + i % columns);
        if (a.poison || b.poison) {
          sum = kPoison;
        } else if (op.code == Opcode::MmaF) {
          sum = Lane::of_real(round_to(total, sum.real() + a.real() * b.real()));
        } else {
          sum = {wrap(total,
                      sum.bits + extended(factor, op.numbers[0], a) * extended(factor, op.numbers[1], b))};
        }
      }
    }
    return sums;
  }

  Lanes reduce(const Operation& op) {
    const Value input = values_.at(op.lists[0].at(0));
    const Shape& shape = shape_of(input.type);
    const auto along = static_cast<std::size_t>(shape.at(op.numbers[0]));
    const auto step = static_cast<std::size_t>(row_major_strides(shape)[op.numbers[0]]);
    Lanes totals(input.lanes.size() / along,
                 lane_from_bits(type_of(entry(op.numbers[1]).tag), op.numbers[2]));
    for (const std::size_t k : shuffled(along)) {
      for (std::size_t i = 0; i < totals.size(); ++i) {
        const Lane term = input.lanes[(i / step * along + k) * step + i % step];
        totals[i] = run_region(op.body, {{op.arguments.at(0), {term}}, {op.arguments.at(1), {totals[i]}}})
                        .at(0)
                        .lanes.at(0);
      }
    }
    return totals;
  }

  void loop(const Operation& op) {
    const std::vector<ValueId>& operands = op.lists[0];
    const std::int64_t end = scalar(operands.at(1));
    const std::int64_t step = scalar(operands.at(2));
    if (step < 1) throw Trap{"a step is not positive"};
    std::vector<Value> carried;
    for (std::size_t i = 3; i < operands.size(); ++i) carried.push_back(values_.at(operands[i]));
    for (std::int64_t index = scalar(operands[0]); index < end; index += step) {
      carried.insert(carried.begin(), {op.arguments.at(0), {Lane{index}}});
      carried = run_region(op.body, std::move(carried));
    }
    std::ranges::move(carried, std::back_inserter(values_));
  }

  const Bytecode& bytecode_;
  const HostLaunch& host_;
  SimulatedMemory memory_;
  std::mt19937_64 random_;
  /// By number.
  std::vector<Value> values_;
  std::int64_t block_ = 0;
  Opcode current_ = Opcode::Return;
};

}  // namespace
}  // namespace tirproof::detail::tile

std::optional<std::string> tirproof::simulate_tile(const TileProgram& program, Arguments& arguments,
                                                   std::uint64_t seed) {
  using namespace detail::tile;
  HostLaunch host(program, arguments);
  std::optional<std::string> fault;
  try {
    Machine(decode(program.bytecode), host, seed).run();
  } catch (const Trap& trap) {
    fault = trap.what;
  }
  host.copy_results(arguments);
  return fault;
}
