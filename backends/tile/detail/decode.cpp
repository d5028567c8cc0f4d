// From the bytes to the tree.
#include <fmt/format.h>

#include <map>

#include "backends/tile/detail/bytecode.h"
#include "support/error.h"

namespace tirproof::detail::tile {
namespace {

void require(bool holds, std::string_view what) {
  if (!holds) throw InternalError(fmt::format("malformed Tile bytecode: expected {}", what));
}

class Input {
public:
  explicit Input(std::string_view bytes) : bytes_(bytes) {}

  bool at_end() const { return at_ == bytes_.size(); }
  std::string_view rest() { return take(bytes_.size() - at_); }

  std::string_view take(std::size_t count) {
    require(count <= bytes_.size() - at_, "more bytes");
    at_ += count;
    return bytes_.substr(at_ - count, count);
  }

  std::uint64_t fixed(std::size_t width) {
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < width; ++i)
      value |= std::uint64_t{static_cast<std::uint8_t>(take(1)[0])} << (8 * i);
    return value;
  }

  std::uint64_t number() {
    std::uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      require(shift < 64, "a number of at most 64 bits");
      const std::uint64_t byte = fixed(1);
      value |= (byte & 0x7F) << shift;
      if (byte < 0x80) return value;
    }
  }

  template <typename Number>
  void expect(Number value, std::string_view what) {
    require(number() == static_cast<std::uint64_t>(value), what);
  }

  std::vector<std::size_t> numbers() {
    std::vector<std::size_t> values;
    for (std::uint64_t count = number(); count > 0; --count) values.push_back(number());
    return values;
  }

  Shape fixed_list(std::size_t width) {
    Shape values;
    for (std::uint64_t count = number(); count > 0; --count)
      values.push_back(static_cast<std::int64_t>(fixed(width)));
    return values;
  }

  void align(std::size_t alignment) {
    require(alignment > 0, "an alignment");
    while (at_ % alignment != 0) require(fixed(1) == kPadding, "padding");
  }

private:
  std::string_view bytes_;
  std::size_t at_ = 0;
};

std::vector<std::string_view> table_items(std::string_view payload, std::size_t offset_width) {
  if (payload.empty()) return {};
  Input in(payload);
  const std::uint64_t count = in.number();
  in.align(offset_width);
  std::vector<std::uint64_t> starts;
  while (starts.size() < count) starts.push_back(in.fixed(offset_width));
  const std::string_view contents = in.rest();
  starts.push_back(contents.size());
  std::vector<std::string_view> items;
  for (std::size_t i = 0; i < count; ++i) {
    require(starts[i] <= starts[i + 1], "offsets in order");
    items.push_back(contents.substr(starts[i], starts[i + 1] - starts[i]));
  }
  return items;
}

TypeEntry read_type(Input in) {
  TypeEntry type{.tag = static_cast<TypeTag>(in.fixed(1))};
  if (type.tag >= TypeTag::Pointer && type.tag <= TypeTag::TensorView) type.inner = in.number();
  if (type.tag == TypeTag::Tile || type.tag == TypeTag::TensorView) type.shape = in.fixed_list(8);
  if (type.tag == TypeTag::TensorView) type.strides = in.fixed_list(8);
  if (type.tag == TypeTag::PartitionView) {
    type.shape = in.fixed_list(4);
    type.inner = in.number();
    in.expect(type.shape.size(), "a dimension map of the view's rank");
    for (std::size_t d = 0; d < type.shape.size(); ++d) require(in.fixed(4) == d, "the identity map");
    in.expect(0, "no padding value");
  }
  if (type.tag == TypeTag::Function) {
    type.parameters = in.numbers();
    in.expect(0, "a kernel without results");
  }
  require(in.at_end(), "the end of a type");
  return type;
}

void read_identity(Input& in, Operation& op) {
  in.expect(1, "one identity");
  const bool floats = static_cast<AttributeTag>(in.number()) == AttributeTag::Float;
  op.numbers.push_back(static_cast<std::int64_t>(in.number()));
  const std::uint64_t value = in.number();
  op.numbers.push_back(static_cast<std::int64_t>(floats ? (value >> 1) ^ (0 - (value & 1)) : value));
}

Operation read_operation(Input& in) {
  const OpcodeInfo& info = opcode_info(in.number());
  Operation op{.code = info.code};
  for (const char field : info.layout) {
    switch (field) {
    case 'T': op.results.push_back(in.number()); break;
    case 'S': op.results = in.numbers(); break;
    case 'n': op.numbers.push_back(static_cast<std::int64_t>(in.number())); break;
    case 'v': op.operands.push_back(in.number()); break;
    case 'V': op.lists.push_back(in.numbers()); break;
    case 'P': op.numbers = in.fixed_list(4); break;
    case 'D':
      in.expect(AttributeTag::DivisibleBy, "a divisible-by attribute");
      op.numbers.push_back(static_cast<std::int64_t>(in.number()));
      in.expect(0, "a divisor alone");
      break;
    case 'I': read_identity(in, op); break;
    default:
      in.expect(1, "one region");
      in.expect(1, "one block");
      op.arguments = in.numbers();
      for (std::uint64_t count = in.number(); count > 0; --count) op.body.push_back(read_operation(in));
    }
  }
  return op;
}

Entry read_entry(Input& in, const std::vector<std::string_view>& strings) {
  const std::uint64_t name = in.number();
  require(name < strings.size(), "a kernel's name");
  Entry entry{.name = std::string(strings[name]), .signature = in.number()};
  in.expect(kKernelFlag, "a kernel");
  in.expect(0, "no debug information");
  for (Input body(in.take(in.number())); !body.at_end();) entry.body.push_back(read_operation(body));
  require(!entry.body.empty() && entry.body.back().code == Opcode::Return, "a kernel to end in return");
  return entry;
}

}  // namespace

Bytecode decode(std::string_view bytes) {
  Input file(bytes);
  require(file.take(kFileHeader.size()) == kFileHeader, "the header of version 13.1");
  std::map<Section, std::string_view> sections;
  while (const std::uint64_t id = file.fixed(1)) {
    const std::uint64_t length = file.number();
    file.align(file.number());
    sections[static_cast<Section>(id)] = file.take(length);
  }
  require(file.at_end(), "the end of the file");

  Bytecode bytecode;
  for (const std::string_view item : table_items(sections[Section::Types], 4))
    bytecode.types.push_back(read_type(Input(item)));
  for (const std::string_view item : table_items(sections[Section::Constants], 8)) {
    Input in(item);
    bytecode.constants.emplace_back(in.take(in.number()));
  }
  const std::vector<std::string_view> strings = table_items(sections[Section::Strings], 4);
  Input functions(sections[Section::Functions]);
  for (std::uint64_t count = functions.number(); count > 0; --count)
    bytecode.entries.push_back(read_entry(functions, strings));
  return bytecode;
}

}  // namespace tirproof::detail::tile
