// From the tree to the bytes.
#include <span>
#include <utility>

#include "backends/tile/detail/bytecode.h"

namespace tirproof::detail::tile {
namespace {

struct Output {
  std::string bytes;

  /// Unsigned LEB128.
  template <typename Number>
  void number(Number value) {
    auto rest = static_cast<std::uint64_t>(value);
    for (; rest >= 0x80; rest >>= 7) bytes += static_cast<char>((rest & 0x7F) | 0x80);
    bytes += static_cast<char>(rest);
  }

  void numbers(const std::vector<std::size_t>& values) {
    number(values.size());
    for (const std::size_t value : values) number(value);
  }

  void fixed(std::uint64_t value, std::size_t width) {
    for (std::size_t i = 0; i < width; ++i) bytes += static_cast<char>(value >> (8 * i));
  }

  void fixed_list(std::span<const std::int64_t> values, std::size_t width) {
    number(values.size());
    for (const std::int64_t value : values) fixed(static_cast<std::uint64_t>(value), width);
  }

  void align(std::size_t alignment) {
    while (bytes.size() % alignment != 0) bytes += static_cast<char>(kPadding);
  }

  void sized(std::string_view payload) {
    number(payload.size());
    bytes += payload;
  }

  void section(Section id, std::size_t alignment, std::string_view payload) {
    bytes += static_cast<char>(id);
    number(payload.size());
    number(alignment);
    align(alignment);
    bytes += payload;
  }

  void table(Section id, std::size_t offset_width, const std::vector<std::string>& items) {
    Output out;
    out.number(items.size());
    out.align(offset_width);
    std::string contents;
    for (const std::string& item : items) {
      out.fixed(contents.size(), offset_width);
      contents += item;
    }
    section(id, offset_width, out.bytes + contents);
  }
};

std::string encode_type(const TypeEntry& type) {
  Output out;
  out.number(type.tag);
  if (type.tag >= TypeTag::Pointer && type.tag <= TypeTag::TensorView) out.number(type.inner);
  if (type.tag == TypeTag::Tile || type.tag == TypeTag::TensorView) out.fixed_list(type.shape, 8);
  if (type.tag == TypeTag::TensorView) out.fixed_list(type.strides, 8);
  if (type.tag == TypeTag::PartitionView) {
    out.fixed_list(type.shape, 4);
    out.number(type.inner);
    out.number(type.shape.size());
    for (std::size_t d = 0; d < type.shape.size(); ++d) out.fixed(d, 4);
    out.number(0);  // no padding value
  }
  if (type.tag == TypeTag::Function) {
    out.numbers(type.parameters);
    out.numbers({});
  }
  return std::move(out.bytes);
}

void write_identity(Output& out, const Bytecode& bytecode, TypeId type, std::int64_t pattern) {
  const bool floats = is_float(type_of(bytecode.types[type].tag));
  out.number(1);
  out.number(floats ? AttributeTag::Float : AttributeTag::Integer);
  out.number(type);
  const auto plain = static_cast<std::uint64_t>(pattern);
  const std::uint64_t zigzag = (plain << 1) ^ static_cast<std::uint64_t>(pattern >> 63);
  out.number(floats ? zigzag : plain);
}

void write_operation(Output& out, const Bytecode& bytecode, const Operation& op) {
  out.number(op.code);
  std::size_t result = 0;
  std::size_t number = 0;
  std::size_t operand = 0;
  std::size_t list = 0;
  for (const char field : opcode_info(op.code).layout) {
    switch (field) {
    case 'T': out.number(op.results.at(result++)); break;
    case 'S': out.numbers(op.results); break;
    case 'n': out.number(op.numbers.at(number++)); break;
    case 'v': out.number(op.operands.at(operand++)); break;
    case 'V': out.numbers(op.lists.at(list++)); break;
    case 'P': out.fixed_list(op.numbers, 4); break;
    case 'D':
      out.number(AttributeTag::DivisibleBy);
      out.number(op.numbers.at(number));
      out.number(0);
      break;
    case 'I': write_identity(out, bytecode, op.numbers.at(number), op.numbers.at(number + 1)); break;
    default:
      out.number(1);  // regions
      out.number(1);  // blocks
      out.numbers(op.arguments);
      out.number(op.body.size());
      for (const Operation& inner : op.body) write_operation(out, bytecode, inner);
    }
  }
}

}  // namespace

std::string encode(const Bytecode& bytecode) {
  Output functions;
  std::vector<std::string> names;
  functions.number(bytecode.entries.size());
  for (const Entry& entry : bytecode.entries) {
    functions.number(names.size());
    names.push_back(entry.name);
    functions.number(entry.signature);
    functions.number(kKernelFlag);
    functions.number(0);  // no debug information
    Output body;
    for (const Operation& op : entry.body) write_operation(body, bytecode, op);
    functions.sized(body.bytes);
  }
  std::vector<std::string> constants;
  for (const std::string& element : bytecode.constants) {
    Output out;
    out.sized(element);
    constants.push_back(std::move(out.bytes));
  }
  std::vector<std::string> types;
  for (const TypeEntry& type : bytecode.types) types.push_back(encode_type(type));

  Output file{std::string(kFileHeader)};
  file.section(Section::Functions, 8, functions.bytes);
  if (!constants.empty()) file.table(Section::Constants, 8, constants);
  file.table(Section::Types, 4, types);
  file.table(Section::Strings, 4, names);
  file.number(0);
  return std::move(file.bytes);
}

}  // namespace tirproof::detail::tile
